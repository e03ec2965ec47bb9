"""The options of the commands that read structures and need no model."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import Batch, number
from mofkit_data.pores import NITROGEN_RADIUS


@dataclass(kw_only=True)
class Identify(Batch):
    """Find the MOFid (nodes, linkers, net, catenation) of each CIF."""


@dataclass(kw_only=True)
class Describe(Batch):
    """Measure the pores of each CIF. Gives diameters, void fraction, surface area and open metal sites."""

    probe: Annotated[
        float, number("The probe radius in Å, for the surface areas and channel_dimensions.", least=0)
    ] = NITROGEN_RADIUS
