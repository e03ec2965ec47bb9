"""One MOF, as far as it is known: a structure, a MOFid, or both."""

from dataclasses import dataclass, field
from functools import cached_property

from mofkit_data.chem.linking import check_blocks
from mofkit_data.chem.mofid import MOFid
from mofkit_data.crystal.bonds import find_bonds, is_metal
from mofkit_data.crystal.framework_check import NO_METAL, check_crystal
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.parts import Parts
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.identify.protons import as_bound

# Å. Long bonds to a metal count too, such as copper's axial ones.
_REACH = 0.25


@dataclass
class MOF:
    given_structure: Structure | None = None
    given_mofid: MOFid | None = None
    notes: list[str] = field(default_factory=list)
    """What was left out or assumed to read it."""

    def checked(self, note_protons: bool = True) -> "MOF":
        """As models read it: what is no MOF raises an `InputError`, and drawn acids are bound.

        The structure and the MOFid are each checked on first use, so a view pays only for what it reads.
        A model that is blind to acidic protons needs no note on them.
        """
        return _Checked(self.given_structure, self.given_mofid, self.notes, note_protons)

    @property
    def structure(self) -> Structure:
        return self._given()

    @cached_property
    def mofid(self) -> MOFid:
        return self.given_mofid or self._identified()

    @cached_property
    def bonds(self) -> Pairs:
        return find_bonds(self._given(), _REACH)

    @cached_property
    def parts(self) -> Parts:
        return self.bonds.parts(len(self._given()))

    def _given(self) -> Structure:
        if self.given_structure is None:
            raise InputError("this model reads the structure, and the row has no CIF")
        return self.given_structure

    def _identified(self) -> MOFid:
        from mofkit_data.identify import identify  # Slow to import, and most rows never need it.

        identity = identify(self._given())
        self.notes += identity.notes
        return identity.mofid


@dataclass
class _Checked(MOF):
    note_protons: bool = True

    @cached_property
    def structure(self) -> Structure:
        if note := check_crystal(self._given(), self.bonds, self.parts):
            self.notes.append(note)
        return self._given()

    @cached_property
    def mofid(self) -> MOFid:
        if (given := self.given_mofid) is None:
            if not is_metal(self._given().numbers).any():  # `identify` names the nets of boron cages too.
                raise InputError(NO_METAL)
            return self._identified()
        bound = as_bound(given)
        try:
            check_blocks(bound)
        except InputError:
            if self._is_the_crystals(given):
                return given
            raise
        if bound == given or self._is_the_crystals(given):
            return given
        if self.note_protons and set(given.fragments) - set(bound.fragments) - given.named:
            blocks = ".".join(bound.fragments)
            self.notes.append(f"acids, azoles and ions were read as a MOFid writes them once bound: {blocks}")
        return bound

    def _is_the_crystals(self, mofid: MOFid) -> bool:
        """A crystal with these very blocks shows that they join, and which protons they keep."""
        try:
            return MOF(self.given_structure).checked().mofid.fragments == mofid.fragments
        except InputError:
            return False
