"""The ways in which a linker may bind: which of its groups, and through which atoms."""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from mofkit_data.build.organic import ring_systems
from mofkit_data.build.shapes import AZOLATE, CARBOXYLATE, DONOR, SALICYLATE
from mofkit_data.chem.binding_sites import any_atom
from mofkit_data.chem.block_atoms import matches
from mofkit_data.chem.fragment import molecule

_CARBOXYLATE = Chem.MolFromSmarts("[OD1H0]~[#6D3]~[OD1H0]")
_SALICYLATE = Chem.MolFromSmarts("[OD1H0]~[#6D3](~[OD1H0])~[#6R]~[#6R]~[OD1H0]")
_BASE = Chem.MolFromSmarts("[$([#7D2H0R]),$([#7D3H0;x3](~[#6X4])(~[#6X4])~[#6X4])]")
_ANION = any_atom(
    "[O,S;D1;v1]~[#6R]", "[#6D2H1](~[OD1H0])~[OD1H0]", "[#6D1H0]#[#7]", "S(~[OD1H0])(~[OD1H0])~[OD1H0]"
)
_DIANION = any_atom("[Si,Ge,Ti;D6]F", "P(~[OD1H0])(~[OD1H0])~[OD1H0]")
_WEAK = any_atom(
    "[#7D1H0]~[#6;D1,D2]",  # A nitrile or cyanide.
    "[#6D1H0]#[#7]",
    "[OD1H0]~[#7R,$([#15,#16](~[OD1])(~[OD1])~[OD1])]",  # An N-oxide, phosphonate or sulfonate.
    "[#7X2;!R]=[#6]",
    "[#7D1H2][CX4]",
    "[O,S;D1;v1]~[#6R]",
    "[OD1H0]~[#6D2H1]~[OD1H0]",  # Formate.
    "F[D6]",
)
# A ring nitrogen is chosen over a nitrile that lies up to this many bonds farther out.
_STRONGER = 3


class Site(NamedTuple):
    kind: int
    atoms: tuple[int, ...]
    """The donors, with a carboxylate's carbon after its oxygens."""


class _Groups(NamedTuple):
    carboxylates: list[tuple[int, int, int]]
    azolates: list[list[int]]
    """The nitrogens of each."""
    bases: list[int]
    weak: list[int]
    inner: set[int]
    """The atoms of ring systems that lie between two other groups, as in a spacer or a porphyrin."""
    charge: int


def anionic_charge(fragment: str) -> int:
    return _groups(fragment).charge


def binds_twice(fragment: str) -> bool:
    return bool(ways_to_bind(fragment, frozenset({DONOR})))


@lru_cache(maxsize=2**12)
def ways_to_bind(fragment: str, kinds: frozenset[int]) -> list[tuple[Site, ...]]:
    """To nodes that offer these kinds of link, the usual way first. Every carboxylate binds."""
    mol, groups = molecule(fragment), _groups(fragment)
    if SALICYLATE in kinds:
        found = {c: (a, b, c, o) for a, c, b, _, _, o in mol.GetSubstructMatches(_SALICYLATE)}
        return [tuple(Site(SALICYLATE, atoms) for atoms in found.values())] if len(found) > 1 else []
    steps = Chem.GetDistanceMatrix(mol)
    anions = [
        Site(CARBOXYLATE, atoms) if CARBOXYLATE in kinds else Site(DONOR, atoms[:1])
        for atoms in groups.carboxylates
    ]
    bases = list(groups.bases)
    for ring in groups.azolates:
        adjacent = [pair for pair in combinations(ring, 2) if steps[pair] == 1]
        if AZOLATE not in kinds or not adjacent:
            bases += ring
        elif ring[0] not in groups.inner:
            anions.append(Site(AZOLATE, max(adjacent, key=lambda pair: steps[list(pair)].sum())))
    outer = [atom for atom in bases if atom not in groups.inner]
    reach = {atom: _STRONGER * (atom in outer) for atom in outer + groups.weak}
    held = [site.atoms[0] for site in anions]

    def span(extra: tuple[int, ...]) -> float:
        return steps[(*held, *extra)] + sum(reach[atom] for atom in extra)

    farthest = max(combinations(reach, 2 - len(held)), key=span, default=()) if len(held) < 2 else ()
    ways = [
        (*anions, *(Site(DONOR, (atom,)) for atom in sorted(extra)))
        for extra in ((), outer, farthest, outer + groups.weak, bases)
    ]
    return [way for way in dict.fromkeys(ways) if len(way) > 1 and all(site.kind in kinds for site in way)]


@lru_cache(maxsize=2**12)
def _groups(fragment: str) -> _Groups:
    mol = molecule(fragment)
    carboxylates = [(one, other, carbon) for one, carbon, other in mol.GetSubstructMatches(_CARBOXYLATE)]
    bases, azolates = matches(mol, _BASE), []
    for ring in mol.GetRingInfo().AtomRings():
        others = sorted(atom for atom in ring if mol.GetAtomWithIdx(atom).GetAtomicNum() != 6)
        if len(ring) == 5 and len(others) > 1 and bases.issuperset(others):
            azolates.append(others)
    ends = sorted(bases) + [atoms[0] for atoms in carboxylates]
    charge = len(carboxylates) + len(azolates) + len(matches(mol, _ANION)) + 2 * len(matches(mol, _DIANION))
    neutral = sorted(bases.difference(*azolates))
    return _Groups(carboxylates, azolates, neutral, sorted(matches(mol, _WEAK)), _between(mol, ends), charge)


def _between(mol: Chem.Mol, ends: list[int]) -> set[int]:
    steps, inner = Chem.GetDistanceMatrix(mol), set()
    for system in ring_systems(mol):
        inside, outside = sorted(system), [end for end in ends if end not in system]
        if len(set(steps[np.ix_(outside, inside)].argmin(axis=1))) > 1:
            inner |= system
    return inner
