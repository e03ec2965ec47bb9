"""The options of the commands that read structures and need no model."""

from dataclasses import dataclass

from mofkit.config.options.base import Batch


@dataclass(kw_only=True)
class Identify(Batch):
    """Find the MOFid of each CIF: its nodes, linkers, net and catenation."""


@dataclass(kw_only=True)
class Describe(Batch):
    """Measure the pores of each CIF: diameters, void fraction, surface area and open metal sites."""
