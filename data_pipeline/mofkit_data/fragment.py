"""One building block of a MOFid: its molecule and its canonical SMILES."""

import re
from functools import lru_cache

from rdkit import Chem, rdBase

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_TOKENS

SMILES_TOKEN = re.compile(
    r"\[[\w@+:*-]+\]|Br|Cl|[BCNOPSFIbcnops*]|%\(\d+\)|%\d\d|->|<-|[-=#$:/\\().\d]", re.ASCII
)

_AROMATIC, _SINGLE = Chem.BondType.AROMATIC, Chem.BondType.SINGLE
_PERCEIVE = Chem.SANITIZE_FINDRADICALS | Chem.SANITIZE_SETAROMATICITY | Chem.SANITIZE_ADJUSTHS
_NEEDS_PLAIN_ATOMS = re.compile(r"\[\d|:\d+\]|[<>]")


@lru_cache(maxsize=2**17)
def canonical_smiles(fragment: str) -> str:
    """The one spelling of a fragment, without stereo marks or isotopes."""
    with rdBase.BlockLogs():
        return Chem.MolToSmiles(_read(fragment), isomericSmiles=False)


@lru_cache(maxsize=2**12)
def molecule(fragment: str) -> Chem.Mol:
    """The fragment with rings, aromaticity and H counts set, whatever its valences. Shared: do not edit."""
    with rdBase.BlockLogs():
        mol = _read(fragment)
        Chem.SetConjugation(mol)
        Chem.SetHybridization(mol)
    return mol


def _read(fragment: str) -> Chem.Mol:
    """RDKit's sanitization without its valence check, which bridging atoms and MOFid's radicals fail."""
    mol = _parse(fragment)
    mol.UpdatePropertyCache(strict=False)
    if _NEEDS_PLAIN_ATOMS.search(fragment):
        _make_plain(mol)
    if "H]" in fragment:
        mol = Chem.RemoveHs(mol, sanitize=False, updateExplicitCount=True)
    Chem.RemoveStereochemistry(mol)
    Chem.Cleanup(mol)  # One spelling for nitro groups, azides and perchlorates.
    mol.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(mol)
    kekulized = Chem.Mol(mol)
    try:
        Chem.Kekulize(kekulized, clearAromaticFlags=True)
    except Chem.MolSanitizeException:
        _keep_aromatic(mol)
        return mol
    Chem.SanitizeMol(kekulized, _PERCEIVE)
    return kekulized


def _parse(fragment: str) -> Chem.Mol:
    # RDKit would stop without a word at a space or a foreign character.
    mol = None if SMILES_TOKEN.sub("", fragment) else Chem.MolFromSmiles(fragment, sanitize=False)
    if mol is None:
        raise InputError(f"{fragment[:80]!r} is not valid SMILES{_fault(fragment)}")
    if mol.GetNumAtoms() > MAX_TOKENS:
        raise InputError(f"a building block has {mol.GetNumAtoms():,} atoms; the limit is {MAX_TOKENS:,}")
    return mol


def _fault(fragment: str) -> str:
    if stray := SMILES_TOKEN.sub("", fragment):
        return f": unexpected {stray[0]!r}"
    if fragment.count("(") != fragment.count(")"):
        return ": its parentheses do not match"
    closures = [token for token in SMILES_TOKEN.findall(fragment) if token[0] in "%0123456789"]
    return ": a ring is left open" if len(closures) % 2 else ""


def _make_plain(mol: Chem.Mol) -> None:
    """Drops isotopes and atom maps, and makes dative bonds single, as MOFid writes them."""
    for atom in mol.GetAtoms():
        atom.SetIsotope(0)
        atom.SetAtomMapNum(0)
    for bond in mol.GetBonds():
        if bond.GetBondType() == Chem.BondType.DATIVE:
            for atom in (bond.GetBeginAtom(), bond.GetEndAtom()):
                atom.SetNumExplicitHs(atom.GetTotalNumHs())
                atom.SetNoImplicit(True)
                atom.UpdatePropertyCache(strict=False)
            bond.SetBondType(_SINGLE)


def _keep_aromatic(mol: Chem.Mol) -> None:
    """For rings with no Kekulé form, such as `c1c[n-][nH]c1`: they stay aromatic beside the true ones."""
    Chem.SanitizeMol(mol, _PERCEIVE)
    for bond in mol.GetBonds():
        if bond.GetBeginAtom().GetIsAromatic() and bond.GetEndAtom().GetIsAromatic():
            if bond.IsInRing() or bond.GetBondType() == _AROMATIC:
                bond.SetBondType(_AROMATIC if bond.IsInRing() else _SINGLE)
                bond.SetIsAromatic(bond.IsInRing())
    mol.UpdatePropertyCache(strict=False)
