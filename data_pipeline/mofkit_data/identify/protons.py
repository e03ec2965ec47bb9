"""Linkers as chemists draw them, rewritten as a MOFid has them once they are bound to a metal."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from mofkit_data.chem.block_atoms import CARBOXYLATE, block_graph, matches, metals_of
from mofkit_data.chem.building_blocks import framework_of
from mofkit_data.chem.fragment import canonical_smiles
from mofkit_data.chem.mofid import UNKNOWN, MOFid, molecule
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import ATOMIC_NUMBERS

_smarts = Chem.MolFromSmarts
_CARBOXYLIC = _smarts("[OH1D1][CX3]=O")
_PHOSPHONIC = _smarts("[OH1D1][P,As;X4]=O")
_SULFONIC = _smarts("[OH1D1][SX4](=O)=O")
_ACID_GROUP = _smarts("[C,P,As,S;$(*(=O)[OH1D1])]")
_PHENOL = _smarts("[$([OH1D1][#6X3R]),$([SH1][#6]),$([OH1D1]NC=O)]")  # With thiols and hydroxamic acids.
_THIOL = _smarts("[SH1][#6]")
_SALICYLIC = _smarts("[O,S;H1]c:cC(=O)[OH1D1]")
# Not where a carboxylate makes a chelate with it, which binds as an anion.
_IMIDAZOLE = _smarts("[nH1;!$(n:cC(=O)[OH1D1]);!$(n:c:n:cC(=O)[OH1D1])]1c[nX2]cc1")
_AZOLE = _smarts("[nH1;r5;$(n:[nX2]),$(n:c:[nX2r5])]")
_TETRAZOLE = _smarts("[nH1;$(n1nnnc1),$(n1nncn1)]")
_BASE = _smarts("[$([nX2]),$([NX1]),$([NX3;x3;H0]([CX4])([CX4])[CX4])]")
# Charges that a chemist draws, and that a MOFid leaves out.
_SIMPLE_ION = re.compile(r"\[([A-Z][a-z]?|OH)[+-]\d?\]")
_DRAWN_ANION = _smarts(
    "[$([O-;X1][c,P,As,S]),$([O-][CX3R]),$([S-;X1][#6]),$([C-;X1]#[NX1]),$([n-;X2;!$(n:[nX3])])]"
)
_STATED_ANION = _smarts("[$([O-][#6]),$([#8,#16;v1;+0;D1]),$([#7;v1,v2]),$([#6;v1,v2,v3])]")
_DIHALIDE = _smarts("[F,Cl,Br,I;D1]*[F,Cl,Br,I;D1]")  # As ZnCl2, which needs no other anion.
_CARBON_RADICAL = _smarts("[#6;v1,v2,v3]")
_SULFONYL_OXYGEN = _smarts("O=[SX4]([#6])(=O)[OD1]")
_OXO_ENOLATE = _smarts("[OD1v1][#6R]~[#6R]~[#6R]=O")  # As in squarate.
_HALIDES = {"[F]", "[Cl]", "[Br]", "[I]"}
_MOF_74_METALS = {ATOMIC_NUMBERS[name] for name in ("Mg", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Cd")}
_ALKALIS = {ATOMIC_NUMBERS[name] for name in ("Na", "K", "Rb", "Cs")}


class _Setting(NamedTuple):
    """What the other blocks say of a linker's protons."""

    balanced: bool
    """Whether another linker balances the metal's charge."""
    clusters: bool
    """Whether all nodes are clusters or rods of oxide, which leave side groups free."""
    like_mof_74: bool
    alkali: bool


def as_bound(mofid: MOFid) -> MOFid:
    """Neutral acids and azoles lose the protons that they bind with. A MOFid's own free acids stay."""
    fragments = set(map(_without_drawn_charges, mofid.fragments))
    anions = set(filter(_is_anion, fragments))
    if mofid.net == UNKNOWN:  # Metal halides form many chains with neutral azoles.
        anions |= fragments & _HALIDES
    for fragment in list(filter(_has_acidic_hydrogen, fragments - anions)):
        if not (anions and mofid.nets and _may_be_free(fragment, anions)):
            fragments.remove(fragment)
            fragments.add(_deprotonated(fragment, _setting(fragment, mofid.fragments)))
    return MOFid(tuple(sorted(fragments)), mofid.nets, mofid.catenation)


@lru_cache(maxsize=2**16)
def _is_anion(fragment: str) -> bool:
    """Whether whoever wrote it has said which protons are gone."""
    if CARBOXYLATE.search(fragment):
        return True
    return molecule(fragment).HasSubstructMatch(_DIHALIDE if _is_node(fragment) else _STATED_ANION)


@lru_cache(maxsize=2**16)
def _is_node(fragment: str) -> bool:
    return fragment in ("[O]", "[OH]", "O") or (
        bool(metals_of(fragment)) and 6 not in block_graph(fragment).numbers
    )


@lru_cache(maxsize=2**16)
def _has_acidic_hydrogen(fragment: str) -> bool:
    return any(map(molecule(fragment).HasSubstructMatch, (_ACID_GROUP, _PHENOL, _AZOLE)))


def _may_be_free(fragment: str, anions: set[str]) -> bool:
    """Beside anions, a neutral block is meant so, unless it is a linker that has only acids to bind with."""
    mol = molecule(fragment)
    if len(matches(mol, _ACID_GROUP)) < 2 or len(matches(mol, _BASE)) >= 2:
        return True
    # No chemist draws a carbon radical: a program wrote such a MOFid from a crystal.
    from_a_crystal = any(molecule(anion).HasSubstructMatch(_CARBON_RADICAL) for anion in anions)
    return from_a_crystal or framework_of(fragment) in map(framework_of, anions)


