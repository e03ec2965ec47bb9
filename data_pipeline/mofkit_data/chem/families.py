"""The chemical families of a MOF, by which a split keeps new chemistry out of training."""

from functools import lru_cache

from rdkit import Chem

from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.mofid import UNKNOWN, molecule, parse_mofid
from mofkit_data.elements import symbol

ACYCLIC = "acyclic"


def families(text: str | None, by: str) -> frozenset[str]:
    """Its metals, the scaffold of its largest linker, or its net. Empty if that is not known."""
    if not text:
        return frozenset()
    mofid = parse_mofid(text)
    if by == "net":
        return frozenset({mofid.net} - {UNKNOWN})
    if by == "metal":
        return frozenset(symbol(metal) for fragment in mofid.fragments for metal in metals_of(fragment))
    linkers = [fragment for fragment in mofid.fragments if _carbons(fragment)]
    return frozenset([_scaffold(max(linkers, key=_carbons))] if linkers else [])


def _carbons(fragment: str) -> int:
    return sum(atom.GetAtomicNum() == 6 for atom in molecule(fragment).GetAtoms())


@lru_cache(maxsize=65_536)
def _scaffold(fragment: str) -> str:
    """Rings and the chains between them, by elements alone, so that resonance forms agree."""
    frame = Chem.RWMol()
    for atom in molecule(fragment).GetAtoms():
        bare = Chem.Atom(atom.GetAtomicNum())
        bare.SetNoImplicit(True)
        frame.AddAtom(bare)
    for bond in molecule(fragment).GetBonds():
        frame.AddBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), Chem.BondType.SINGLE)
    while ends := [atom.GetIdx() for atom in frame.GetAtoms() if atom.GetDegree() < 2]:
        for index in reversed(ends):
            frame.RemoveAtom(index)
    return Chem.MolToSmiles(frame) or ACYCLIC
