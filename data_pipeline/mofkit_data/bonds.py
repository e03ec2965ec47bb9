"""The bonds of a crystal, and the frameworks that they form."""

from dataclasses import dataclass

import gemmi
import numpy as np

from mofkit_data.neighbours import neighbour_pairs
from mofkit_data.periodic import Component, Graph, components, graph_of, pack
from mofkit_data.structure import Structure

_ELEMENTS = [gemmi.Element(number) for number in range(119)]
_METALS = np.array([element.is_metal for element in _ELEMENTS])
_RADII = np.array([element.covalent_r for element in _ELEMENTS])  # Cordero et al. 2008.
_RADII[6] = 0.76  # Of sp3 carbon.
_SLACK = 0.45
_FIRM = 0.2
_TIE = 1e-4
_HALOGENS = (9, 17, 35, 53)
_DONORS = (7, 8, 16, 34, *_HALOGENS)
_LARGE_ALKALIS = (11, 19, 37, 55)
_CAPACITY = np.array([{6: 4, 7: 4, 8: 2}.get(number, 99) for number in range(len(_ELEMENTS))])
_SHADOW_COSINE = np.cos(np.radians(45))
_SHADOW_DEPTH = 0.1


@dataclass(frozen=True, eq=False)
class Bonds:
    """Each bond once: from atom `first` to atom `second` in the cell at `shift`."""

    first: np.ndarray
    second: np.ndarray
    shift: np.ndarray
    """(bonds, 3) integers."""
    length: np.ndarray
    """In Å."""

    def graph(self, atoms: int) -> Graph:
        edges = zip(self.first.tolist(), self.second.tolist(), pack(self.shift), strict=True)
        return graph_of(range(atoms), edges)


@dataclass(frozen=True, eq=False)
class Frameworks:
    """What is left of a crystal without its free molecules."""

    graph: Graph
    """Of the whole crystal."""
    parts: list[Component]
    atoms: np.ndarray
    """(atoms,) bool: those that stay."""
    periodicity: int
    """Of the most extended part: 1 for chains, 2 for layers, 3; 0 if there are only molecules."""
    count: int
    """Interpenetrating frameworks; for chains and layers, how many pass through the cell."""


def is_metal(numbers: np.ndarray) -> np.ndarray:
    return _METALS[numbers]


def find_bonds(structure: Structure, reach: float = 0.0) -> Bonds:
    """Pairs closer than their covalent radii and 0.45 Å, less the contacts that cannot be bonds.

    Bonds from a metal to a donor atom may be `reach` Å longer still.
    """
    numbers, radii = structure.numbers, _RADII[structure.numbers]
    first, second, shift, length = neighbour_pairs(
        structure, 2 * radii.max() + _SLACK + reach, both_ways=False
    )
    first, second = first.astype(np.int64), second.astype(np.int64)
    bonds = Bonds(first, second, shift.astype(np.int64), length)
    metal, donor = is_metal(numbers), np.isin(numbers, _DONORS)
    dative = (metal[first] & donor[second]) | (donor[first] & metal[second])
    bonds = _select(bonds, length < radii[first] + radii[second] + _SLACK + reach * dative)
    bonds = _select(bonds, ~_spare_hydrogen_contacts(numbers, bonds))
    bonds = _select(bonds, ~_halogen_contacts(numbers, bonds))
    bonds = _select(bonds, ~_alkali_contacts(numbers, bonds))
    bonds = _select(bonds, ~_beyond_valence(numbers, bonds))
    return _select(bonds, ~_shadowed(structure, bonds))


def find_frameworks(structure: Structure, bonds: Bonds) -> Frameworks:
    graph = bonds.graph(len(structure))
    parts = [part for part in components(graph) if part.periodicity]
    atoms = np.zeros(len(structure), dtype=bool)
    atoms[[atom for part in parts for atom in part.cells]] = True
    periodicity = max((part.periodicity for part in parts), default=0)
    count = sum(part.copies for part in parts if part.periodicity == periodicity)
    return Frameworks(graph, parts, atoms, periodicity, count)


def bond_vectors(structure: Structure, bonds: Bonds) -> np.ndarray:
    fractional = structure.fractional
    return (fractional[bonds.second] + bonds.shift - fractional[bonds.first]) @ structure.cell


