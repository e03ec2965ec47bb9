"""A MOF's building blocks, in a form that tells nothing of how they were drawn or put together."""

from collections import deque
from functools import lru_cache
from itertools import repeat

from rdkit import Chem

from mofkit_data.chem.block_atoms import atoms_and_bonds, matches
from mofkit_data.chem.linking import check_blocks
from mofkit_data.chem.mofid import MOFid, molecule
from mofkit_data.errors import InputError

# Atoms that may give up a proton to bind a metal. Bond orders are left open, as MOFids often have them wrong.
_ACIDIC = Chem.MolFromSmarts(
    "[#8,#16,#34"
    ",$([#7D2R;!$(*~[#6X4])])"  # Azoles, porphyrins and imides.
    ",$([#7]~[#6X2]~[#7,#8,#16,#34;D1]),$([#7D1]~[#7D2]~[#7D1])"  # Thiocyanate, dicyanamide and azide.
    ",$([#6D1;H1]~[#7D1H0]),$([#7D1;H1]~[#6D1H0])"  # Cyanide.
    ",$([F,Cl,Br,I;D0])]"
)
_WRITING = Chem.SmilesWriteParams()
_WRITING.doIsomericSmiles, _WRITING.cleanStereo, _WRITING.allHsExplicit = False, False, True


def building_blocks(mofid: MOFid) -> MOFid:
    """Without net and catenation. An acid and its anion are equal, and so are tautomers of an azole."""
    return MOFid(tuple(sorted(set(map(framework_of, mofid.fragments)))), (), None)


def lacking(mofid: MOFid) -> bool:
    """Whether the blocks lack what they need to form a MOF."""
    try:
        check_blocks(mofid)
    except InputError:
        return True
    return False


class _Framework(str):
    """Marks what `framework_of` has written, and so would only write again."""


def frameworks_in(blocks: str) -> list[str]:
    """Of `building_blocks`, as text."""
    return [*map(_Framework, blocks.split("."))]


def framework_of(fragment: str) -> str:
    """Which atom is bonded to which, without charges, bond orders or acidic hydrogens."""
    return fragment if isinstance(fragment, _Framework) else _framework_of(fragment)


@lru_cache(maxsize=2**16)
def _framework_of(fragment: str) -> str:
    mol = molecule(fragment)
    plain = Chem.Mol(mol, True)
    atoms, bonds = atoms_and_bonds(plain)
    hydrogens = [*map(Chem.Atom.GetTotalNumHs, atoms)]
    for index in matches(mol, _ACIDIC):
        hydrogens[index] = 0
    for setter, items, values in (
        (Chem.Atom.SetNoImplicit, atoms, repeat(True)),
        (Chem.Atom.SetNumExplicitHs, atoms, hydrogens),
        (Chem.Atom.SetFormalCharge, atoms, repeat(0)),
        (Chem.Atom.SetNumRadicalElectrons, atoms, repeat(0)),
        (Chem.Atom.SetIsAromatic, atoms, repeat(False)),
        (Chem.Bond.SetBondType, bonds, repeat(Chem.BondType.SINGLE)),
        (Chem.Bond.SetIsAromatic, bonds, repeat(False)),
    ):
        deque(map(setter, items, values), 0)
    plain.ClearComputedProps()
    plain.UpdatePropertyCache(strict=False)
    return _Framework(Chem.MolToSmiles(plain, _WRITING))
