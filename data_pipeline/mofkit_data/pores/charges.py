"""Partial charges, in the two ways that simulations of MOFs mostly take them."""

from functools import cache
from pathlib import Path

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.neighbours import Pairs, pair_distances
from mofkit_data.crystal.refinement import refine, scramble
from mofkit_data.crystal.structure import Structure
from mofkit_data.pores.ewald import COULOMB_SERIES, NEAR, Waves, near_coulomb
from mofkit_data.pores.force_field import CHARGE_CENTRES, LOWER_IONISATION, UPPER_IONISATION

INCREMENTS_FILE = Path(__file__).with_name("charge_increments.npz")
EV_ANGSTROM, _SCREENING = 14.4, 0.6
_LEAST_DISTANCE = 0.1  # Å
_LEAST_STIFFNESS = 0.3  # eV
_MOST_CLASSES = 500
_ANY_METAL = 200


def equilibrated_charges(structure: Structure, bonds: Pairs, waves: Waves) -> np.ndarray:
    """EQeq (Wilmer, Kim and Snurr 2012), with one charge for all atoms that are bonded alike."""
    numbers = structure.numbers
    classes = refine(numbers, *bonds.both_ways)
    if classes.max() >= _MOST_CLASSES:  # As in a glass. Its equations would take cubic time.
        classes = np.unique(_environments(numbers, *bonds.both_ways), return_inverse=True)[1]
    members = np.bincount(classes)
    count = len(members)
    hardness = (UPPER_IONISATION - LOWER_IONISATION)[numbers]
    electronegativity = UPPER_IONISATION[numbers] - (CHARGE_CENTRES[numbers] + 0.5) * hardness

    first, second, distance = pair_distances(structure, NEAR)
    distance = distance.clip(_LEAST_DISTANCE)
    decay = np.sqrt(hardness[first] * hardness[second]) / EV_ANGSTROM
    overlap = np.exp(-((decay * distance) ** 2)) * (decay * (2 - decay * distance) - 1 / distance)
    near = np.bincount(classes[first] * count + classes[second], near_coulomb(distance) + overlap, count**2)
    near = near.reshape(count, count)
    factors = waves.structure_factors(structure.fractional, classes == np.arange(count)[:, None])
    far = ((factors * waves.coulomb) @ factors.conj().T).real - np.diag(members * COULOMB_SERIES.sum())

    curvature = _SCREENING * EV_ANGSTROM * (near + near.T + far) + np.diag(np.bincount(classes, hardness))
    return _least_energy(curvature, np.bincount(classes, electronegativity), members)[classes]


def _least_energy(curvature: np.ndarray, slope: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Each class's charge in a neutral cell.

    Fused rings and crowded atoms leave EQeq with no minimum, or a very flat one. Such modes are stiffened.
    """
    roots = np.sqrt(members)
    neutral = np.diag(1 / roots) - roots / members.sum()  # From unit modes to charges that add up to zero.
    stiffness, modes = np.linalg.eigh(neutral.T @ curvature @ neutral)
    modes = neutral @ modes
    return -modes @ (slope @ modes / np.maximum(abs(stiffness), _LEAST_STIFFNESS))


def fitted_charges(numbers: np.ndarray, bonds: Pairs) -> np.ndarray:
    """Like DDEC6: a sum of increments for an atom's surroundings, fitted to the charges of QMOF."""
    known, increments = _increments()
    atoms, codes = increment_codes(numbers, bonds)
    places = known.searchsorted(codes).clip(max=len(known) - 1)
    return _neutral(np.bincount(atoms, increments[places] * (known[places] == codes), len(numbers)))


def increment_codes(numbers: np.ndarray, bonds: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Atoms, each with a code for a fact about it or one of its bonds. Broad facts stand in for rare."""
    centre, neighbour = bonds.both_ways
    kinds = np.where(is_metal(numbers), _ANY_METAL, numbers)
    element, kind, around = scramble(numbers), scramble(kinds), _environments(kinds, centre, neighbour)
    degree = scramble(np.bincount(centre, minlength=len(numbers)))
    of_atoms = [(kind, kind), (element, element), (element, degree), (kind, around)]
    of_bonds = [(kind, element), (element, kind), (kind, around), (around, around)]
    pairs = [*of_atoms, *((own[centre], other[neighbour]) for own, other in of_bonds)]
    codes = [own * np.uint64(2 * number + 3) + other for number, (own, other) in enumerate(pairs)]
    atoms = [*[np.arange(len(numbers))] * len(of_atoms), *[centre] * len(of_bonds)]
    return np.concatenate(atoms), np.concatenate(codes)


def _environments(kinds: np.ndarray, centre: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    marks = scramble(kinds)
    around = scramble(marks)
    np.add.at(around, centre, marks[neighbour])
    return scramble(around)


def _neutral(charges: np.ndarray) -> np.ndarray:
    """The most charged atoms take up most of the excess."""
    shares = abs(charges) + 1e-3
    return charges - charges.sum() * shares / shares.sum()


@cache
def _increments() -> tuple[np.ndarray, np.ndarray]:
    with np.load(INCREMENTS_FILE) as stored:
        return stored["codes"], stored["increments"].astype(np.float64)
