"""The bonds of a crystal, and the frameworks that they form."""

from dataclasses import dataclass

import gemmi
import numpy as np

from mofkit_data.crystal.neighbours import Pairs, neighbour_pairs
from mofkit_data.crystal.parts import Parts
from mofkit_data.crystal.periodic import copies, packed
from mofkit_data.crystal.refinement import scramble
from mofkit_data.crystal.structure import Structure
from mofkit_data.crystal.valences import CAPACITY, FIRM, Arms, Contacts, pull

_ELEMENTS = [gemmi.Element(number) for number in range(119)]
_METALS = np.array([element.is_metal for element in _ELEMENTS])
_RADII = np.array([element.covalent_r for element in _ELEMENTS])  # Cordero et al. 2008.
_RADII[6] = 0.76  # Of sp3 carbon.
SLACK = 0.45
"""Å beyond two covalent radii, within which atoms bond."""
LONGEST_REACH = 0.4
"""Å by which a caller may let bonds to metals exceed that."""
NEAR = 2.0
"""Å. Every bond between light atoms is shorter."""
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

    bonds: Pairs
    parts: Parts
    """Both are of the whole crystal."""

    @property
    def atoms(self) -> np.ndarray:
        """(atoms,) bool: those that stay."""
        return self.parts.endless

    @property
    def periodicity(self) -> int:
        return self.parts.periodicity

    @property
    def count(self) -> int:
        """Interpenetrating frameworks; for chains and layers, how many pass through the cell."""
        lattices, most = self.parts.lattices.values(), self.periodicity
        return sum(copies(lattice) for lattice in lattices if len(lattice) == most)


class _Search:
    """The pairs of one crystal that may bond, and its bonds as far as they were asked for."""

    def __init__(self, structure: Structure) -> None:
        numbers = structure.numbers
        largest, donor = _RADII[numbers].max(), _RADII[numbers[_DONORS[numbers]]].max(initial=0)
        cutoff = max(largest + max(largest, donor + LONGEST_REACH) + SLACK, NEAR)
        pairs = neighbour_pairs(structure, cutoff, both_ways=False)
        self.pairs = pairs.where((stretch(numbers, pairs) < SLACK + LONGEST_REACH) | (pairs.distance < NEAR))
        self.bonds: dict[int, Pairs] = {}
        """By the count of pairs within reach, which is mostly the same for any reach."""


def is_metal(numbers: np.ndarray | int) -> np.ndarray:
    return _METALS[numbers]


def find_bonds(structure: Structure, reach: float = 0.0) -> Pairs:
    """Those of its file's bond table; else the close pairs, less the contacts that cannot be bonds.

    Pairs are close within their covalent radii and `SLACK`. Bonds from a metal to a donor atom may be
    `reach` Å longer, up to `LONGEST_REACH`.
    """
    search = _searched(structure)
    excess = stretch(structure.numbers, search.pairs)
    close = excess < SLACK
    if reach:
        close |= (excess < SLACK + reach) & is_dative(structure.numbers, search.pairs)
    if (count := int(np.count_nonzero(close))) not in search.bonds:
        search.bonds[count] = _bonds(structure, search.pairs.where(close))
    return search.bonds[count]


def near_pairs(structure: Structure) -> Pairs:
    """Those within `NEAR`, each listed once. The search for them also serves `find_bonds`."""
    pairs = _searched(structure).pairs
    return pairs.where(pairs.distance < NEAR)


def _searched(structure: Structure) -> _Search:
    """By its content, since `replace` hands the searches on to copies with other notes or other atoms."""
    arrays = structure.cell, structure.fractional, structure.numbers, structure.listed_bonds
    content = tuple(None if array is None else array.tobytes() for array in arrays)
    if content not in structure.searches:
        structure.searches[content] = _Search(structure)
    return structure.searches[content]


def _bonds(structure: Structure, close: Pairs) -> Pairs:
    bonds = _with_single_partners(structure.numbers, close)
    if structure.listed_bonds is not None:
        return without_far_contacts(structure, _listed_or_reached(structure, structure.listed_bonds, bonds))
    return without_far_contacts(structure, bonds.without(_beyond_valence(structure, bonds)))


def _with_single_partners(numbers: np.ndarray, bonds: Pairs) -> Pairs:
    """For each hydrogen, and for each halogen on carbon."""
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
    return Frameworks(bonds, bonds.parts(len(structure)))


def bond_vectors(structure: Structure, bonds: Pairs) -> np.ndarray:
    fractional = structure.fractional
    steps = fractional.take(bonds.neighbour, 0) + bonds.shift - fractional.take(bonds.centre, 0)
    return steps @ structure.cell


def bond_rows(bonds: Pairs) -> np.ndarray:
    """As in `Structure.listed_bonds`."""
    return np.column_stack([bonds.centre, bonds.neighbour, bonds.shift])


def among(bonds: Pairs, others: Pairs) -> np.ndarray:
    """Whether each bond is one of the others."""
    known, marks = np.sort(_marks(others)), _marks(bonds)
    return known.searchsorted(marks, "right") > known.searchsorted(marks)  # Faster than `np.isin`.


def _marks(bonds: Pairs) -> np.ndarray:
    """A hash of each bond that is the same from either end."""
    atoms = scramble(np.minimum(*bonds[:2]) << 32 | np.maximum(*bonds[:2]))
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
    rows = (~is_organic(structure.numbers, bonds)).nonzero()[0]
    ends = (of_metals := bonds.where(rows)).ends
    arms = Arms(ends, bond_directions(structure, of_metals), is_metal(structure.numbers[ends]))
    one, other = (rows[arms.contact][arm] for arm in (arms.one, arms.other))
    behind = (arms.cosine > _SHADOW_COSINE) & (bonds.distance[one] > bonds.distance[other] + _SHADOW_DEPTH)
    return np.bincount(one[behind], minlength=len(bonds.distance)) > 0
