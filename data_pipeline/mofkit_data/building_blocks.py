"""A MOF's building blocks, in a form that tells nothing of how they were drawn or put together."""

from functools import lru_cache

from rdkit import Chem

from mofkit_data.block_atoms import metals_of
from mofkit_data.errors import InputError
from mofkit_data.mofid import MOFid, element_traits, molecule

# Atoms that may give up a proton to bind a metal. Bond orders are left open, as MOFids often have them wrong.
_ACIDIC = Chem.MolFromSmarts(
    "[#8,#16,#34"
    ",$([#7D2R;!$(*~[#6X4])])"  # Azoles, porphyrins and imides.
    ",$([#7]~[#6X2]~[#7,#8,#16,#34;D1]),$([#7D1]~[#7D2]~[#7D1])"  # Thiocyanate, dicyanamide and azide.
    ",$([#6D1;H1]~[#7D1H0]),$([#7D1;H1]~[#6D1H0])"  # Cyanide.
    ",$([F,Cl,Br,I;D0])]"
)
_CARBOXYLIC_ACID = Chem.MolFromSmarts("[$([OH1][CX3]=O)]")
_AZOLE = Chem.MolFromSmarts("[$([nH1;r5]:n),$([nH1;r5]:c:[n;r5])]")


def building_blocks(mofid: MOFid) -> MOFid:
    """Without net and catenation. An acid and its anion are equal, and so are tautomers of an azole."""
    if part := lacking(mofid):
        raise InputError(f"the blocks hold no {part}; join a node and a linker with a dot: Zn4O.OC(=O)C(=O)O")
    return MOFid(tuple(sorted(set(map(framework_of, mofid.fragments)))), (), None)


def lacking(mofid: MOFid) -> str | None:
    """What the blocks would need to form a MOF."""
    if not any(map(metals_of, reversed(mofid.fragments))):  # Nodes tend to sort last.
        return "metal"
    return "linker" if len(mofid.fragments) == 1 and "element C" not in element_traits(mofid) else None


@lru_cache(maxsize=2**16)
def framework_of(fragment: str) -> str:
    """Which atom is bonded to which, without charges, bond orders or acidic hydrogens."""
    mol = molecule(fragment)
    acidic = _matches(mol, _ACIDIC)
    plain = Chem.RWMol()
    for index in range(mol.GetNumAtoms()):
        atom = mol.GetAtomWithIdx(index)
        bare = Chem.Atom(atom.GetAtomicNum())
        bare.SetNoImplicit(True)
        bare.SetNumExplicitHs(0 if index in acidic else atom.GetTotalNumHs())
        plain.AddAtom(bare)
    for bond in map(mol.GetBondWithIdx, range(mol.GetNumBonds())):
        plain.AddBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), Chem.BondType.SINGLE)
    plain.UpdatePropertyCache(strict=False)
    return Chem.MolToSmiles(plain, isomericSmiles=False, allHsExplicit=True)


@lru_cache(maxsize=2**16)
def as_bound(fragment: str) -> str:
    """A neutral carboxylic acid, or else an azole, as a MOFid writes it once it is bound to a metal."""
    mol = molecule(fragment)
    if Chem.GetFormalCharge(mol) or any(atom.GetNumRadicalElectrons() for atom in mol.GetAtoms()):
        return fragment  # Whoever wrote it has said which protons are gone.
    acids = _matches(mol, _CARBOXYLIC_ACID)
    if not (losing := acids or _matches(mol, _AZOLE)):
        return fragment
    bound = Chem.Mol(mol)
    Chem.KekulizeIfPossible(bound, clearAromaticFlags=True)
    for atom in map(bound.GetAtomWithIdx, losing):
        atom.SetNoImplicit(True)
        atom.SetNumExplicitHs(0)
        if acids:
            atom.SetFormalCharge(-1)
        else:
            atom.SetNumRadicalElectrons(1)  # As MOFids write an azolate.
    bound.UpdatePropertyCache(strict=False)
    return Chem.MolToSmiles(bound)


def _matches(mol: Chem.Mol, pattern: Chem.Mol) -> set[int]:
    return {index for (index,) in mol.GetSubstructMatches(pattern, maxMatches=mol.GetNumAtoms())}
