"""The options of `suggest`."""

from dataclasses import dataclass

from mofkit.config.options.base import Options


@dataclass(kw_only=True)
class Suggest(Options):
    """Pick the MOFs of a corpus to label next."""
