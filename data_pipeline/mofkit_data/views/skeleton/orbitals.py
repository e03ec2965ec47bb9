"""Hückel orbitals. They tell an atom of conjugation that reaches further than a few messages do."""

import numpy as np

from mofkit_data.crystal.periodic import components, graph_of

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


def orbital_features(
    numbers: np.ndarray, valence: np.ndarray, ends: np.ndarray, shift: np.ndarray, coupling: np.ndarray
) -> np.ndarray:
    """Each atom's density of π states at ten energies, and the two frontier levels of its π system.

    `valence` counts neighbours other than metals. `ends` is (2, bonds) and lists each bond from both ends;
    `shift` is its packed cell shift. Endless and very large systems are left at zero.
    """
    binding = _BINDING[numbers, valence.clip(max=4)]
    conjugated = ~np.isnan(binding[ends]).any(axis=0)
    bonds = np.vstack([ends, shift])[:, conjugated & (ends[0] <= ends[1])]
    graph = graph_of(np.unique(bonds[:2]).tolist(), bonds.T.tolist())
    by_size: dict[int, list[list[int]]] = {}
    for part in components(graph):
        if not part.periodicity and len(part.cells) <= _MAX_SYSTEM:
            by_size.setdefault(len(part.cells), []).append(list(part.cells))

    features = np.zeros((len(numbers), len(_PROBES) + 2))
    for size, systems in by_size.items():
        atoms = np.array(systems)
        place = np.full(len(numbers), -1)
        place[atoms.ravel()] = np.arange(atoms.size)
        inside = conjugated & (place[ends[0]] >= 0)
        first, second = place[ends[:, inside]]
        matrices = binding[atoms][:, :, None] * np.eye(size)
        matrices[first // size, first % size, second % size] = coupling[inside]
        levels, orbitals = np.linalg.eigh(matrices)
        density = orbitals**2 @ np.exp(-(((levels[:, :, None] - _PROBES) / _PROBE_WIDTH) ** 2))
        filled = levels > _FILLED_ABOVE
        features[atoms, :-2] = 2 * np.sqrt(density + 0.01) - 0.2
        features[atoms, -2] = 2 * (_FAR - levels.min(axis=1, where=filled, initial=_FAR))[:, None]
        features[atoms, -1] = 2 * (_FAR + levels.max(axis=1, where=~filled, initial=-_FAR))[:, None]
    return features
