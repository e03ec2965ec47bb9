"""One MOF, as far as it is known: a structure, a MOFid, or both."""

from dataclasses import dataclass, field
from functools import cached_property

from mofkit_data.errors import InputError
from mofkit_data.mofid import MOFid
from mofkit_data.structure import Structure


@dataclass
class MOF:
    given_structure: Structure | None = None
    given_mofid: MOFid | None = None
    notes: list[str] = field(default_factory=list, init=False)
    """What was left out or assumed to find the MOFid."""

    @property
    def structure(self) -> Structure:
        if self.given_structure is None:
            raise InputError("this model reads the structure, and the row has no CIF")
        return self.given_structure

    @cached_property
    def mofid(self) -> MOFid:
        if self.given_mofid is not None:
            return self.given_mofid
        from mofkit_data.identify import identify  # Slow to import, and most rows never need it.

        identity = identify(self.structure)
        self.notes += identity.notes
        return identity.mofid
