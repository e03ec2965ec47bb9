"""The figure that a vertex's links make, as a few quantiles of the angles between them."""

from functools import cache
from itertools import permutations, product

import numpy as np

ANGLES = 6
"""As many as four links have."""


def figure_of(directions: np.ndarray) -> np.ndarray:
    """In degrees, rising. It is the same for any rotation and order of the links."""
    units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    cosines = (units @ units.T)[np.triu_indices(len(units), 1)]
    return np.quantile(np.degrees(np.arccos(cosines.clip(-1, 1))), np.linspace(0, 1, ANGLES))


def mismatch(figures: np.ndarray, figure: np.ndarray) -> np.ndarray:
    """The root mean square of the angles' differences, in degrees."""
    return np.sqrt(np.square(figures - figure).mean(-1))


def _ring(count: int, height: float = 0, turn: float = 0) -> np.ndarray:
    angles = 2 * np.pi * (np.arange(count) + turn) / count
    return np.column_stack([np.cos(angles), np.sin(angles), np.full(count, height)])


def _prism(count: int, height: float, turn: float = 0) -> np.ndarray:
    return np.vstack([_ring(count, height), _ring(count, -height, turn)])


_POLES = np.array([[0, 0, 1], [0, 0, -1]])
_CUBOCTAHEDRON = np.unique(
    [each for pair in product((1, -1), repeat=2) for each in permutations((*pair, 0))], axis=0
)
SHAPES = {
    "triangle": _ring(3),
    "T": _ring(4)[:3],
    "square": _ring(4),
    "rectangle": _ring(6)[[0, 1, 3, 4]],
    "tetrahedron": _prism(2, 0.5**0.5, 0.5),
    "elongated tetrahedron": _prism(2, 3**0.5, 0.5),
    "square pyramid": np.vstack([_ring(4), _POLES[:1]]),
    "trigonal bipyramid": np.vstack([_ring(3), _POLES]),
    "hexagon": _ring(6),
    "octahedron": np.vstack([_ring(4), _POLES]),
    "trigonal prism": _prism(3, 0.87),
    "trigonal antiprism": _prism(3, 2**0.5, 0.5),
    "cube": _prism(4, 0.5**0.5),
    "square prism": _prism(4, 1),
    "tricapped trigonal prism": np.vstack([_prism(3, 0.87), _ring(3, turn=0.5)]),
    "bicapped square prism": np.vstack([_prism(4, 1), _ring(2, turn=0.25)]),
    "cuboctahedron": _CUBOCTAHEDRON,
    "hexagonal prism": _prism(6, 0.5),
}
"""The directions of each shape's links."""


@cache
def figure(shape: str) -> np.ndarray:
    return figure_of(SHAPES[shape])
