"""One building block of a MOFid: its molecule and its canonical SMILES."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from rdkit import Chem, rdBase

from mofkit_data.errors import InputError

SMILES_TOKEN = re.compile(
    r"\[[\w@+:*-]+\]|Br|Cl|[BCNOPSFIbcnops*]|%\(\d+\)|%\d\d|->|<-|[-=#$:/\\().\d]", re.ASCII
)

_AROMATIC, _SINGLE = Chem.BondType.AROMATIC, Chem.BondType.SINGLE
_PERCEIVE = Chem.SANITIZE_FINDRADICALS | Chem.SANITIZE_SETAROMATICITY | Chem.SANITIZE_ADJUSTHS
_KEKULIZE = Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_KEKULIZE
_RING_BOND = Chem.MolFromSmarts("*@*")
_RING_DOUBLE_BOND = Chem.MolFromSmarts("[R]=@[R]")
_OXO = Chem.MolFromSmarts("O=[#7,Cl,Br,I;+0]")
_MOVABLE_DOUBLE_BOND = Chem.MolFromSmarts("[#6X3v4+0,#7X2v3+0]=@[#6X3v4+0,#7X2v3+0]")
# Ring perception slows steeply past these. CoRE MOF's worst tangles of overlapping atoms have 623 and 2,048.
_MAX_CLOSURES, _MAX_RINGS = 1_000, 4_096
_FEW_CLOSURES = 12  # Too few for so many rings.
_MAX_READINGS = 4
_NO_KEKULE_FORM = "no Kekulé form"
_NEEDS_PLAIN_ATOMS = re.compile(r"\[\d|:\d+\]|[<>]")
# Isotopes, stereo marks, atom maps, dative bonds, and hydrogens that are atoms of their own.
_NEEDS_TIDYING = re.compile(r"\[[\dH]|:\d+\]|[<>@/\\]")
_WRITING = Chem.SmilesWriteParams()
_WRITING.doIsomericSmiles = _WRITING.cleanStereo = False
RECENT_BLOCKS, KNOWN_BLOCKS = 2**8, 2**14
"""The sizes of the caches of whole molecules, which are large, and of what is derived from them."""
_already_read: dict[str, Chem.Mol] = {}


@lru_cache(maxsize=2**17)
def canonical_smiles(fragment: str) -> str:
    """The one spelling of a fragment, without stereo marks or isotopes."""
    with _quietly(fragment):
        smiles = fragment
        for _ in range(_MAX_READINGS):
            mol = _read(before := smiles)
            smiles = Chem.MolToSmiles(mol, _WRITING)
            # RDKit may read these two kinds differently from how it wrote them.
            stable = not (mol.HasProp(_NO_KEKULE_FORM) or mol.HasSubstructMatch(_OXO))
            if smiles == before:
                _hand_over(smiles, mol)
            if stable or smiles == before:
                break
        return smiles


@lru_cache(maxsize=RECENT_BLOCKS)
def molecule(fragment: str) -> Chem.Mol:
    """The fragment with rings, aromaticity and H counts set, whatever its valences. Shared: do not edit."""
    with _quietly(fragment):
        # Read anew, not renumbered from the user's spelling, whose order of bonds would stay with it.
        mol = _already_read.pop(fragment, None) or _read(fragment)
        Chem.SetConjugation(mol)
        Chem.SetHybridization(mol)
    return mol


def _hand_over(fragment: str, mol: Chem.Mol) -> None:
    """A corpus holds canonical SMILES, whose reading `molecule` would only repeat."""
    if len(_already_read) >= RECENT_BLOCKS:
        _already_read.clear()
    _already_read[fragment] = mol


@contextmanager
def _quietly(fragment: str) -> Iterator[None]:
    try:
        with rdBase.BlockLogs():
            yield
    except (RuntimeError, Chem.MolSanitizeException):  # As for a valence past 127.
        raise InputError(f"{fragment[:80]!r} has an atom with an impossible charge or valence") from None


def _read(fragment: str) -> Chem.Mol:
    """RDKit's sanitization without its valence check, which bridging atoms and MOFid's radicals fail."""
    mol = _parse(fragment)
    # For most blocks one call does it, as no Kekulé form is left to choose.
    if mol.GetNumBonds() - mol.GetNumAtoms() < _FEW_CLOSURES:
        failed = Chem.SanitizeMol(mol, _PERCEIVE | _KEKULIZE, catchErrors=True)
        if not (failed or mol.HasSubstructMatch(_RING_DOUBLE_BOND)):
            return mol
        mol = _parse(fragment)
    mol.UpdatePropertyCache(strict=False)
    _check_count(fragment, len(Chem.GetSymmSSSR(mol)), _MAX_RINGS, "rings")
    kekulized = _kekulized(mol)
    if kekulized is None:
        _keep_aromatic(mol)
        return mol
    Chem.SanitizeMol(kekulized, _PERCEIVE)
    if kekulized.HasSubstructMatch(_RING_DOUBLE_BOND):
        return _one_resonance_form(kekulized)
    return kekulized


def _kekulized(mol: Chem.Mol) -> Chem.Mol | None:
    mol = Chem.Mol(mol)
    try:
        Chem.Kekulize(mol, clearAromaticFlags=True)
    except Chem.MolSanitizeException:
        return None
    return mol


def _one_resonance_form(mol: Chem.Mol) -> Chem.Mol:
    """Double bonds can also alternate in rings that RDKit does not call aromatic. It places them anew."""
    loose = _kekulized(mol)
    if loose is None:
        return mol
    pairs = loose.GetSubstructMatches(_MOVABLE_DOUBLE_BOND, maxMatches=mol.GetNumAtoms())
    movable = {index for pair in pairs for index in pair}
    for index in movable:
        loose.GetAtomWithIdx(index).SetIsAromatic(True)
    for ends in loose.GetSubstructMatches(_RING_BOND, maxMatches=mol.GetNumBonds()):
        if movable.issuperset(ends):
            bond = loose.GetBondBetweenAtoms(*ends)
            bond.SetBondType(_AROMATIC)
            bond.SetIsAromatic(True)
    placed = _kekulized(loose)
    if placed is None:
        return mol
    Chem.SanitizeMol(placed, _PERCEIVE)
    return placed


def _parse(fragment: str) -> Chem.Mol:
    # RDKit would stop without a word at a space or a foreign character.
    mol = None if SMILES_TOKEN.sub("", fragment) else Chem.MolFromSmiles(fragment, sanitize=False)
    if mol is None:
        raise InputError(f"{fragment[:80]!r} is not valid SMILES{_fault(fragment)}")
    _check_count(fragment, mol.GetNumBonds() - mol.GetNumAtoms() + 1, _MAX_CLOSURES, "ring closures")
    mol.UpdatePropertyCache(strict=False)
    Chem.Cleanup(mol)  # One spelling for nitro groups, azides and perchlorates.
    return _tidied(mol, fragment) if _NEEDS_TIDYING.search(fragment) else mol


def _tidied(mol: Chem.Mol, fragment: str) -> Chem.Mol:
    if _NEEDS_PLAIN_ATOMS.search(fragment):
        _make_plain(mol)
    if "H]" in fragment:
        mol = Chem.RemoveHs(mol, sanitize=False, updateExplicitCount=True)
    Chem.RemoveStereochemistry(mol)
    return mol


def _check_count(fragment: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{fragment[:80]!r} has {count:,} {what}; the limit is {limit:,}")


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
    mol.SetBoolProp(_NO_KEKULE_FORM, True)
    for bond in mol.GetBonds():
        in_ring = bond.IsInRing()
        joins_aromatic = bond.GetBeginAtom().GetIsAromatic() and bond.GetEndAtom().GetIsAromatic()
        if joins_aromatic and bond.GetBondType() in (_AROMATIC, _SINGLE):
            bond.SetBondType(_AROMATIC if in_ring else _SINGLE)
            bond.SetIsAromatic(in_ring)
    mol.UpdatePropertyCache(strict=False)
