"""What is known of each element, by atomic number."""

import warnings

import gemmi
import numpy as np

LAST_ELEMENT = 118
_SYMBOLS = [gemmi.Element(number).name for number in range(LAST_ELEMENT + 1)]
ATOMIC_NUMBERS = {name: number for number, name in enumerate(_SYMBOLS) if number}
COVALENT_RADII = np.array([gemmi.Element(number).covalent_r for number in range(LAST_ELEMENT + 1)])
"""In Å."""
MASSES = np.array([gemmi.Element(number).weight for number in range(LAST_ELEMENT + 1)])
GRAMS_PER_CM3 = 1.66054
"""In one dalton per Å³."""

_BINS = 10


def symbol(number: int) -> str:
    return _SYMBOLS[number]


def element_traits(numbers: np.ndarray) -> list[str]:
    return [f"element {_SYMBOLS[number]}" for number in sorted(set(np.asarray(numbers).tolist()))]


def element_features() -> list[list[float]]:
    """CGCNN's nine properties, one-hot, for atomic numbers 0 to 118. An unknown value sets no bit."""
    from pymatgen.core import Element

    elements = [Element.from_Z(number) for number in range(1, LAST_ELEMENT + 1)]
    with warnings.catch_warnings(action="ignore"):  # pymatgen warns of each value that it lacks.
        groups = [
            _one_hot([element.group for element in elements]),
            _one_hot([element.row for element in elements]),
            _one_hot([element.block for element in elements]),
            _one_hot([_valence_electrons(element.Z, element.group, element.block) for element in elements]),
            _binned([element.X for element in elements], 0.5, 4.0),
            _binned([element.atomic_radius for element in elements], 0.25, 2.5),
            _binned([element.data.get("Electron affinity") for element in elements], -3.0, 3.7),
            _binned([element.ionization_energy for element in elements], 3.7, 27.0, log=True),
            _binned([element.molar_volume for element in elements], 4.4, 74.0, log=True),
        ]
    return np.pad(np.hstack(groups), ((1, 0), (0, 0))).astype(float).tolist()


def _valence_electrons(number: int, group: int, block: str) -> int:
    if number == ATOMIC_NUMBERS["He"]:
        return 2
    return group - 10 if block == "p" else group


def _one_hot(values: list[int] | list[str]) -> np.ndarray:
    return np.array(values)[:, None] == np.unique(values)


def _binned(values: list[float | None], low: float, high: float, *, log: bool = False) -> np.ndarray:
    known = np.array([np.nan if value is None else float(value) for value in values])
    borders = (np.geomspace if log else np.linspace)(low, high, _BINS + 1)[1:-1]
    return (np.digitize(known, borders)[:, None] == np.arange(_BINS)) & ~np.isnan(known)[:, None]
