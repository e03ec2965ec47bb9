"""Hückel orbitals. They tell an atom of conjugation that reaches further than a few messages do."""

import math

import numpy as np

from mofkit_data.compiled import kernel
from mofkit_data.crystal.parts import parts_of

# Energies are in units of benzene's resonance integral, and rise with binding. By element and neighbours.
_BINDING = np.full((119, 5), np.nan)
_BINDING[5, 3] = -0.45
_BINDING[6, 1:4] = 0.0
_BINDING[7, 1:4] = 0.5, 0.5, 1.4
_BINDING[8, 1:3] = 1.1, 2.1
_BINDING[[16, 34], 1:3] = 0.45, 1.1
_BINDING[[9, 17, 35, 53], 1] = 2.7, 1.8, 1.5, 1.3

_PROBES, _PROBE_WIDTH = np.linspace(-1.125, 1.125, 10), 0.2
_FILLED_ABOVE = 0.0317  # No round number, since symmetric molecules have levels at those.
_FAR = 1.5
_MAX_SYSTEM = 400
_SAME_MATRIX = 2.0**22  # Adding it rounds to about nine decimals.


def orbital_features(
    numbers: np.ndarray,
    valence: np.ndarray,
    centre: np.ndarray,
    neighbour: np.ndarray,
    shift: np.ndarray,
    coupling: np.ndarray,
) -> np.ndarray:
    """Each atom's density of π states at ten energies, and the two frontier levels of its π system.

    `valence` counts neighbours other than metals. Each bond is listed from both ends, and `shift` is its
    packed cell shift. Endless and very large systems are left at zero.
    """
    binding = _BINDING[numbers, np.minimum(valence, 4)]
    conjugated = np.isfinite(binding[centre] + binding[neighbour])
    centre, neighbour = centre[conjugated], neighbour[conjugated]
    parts = parts_of(len(numbers), centre, neighbour, shift[conjugated])
    sizes, atoms, matrices = _systems(
        parts.first, parts.endless, binding, centre, neighbour, coupling[conjugated]
    )
    features = np.zeros((len(numbers), len(_PROBES) + 2))
    # A cell mostly holds several copies of each system, which its symmetry makes.
    solved: dict[bytes, np.ndarray] = {}
    for size in sizes[sizes > 0].tolist():
        own, matrix = atoms[:size], matrices[: size * size]
        if (first := solved.setdefault((matrix + _SAME_MATRIX).tobytes(), own)) is own:
            _describe(*np.linalg.eigh(matrix.reshape(size, size)), own, features)
        else:
            features[own] = features.take(first, 0)
        atoms, matrices = atoms[size:], matrices[size * size :]
    return features


@kernel
def _systems(
    first: np.ndarray,
    endless: np.ndarray,
    binding: np.ndarray,
    centre: np.ndarray,
    neighbour: np.ndarray,
    coupling: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The size of each system, at its first atom; and their atoms and their matrices, end to end."""
    sizes, place = np.zeros_like(first), np.zeros_like(first)
    for atom in range(len(first)):
        place[atom] = sizes[first[atom]]
        sizes[first[atom]] += 1
    start, corner = np.zeros_like(first), np.zeros_like(first)
    members = entries = 0
    for atom in range(len(first)):
        if endless[atom] or not 1 < sizes[atom] <= _MAX_SYSTEM:
            sizes[atom] = 0
        start[atom], corner[atom] = members, entries
        members, entries = members + sizes[atom], entries + sizes[atom] * sizes[atom]
    atoms, matrices = np.zeros_like(first), np.zeros(entries)
    for bond in range(len(centre)):
        atom, system = centre[bond], first[centre[bond]]
        if sizes[system]:
            atoms[start[system] + place[atom]] = atom
            row = corner[system] + sizes[system] * place[atom]
            matrices[row + place[atom]] = binding[atom]
            matrices[row + place[neighbour[bond]]] = coupling[bond]
    return sizes, atoms, matrices


@kernel
def _describe(levels: np.ndarray, orbitals: np.ndarray, atoms: np.ndarray, features: np.ndarray) -> None:
    """Fills the rows of one system's atoms."""
    highest_filled, lowest_empty = _FAR, -_FAR
    for level in range(len(levels)):
        if levels[level] > _FILLED_ABOVE:
            highest_filled = min(highest_filled, levels[level])
        else:
            lowest_empty = max(lowest_empty, levels[level])
        for probe in range(len(_PROBES)):
            offset = (levels[level] - _PROBES[probe]) / _PROBE_WIDTH
            nearness = math.exp(-offset * offset)
            for member in range(len(levels)):
                features[atoms[member], probe] += orbitals[member, level] * orbitals[member, level] * nearness
    for atom in atoms:
        for probe in range(len(_PROBES)):
            features[atom, probe] = 2 * math.sqrt(features[atom, probe] + 0.01) - 0.2
        features[atom, -2], features[atom, -1] = 2 * (_FAR - highest_filled), 2 * (_FAR + lowest_empty)
