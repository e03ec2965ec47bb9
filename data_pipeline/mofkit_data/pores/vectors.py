"""Vectors as tuples, which compiled loops keep in registers. Only the first three parts are a position."""

from typing import Any

import numpy as np

from mofkit_data.pores.compiling import inlined

Vector = tuple[float, float, float, float]
Sphere = Vector
"""A centre and a radius."""
Index = int | np.integer
"""An unsigned one spares a loop the check for negative indices."""


@inlined
def plus(one: Vector, times: float, other: tuple[Any, ...]) -> Vector:
    return (
        one[0] + times * other[0],
        one[1] + times * other[1],
        one[2] + times * other[2],
        one[3] + times * other[3],
    )


@inlined
def scaled(times: float, vector: Vector) -> Vector:
    return times * vector[0], times * vector[1], times * vector[2], times * vector[3]


@inlined
def dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


@inlined
def cross(one: Vector, other: Vector) -> Vector:
    (a, b, c, _), (x, y, z, _) = one, other
    return b * z - c * y, c * x - a * z, a * y - b * x, 0.0


@inlined
def unit(vector: Vector) -> Vector:
    return scaled(1 / np.sqrt(dot(vector, vector)), (vector[0], vector[1], vector[2], 0.0))


@inlined
def distance(one: Vector, other: Vector) -> float:
    between = plus(one, -1.0, other)
    return np.sqrt(dot(between, between))


@inlined
def combined(a: float, b: float, c: float, rows: np.ndarray) -> Vector:
    """`(a, b, c) @ rows`."""
    return (
        a * rows[0, 0] + b * rows[1, 0] + c * rows[2, 0],
        a * rows[0, 1] + b * rows[1, 1] + c * rows[2, 1],
        a * rows[0, 2] + b * rows[1, 2] + c * rows[2, 2],
        0.0,
    )


@inlined
def column(table: np.ndarray, index: Index) -> tuple[Any, Any, Any, Any]:
    return table[0, index], table[1, index], table[2, index], table[3, index]


@inlined
def set_column(table: np.ndarray, index: Index, vector: Vector) -> None:
    table[0, index], table[1, index], table[2, index], table[3, index] = vector
