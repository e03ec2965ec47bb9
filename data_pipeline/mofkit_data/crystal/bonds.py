"""The bonds of a crystal, and the frameworks that they form."""

from dataclasses import dataclass
from functools import lru_cache

import gemmi
import numpy as np

from mofkit_data.crystal.neighbours import Pairs, neighbour_pairs
from mofkit_data.crystal.periodic import Component, Graph, components, packed
from mofkit_data.crystal.refinement import scramble
from mofkit_data.crystal.structure import Structure
from mofkit_data.crystal.valences import CAPACITY, FIRM, Arms, Contacts, pull

_ELEMENTS = [gemmi.Element(number) for number in range(119)]
_METALS = np.array([element.is_metal for element in _ELEMENTS])
_RADII = np.array([element.covalent_r for element in _ELEMENTS])  # Cordero et al. 2008.
_RADII[6] = 0.76  # Of sp3 carbon.
SLACK = 0.45
"""Å beyond two covalent radii, within which atoms bond."""
BENT = 2 * np.cos(np.radians(150 / 2))
"""The `pull` of two bonds at 150°."""
_TIE = 1e-4
_HALOGENS, _LARGE_ALKALIS, _DONORS = (
    np.isin(range(len(_ELEMENTS)), numbers)
    for numbers in [(9, 17, 35, 53), (11, 19, 37, 55), (7, 8, 16, 34, 9, 17, 35, 53)]
)
_SHADOW_COSINE = np.cos(np.radians(45))
_SHADOW_DEPTH = 0.1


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


def is_metal(numbers: np.ndarray | int) -> np.ndarray:
    return _METALS[numbers]


def find_bonds(structure: Structure, reach: float = 0.0) -> Pairs:
    """Those of its file's bond table; else the close pairs, less the contacts that cannot be bonds.

    Bonds from a metal to a donor atom may be `reach` Å longer than usual.
    """
    return _bonds(structure, reach)


@lru_cache(maxsize=2)  # The checks, `identify` and each view ask for those of one structure in turn.
def _bonds(structure: Structure, reach: float) -> Pairs:
    bonds = _close_pairs(structure, reach)
    if structure.listed_bonds is not None:
        return without_far_contacts(structure, _listed_or_reached(structure, structure.listed_bonds, bonds))
    return without_far_contacts(structure, bonds.without(_beyond_valence(structure, bonds)))


def _close_pairs(structure: Structure, reach: float = 0.0) -> Pairs:
    """Closer than their covalent radii and 0.45 Å. Hydrogen, and a halogen on carbon, have one partner."""
    numbers = structure.numbers
    bonds = neighbour_pairs(structure, 2 * _RADII[numbers].max() + SLACK + reach, both_ways=False)
    bonds = bonds.where(stretch(numbers, bonds) < SLACK + reach)
    if reach:
        bonds = bonds.without((stretch(numbers, bonds) >= SLACK) & ~is_dative(numbers, bonds))
    bonds = bonds.without(_spare_hydrogen_contacts(numbers, bonds))
    return bonds.without(_halogen_contacts(numbers, bonds)) if _HALOGENS[numbers].any() else bonds


def without_far_contacts(structure: Structure, bonds: Pairs) -> Pairs:
    """Less a metal's contacts beyond its first shell."""
    if _LARGE_ALKALIS[structure.numbers].any():
        bonds = bonds.without(_alkali_contacts(structure.numbers, bonds))
    return bonds.without(_shadowed(structure, bonds))


