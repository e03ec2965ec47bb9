"""A MOF's building blocks, in a form that tells nothing of how they were drawn or put together."""

from functools import lru_cache

from rdkit import Chem

from mofkit_data.chem.block_atoms import atoms_and_bonds, block_graph, matches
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


def framework_of(fragment: str) -> str:
    """Which atom is bonded to which, without charges, bond orders or acidic hydrogens."""
    return fragment if isinstance(fragment, _Framework) else _framework_of(fragment)


@lru_cache(maxsize=2**16)
def _framework_of(fragment: str) -> str:
    mol = molecule(fragment)
    hydrogens = block_graph(fragment).hydrogens.tolist()
    for index in matches(mol, _ACIDIC):
        hydrogens[index] = 0
    plain = Chem.Mol(mol, True)
    atoms, bonds = atoms_and_bonds(plain)
    for atom, count in zip(atoms, hydrogens, strict=True):
        atom.SetNoImplicit(True)
        atom.SetNumExplicitHs(count)
        atom.SetFormalCharge(0)
        atom.SetNumRadicalElectrons(0)
        atom.SetIsAromatic(False)
    for bond in bonds:
        bond.SetBondType(Chem.BondType.SINGLE)
        bond.SetIsAromatic(False)
    plain.ClearComputedProps()
    plain.UpdatePropertyCache(strict=False)
    return _Framework(Chem.MolToSmiles(plain, isomericSmiles=False, allHsExplicit=True))