def lacks_hydrogens(structure: Structure, bonds: Bonds) -> bool:
    """Whether no carbon has a hydrogen, though some are bent and have only two neighbours."""
    ends = np.concatenate([bonds.first, bonds.second])
    carbon = structure.numbers == 6
    if (carbon[ends] & (structure.numbers[np.concatenate([bonds.second, bonds.first])] == 1)).any():
        return False
    directions = bond_vectors(structure, bonds) / bonds.length[:, None]
    pull = np.zeros((len(structure), 3))
    np.add.at(pull, ends, np.concatenate([directions, -directions]))
    bent = np.linalg.norm(pull, axis=1) > 2 * np.cos(np.radians(150 / 2))
    return bool((carbon & bent & (np.bincount(ends, minlength=len(structure)) <= 2)).any())


def _select(bonds: Bonds, chosen: np.ndarray) -> Bonds:
    return Bonds(bonds.first[chosen], bonds.second[chosen], bonds.shift[chosen], bonds.length[chosen])


def _spare_hydrogen_contacts(numbers: np.ndarray, bonds: Bonds) -> np.ndarray:
    """A hydrogen bonds to its nearest heavier atom only; a tie keeps both, so that order cannot matter."""
    ends = np.stack([bonds.first, bonds.second])
    hydrogen = numbers[ends] == 1
    length = np.where(hydrogen.all(axis=0), np.inf, bonds.length)
    nearest = np.full(len(numbers), np.inf)
    np.minimum.at(nearest, ends.ravel(), np.tile(length, 2))
    return (hydrogen & (length > nearest[ends] + _TIE)).any(axis=0)


def _halogen_contacts(numbers: np.ndarray, bonds: Bonds) -> np.ndarray:
    """A halogen on a carbon bonds to nothing else, however crowded it is."""
    ends = np.stack([bonds.first, bonds.second])
    on_carbon = np.isin(numbers[ends], _HALOGENS) & (numbers[ends[::-1]] == 6)
    nearest = np.full(len(numbers), np.inf)
    length = np.stack([bonds.length, bonds.length])
    np.minimum.at(nearest, ends[on_carbon], length[on_carbon])
    return (np.isfinite(nearest[ends]) & ~(on_carbon & (length < nearest[ends] + _TIE))).any(axis=0)


def _alkali_contacts(numbers: np.ndarray, bonds: Bonds) -> np.ndarray:
    """These ions are so large that their radius reaches past the oxygens that hold them."""
    ends = np.stack([bonds.first, bonds.second])
    to_oxygen = numbers[ends[::-1]] == 8
    held = np.zeros(len(numbers), dtype=bool)
    held[ends[to_oxygen]] = True
    return (np.isin(numbers[ends], _LARGE_ALKALIS) & held[ends] & ~to_oxygen).any(axis=0)


def _beyond_valence(numbers: np.ndarray, bonds: Bonds) -> np.ndarray:
    """Stretched contacts of an atom that has all the neighbours it can hold without them."""
    ends = np.stack([bonds.first, bonds.second])
    stretch = bonds.length - _RADII[numbers[ends]].sum(axis=0)
    organic = ~is_metal(numbers[ends]).any(axis=0)
    firm = stretch < _FIRM
    full = np.bincount(ends[:, organic & firm].ravel(), minlength=len(numbers)) >= _CAPACITY[numbers]
    return ~firm & (full[ends] & (organic | (numbers[ends] == 6))).any(axis=0)


def _shadowed(structure: Structure, bonds: Bonds) -> np.ndarray:
    """A metal's contacts that lie behind a shorter bond, as a chelating carboxylate's carbon does."""
    ends = np.concatenate([bonds.first, bonds.second])
    directions = bond_vectors(structure, bonds) / np.maximum(bonds.length, 1e-9)[:, None]
    directions, length = np.concatenate([directions, -directions]), np.tile(bonds.length, 2)
    at_metal = np.flatnonzero(is_metal(structure.numbers[ends]))
    at_metal = at_metal[np.argsort(ends[at_metal])]
    shadowed = np.zeros(len(ends), dtype=bool)
    for gap in range(1, np.bincount(ends[at_metal], minlength=1).max()):
        one, other = at_metal[:-gap], at_metal[gap:]
        close = (ends[one] == ends[other]) & ((directions[one] * directions[other]).sum(1) > _SHADOW_COSINE)
        shadowed[one[close & (length[one] > length[other] + _SHADOW_DEPTH)]] = True
        shadowed[other[close & (length[other] > length[one] + _SHADOW_DEPTH)]] = True
    return np.logical_or(*shadowed.reshape(2, -1))