def _setting(linker: str, fragments: tuple[str, ...]) -> _Setting:
    nodes = [metals_of(part) for part in fragments if _is_node(part) and metals_of(part)]
    metals = {metal for node in nodes for metal in node}
    others = [part for part in fragments if part != linker and not _is_node(part)]
    clusters = all(len(node) > 1 for node in nodes) or not {"[O]", "[OH]"}.isdisjoint(fragments)
    return _Setting(
        balanced=any(_is_anion(part) or molecule(part).HasSubstructMatch(_ACID_GROUP) for part in others),
        clusters=clusters,
        like_mof_74=not clusters
        and metals <= _MOF_74_METALS
        and all(len(matches(molecule(part), _BASE)) < 2 for part in others),
        alkali=metals <= _ALKALIS,
    )


@lru_cache(maxsize=2**16)
def _deprotonated(fragment: str, setting: _Setting) -> str:
    mol = molecule(fragment)
    acids = matches(mol, _ACID_GROUP)
    losing = matches(mol, _CARBOXYLIC) | matches(mol, _PHOSPHONIC)
    if not (setting.clusters and len(losing) >= 2):
        losing |= matches(mol, _SULFONIC)
    sites, phenols = len(acids) + len(matches(mol, _BASE)), matches(mol, _PHENOL)
    # Weak acids bind where the linker needs them. One thiolate bridges by itself.
    needed = sites < 2 and (sites + len(phenols) >= 2 or mol.HasSubstructMatch(_THIOL))
    if needed and not setting.alkali:
        losing |= phenols
    elif setting.like_mof_74 and len(salicylic := matches(mol, _SALICYLIC)) >= 2:
        losing |= salicylic
    azoles = matches(mol, _AZOLE)
    if azoles and len(acids) + _basic_arms(mol) >= 2:  # It can link as it is, so the weaker acids stay.
        azoles = matches(mol, _TETRAZOLE) if setting.balanced else azoles - matches(mol, _IMIDAZOLE)
    return _written(fragment, losing | azoles) if losing or azoles else fragment


def _basic_arms(mol: Chem.Mol) -> int:
    """The ring systems and nitriles that have a free nitrogen."""
    between = [bond.GetIdx() for bond in mol.GetBonds() if not bond.IsInRing()]
    parts = Chem.GetMolFrags(Chem.FragmentOnBonds(mol, between, addDummies=False) if between else mol)
    bases = matches(mol, _BASE)
    return sum(not bases.isdisjoint(part) for part in parts)


@lru_cache(maxsize=2**16)
def _without_drawn_charges(fragment: str) -> str:
    if ion := _SIMPLE_ION.fullmatch(fragment):
        return f"[{ion[1]}]"
    if "-]" in CARBOXYLATE.sub("", fragment) and molecule(fragment).HasSubstructMatch(_DRAWN_ANION):
        return _written(fragment, set())
    return fragment


def _written(fragment: str, losing: set[int]) -> str:
    """A MOFid charges carboxylates alone. Other anions are radicals, and a sulfonate has no double bond."""
    drawn, numbers = molecule(fragment), block_graph(fragment).numbers
    carboxylic, anions = matches(drawn, _CARBOXYLIC), losing | matches(drawn, _DRAWN_ANION)
    mol = Chem.Mol(drawn)
    Chem.KekulizeIfPossible(mol, clearAromaticFlags=True)
    for index in anions:
        atom = mol.GetAtomWithIdx(index)
        atom.SetNoImplicit(True)
        atom.SetNumExplicitHs(0)
        atom.SetFormalCharge(-1 if index in carboxylic else 0)
    for oxygen in map(mol.GetAtomWithIdx, matches(drawn, _SULFONYL_OXYGEN)):
        oxygen.SetNoImplicit(True)
        oxygen.GetBonds()[0].SetBondType(Chem.BondType.SINGLE)
    mol.UpdatePropertyCache(strict=False)
    Chem.AssignRadicals(mol)
    if mol.HasSubstructMatch(_OXO_ENOLATE) or 7 in numbers[sorted(anions)]:
        return _with_new_bond_orders(mol, numbers)
    return canonical_smiles(Chem.MolToSmiles(mol))


def _with_new_bond_orders(mol: Chem.Mol, numbers: np.ndarray) -> str:
    """As `identify` places them, so that it does not matter which tautomer was drawn."""
    from mofkit_data.identify.smiles import skeleton_smiles  # Slow to import, and most rows never need it.
    from mofkit_data.identify.valence import VALENCE, Atom

    metal, enolates = is_metal(numbers), matches(mol, _OXO_ENOLATE)
    atoms = []
    for index, number in enumerate(numbers.tolist()):
        atom = mol.GetAtomWithIdx(index)
        hydrogens = atom.GetTotalNumHs()
        bonded = hydrogens + sum(not metal[other.GetIdx()] for other in atom.GetNeighbors())
        single = number == 8 and atom.GetNumRadicalElectrons() and index not in enolates
        atoms.append(Atom(number, hydrogens, 0 if single else max(0, VALENCE.get(number, 0) - bonded)))
    bonds = ((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds())
    return skeleton_smiles(tuple(atoms), tuple(bonds))