def stretch(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    """How far each bond exceeds its atoms' covalent radii, in Å."""
    radii = _RADII[numbers]
    return bonds.distance - radii[bonds.centre] - radii[bonds.neighbour]


def is_dative(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    """Whether each bond joins a metal and a donor atom."""
    metal, donor = _METALS[numbers], _DONORS[numbers]
    return (metal[bonds.centre] & donor[bonds.neighbour]) | (donor[bonds.centre] & metal[bonds.neighbour])


def is_organic(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    """Whether each bond joins two non-metals."""
    metal = _METALS[numbers]
    return ~(metal[bonds.centre] | metal[bonds.neighbour])


def hydrogen_counts(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    hydrogen = numbers == 1
    holders = np.concatenate(
        [bonds.centre[hydrogen[bonds.neighbour]], bonds.neighbour[hydrogen[bonds.centre]]]
    )
    return np.bincount(holders, minlength=len(numbers))


def contacts(structure: Structure, organic: Pairs) -> Contacts:
    numbers = structure.numbers
    return Contacts(numbers, organic.ends, bond_directions(structure, organic), stretch(numbers, organic))


def find_frameworks(structure: Structure, bonds: Pairs) -> Frameworks:
    graph = bonds.graph(len(structure))
    parts = [part for part in components(graph) if part.periodicity]
    atoms = np.zeros(len(structure), dtype=bool)
    atoms[[atom for part in parts for atom in part.cells]] = True
    periodicity = max((part.periodicity for part in parts), default=0)
    count = sum(part.copies for part in parts if part.periodicity == periodicity)
    return Frameworks(graph, parts, atoms, periodicity, count)


def bond_vectors(structure: Structure, bonds: Pairs) -> np.ndarray:
    fractional = structure.fractional
    steps = fractional.take(bonds.neighbour, 0) + bonds.shift - fractional.take(bonds.centre, 0)
    return steps @ structure.cell


def bond_rows(bonds: Pairs) -> np.ndarray:
    """As in `Structure.listed_bonds`."""
    return np.column_stack([bonds.centre, bonds.neighbour, bonds.shift])


def among(bonds: Pairs, others: Pairs) -> np.ndarray:
    """Whether each bond is one of the others."""
    return np.isin(_marks(bonds), _marks(others))


def _marks(bonds: Pairs) -> np.ndarray:
    """A hash of each bond that is the same from either end."""
    atoms = scramble(bonds.ends.min(axis=0) << 32 | bonds.ends.max(axis=0))
    shift = packed(bonds.shift)
    shift = np.where(
        bonds.centre == bonds.neighbour, np.abs(shift), shift * np.sign(bonds.neighbour - bonds.centre)
    )
    return atoms + shift.astype(np.uint64)


def bond_directions(structure: Structure, bonds: Pairs) -> np.ndarray:
    return bond_vectors(structure, bonds) / np.maximum(bonds.distance, 1e-9)[:, None]


def lacks_hydrogens(structure: Structure, bonds: Pairs) -> bool:
    """Whether no carbon has a hydrogen, though some are bent and have only two neighbours."""
    ends = bonds.ends.ravel()
    carbon = structure.numbers == 6
    if (carbon[ends] & (structure.numbers[bonds.ends[::-1].ravel()] == 1)).any():
        return False
    bent = pull(len(structure), bonds.ends, bond_directions(structure, bonds)) > BENT
    return bool((carbon & bent & (np.bincount(ends, minlength=len(structure)) <= 2)).any())


def _listed_or_reached(structure: Structure, listed: np.ndarray, close: Pairs) -> Pairs:
    """A bond table decides, save for the long bonds to metals that only a caller's reach admits."""

    def of(rows: np.ndarray) -> Pairs:
        return Pairs(rows[:, 0], rows[:, 1], rows[:, 2:], np.zeros(len(rows)))

    reached = (stretch(structure.numbers, close) >= SLACK) & ~among(close, of(listed.astype(np.int64)))
    bonds = of(np.concatenate([listed, bond_rows(close.where(reached))]))
    return bonds._replace(distance=np.linalg.norm(bond_vectors(structure, bonds), axis=1))


def _spare_hydrogen_contacts(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    """A hydrogen bonds to the nearest heavier atom that has room; a tie keeps both, whatever their order."""
    ends = bonds.ends
    hydrogen = numbers[ends] == 1
    if np.bincount(ends[hydrogen], minlength=1).max() < 2:
        return np.zeros(len(bonds.distance), bool)
    overfull = (
        np.bincount(ends[:, is_organic(numbers, bonds)].ravel(), minlength=len(numbers)) > CAPACITY[numbers]
    )
    length = np.where(hydrogen.all(axis=0), np.inf, bonds.distance + FIRM * overfull[ends].any(axis=0))
    nearest = np.full(len(numbers), np.inf)
    np.minimum.at(nearest, ends.ravel(), np.tile(length, 2))
    return (hydrogen & (length > nearest[ends] + _TIE)).any(axis=0)


def _halogen_contacts(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    """A halogen on a carbon bonds to nothing else, however crowded it is."""
    ends = bonds.ends
    on_carbon = _HALOGENS[numbers[ends]] & (numbers[ends[::-1]] == 6)
    nearest = np.full(len(numbers), np.inf)
    length = np.tile(np.abs(stretch(numbers, bonds)), (2, 1))  # The length that suits a bond best.
    np.minimum.at(nearest, ends[on_carbon], length[on_carbon])
    return (np.isfinite(nearest[ends]) & ~(on_carbon & (length < nearest[ends] + _TIE))).any(axis=0)


def _alkali_contacts(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    """These ions are so large that their radius reaches past the oxygens that hold them."""
    ends = bonds.ends
    to_oxygen = numbers[ends[::-1]] == 8
    held = np.zeros(len(numbers), dtype=bool)
    held[ends[to_oxygen]] = True
    return (_LARGE_ALKALIS[numbers[ends]] & held[ends] & ~to_oxygen).any(axis=0)


def _beyond_valence(structure: Structure, bonds: Pairs) -> np.ndarray:
    """Contacts of atoms that have all the neighbours they can hold without them."""
    numbers = structure.numbers
    organic, loose = is_organic(numbers, bonds), stretch(numbers, bonds) >= FIRM
    held = np.bincount(bonds.ends.compress(organic & ~loose, axis=1).ravel(), minlength=len(numbers))
    saturated = (numbers == 6) & (held >= CAPACITY[6])
    spare = loose & (saturated[bonds.centre] | saturated[bonds.neighbour])
    spare[organic] = contacts(structure, bonds.where(organic)).spare()
    if (cut := spare & ~loose).any():
        # The only bond of a substituent is no chance contact, however crowded.
        parts = bonds.where(~spare).parts(len(numbers))
        molecule = np.where(parts.endless, -1, parts.first)
        spare &= ~cut | (molecule[bonds.centre] == molecule[bonds.neighbour])
    return spare


def _shadowed(structure: Structure, bonds: Pairs) -> np.ndarray:
    """A metal's contacts that lie behind a shorter bond, as a chelating carboxylate's carbon does."""
    ends = bonds.ends
    arms = Arms(ends, bond_directions(structure, bonds), is_metal(structure.numbers)[ends])
    one, other = arms.contact[arms.one], arms.contact[arms.other]
    behind = (arms.cosine > _SHADOW_COSINE) & (bonds.distance[one] > bonds.distance[other] + _SHADOW_DEPTH)
    return np.bincount(one[behind], minlength=len(bonds.distance)) > 0
