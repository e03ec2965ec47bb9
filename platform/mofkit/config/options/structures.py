"""The options of the commands that read structures and need no model."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import Batch, number
from mofkit_data.pores import NITROGEN_RADIUS


@dataclass(kw_only=True)
class Identify(Batch):
    """Find the MOFid of each CIF: its nodes, linkers, net and catenation."""


@dataclass(kw_only=True)
class Describe(Batch):
    """Measure the pores of each CIF: diameters, void fraction, surface area and open metal sites."""

    probe: Annotated[
        float, number("The radius in Å of the probe for surface areas and channel_dimensions.", least=0)
    ] = NITROGEN_RADIUS
