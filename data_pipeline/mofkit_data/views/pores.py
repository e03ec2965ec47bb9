"""The pores as one vector: their sizes, and the energies and loadings of gases in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import element_traits
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row, View
from mofkit_data.views.description import activated

SCALES_FILE = Path(__file__).with_name("pore_scales.csv")
_SCALES = np.loadtxt(SCALES_FILE, [("name", "U60"), ("typical", float), ("spread", float)], delimiter=",")
NAMES: list[str] = _SCALES["name"].tolist()
"""Of the vector's numbers. Each is zero for a typical CoRE MOF, and varies by about one among them."""

_LEAST_HENRY, _SMALL_AMOUNT = 1e-12, 0.01
# Beyond so many spreads, a number grows as its logarithm.
_FAR_OUT = 6


@dataclass(frozen=True)
class Pores(View):
    of_structure = True
    fields = {"pores": pa.list_(pa.float32())}

    def compute(self, mof: MOF) -> Row:
        mof.structure  # noqa: B018  # What is no MOF is refused here.
        structure, _, note = activated(mof)
        return {
            "pores": scaled(np.array([value for _, value in unscaled(structure)])),
            "size": 1,
            "traits": element_traits(structure.numbers),
            "note": note,
        }


def scaled(values: np.ndarray) -> np.ndarray:
    spreads = (values - _SCALES["typical"]) / _SCALES["spread"]
    return (_FAR_OUT * np.arcsinh(spreads / _FAR_OUT)).astype(np.float32)


def unscaled(structure: Structure) -> Iterator[tuple[str, float]]:
    from mofkit_data.pores.numbers import pore_numbers  # Training on a cached view needs no numba.

    for number in pore_numbers(structure):
        yield from forms(*number)


def forms(name: str, kind: str, value: float) -> Iterator[tuple[str, float]]:
    """In which its small and its large values both count."""
    if kind == "amount":
        yield f"log_{name}", np.log(value + _SMALL_AMOUNT)
    if kind == "henry":
        yield f"log_{name}", np.log10(value + _LEAST_HENRY)
    elif kind == "energy":
        yield name, np.arcsinh(value / 8)
    else:
        yield name, np.sqrt(value) if kind == "share" else value
