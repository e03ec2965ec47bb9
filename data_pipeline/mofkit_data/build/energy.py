"""The energy of a periodic model, and its minimisation by L-BFGS, compiled by numba.

A term's atoms are images: each is the atom `source[image]`, moved by a lattice vector `offset[image]`.
The variables are the atoms' positions, and then three rows of a strain that deforms cell and atoms alike.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from mofkit_data.build.terms import ANGLE, CONTACT, PLANAR, STAGGERED
from mofkit_data.compiled import compiled_once
from mofkit_data.pores.vectors import Vector, cross, dot, plus, scaled

# No fastmath: with it, freshly compiled code rounds otherwise than cached code, and builds other coordinates.
_compiled = partial(compiled_once, error_model="numpy")
_HISTORY = 8
_LONGEST_STEP = 0.4  # Å


class Problem(NamedTuple):
    source: np.ndarray
    offset: np.ndarray
    atoms: np.ndarray
    kind: np.ndarray
    rest: np.ndarray
    stiffness: np.ndarray
    strain_unit: np.ndarray
    """(3, 3): the strain for each unit of its variables, and 0 where the cell is fixed."""
    tension: np.ndarray
    """(3, 3): the energy gained for each unit of strain."""


@_compiled
def _between(points: np.ndarray, start: int, end: int) -> Vector:
    x, y, z = points[end, 0], points[end, 1], points[end, 2]
    return x - points[start, 0], y - points[start, 1], z - points[start, 2], 0.0


@_compiled
def _add(gradient: np.ndarray, start: int, end: int, factor: float, along: Vector) -> None:
    """A gradient with respect to the vector between two images."""
    for axis, value in enumerate(along[:3]):
        gradient[end, axis] += factor * value
        gradient[start, axis] -= factor * value


@_compiled
def _cosine(a: Vector, b: Vector) -> tuple[float, Vector, Vector]:
    """With its gradients. It stays finite where a vector vanishes."""
    over_aa, over_bb = 1 / (dot(a, a) + 1e-6), 1 / (dot(b, b) + 1e-6)
    scale = np.sqrt(over_aa * over_bb)
    cosine = dot(a, b) * scale
    return cosine, plus(scaled(scale, b), -cosine * over_aa, a), plus(scaled(scale, a), -cosine * over_bb, b)


@_compiled
def _terms(problem: Problem, points: np.ndarray, gradient: np.ndarray) -> float:
    energy, atoms, kinds, rests, stiffnesses = (
        0.0,
        problem.atoms,
        problem.kind,
        problem.rest,
        problem.stiffness,
    )
    for term in range(len(kinds)):
        a, b, c, d = atoms[term, 0], atoms[term, 1], atoms[term, 2], atoms[term, 3]
        kind, rest, stiffness, first = kinds[term], rests[term], stiffnesses[term], _between(points, b, a)
        if kind == ANGLE:
            cosine, by_first, by_second = _cosine(first, _between(points, b, c))
            bend = np.arccos(cosine) - rest
            energy += stiffness * bend**2
            slope = -2 * stiffness * bend / np.sqrt(1 - cosine**2)
            _add(gradient, b, a, slope, by_first)
            _add(gradient, b, c, slope, by_second)
        elif kind == PLANAR or kind == STAGGERED:  # noqa: SIM109
            axis, last = _between(points, b, c), _between(points, c, d)
            cosine, by_near, by_far = _cosine(cross(axis, first), cross(axis, last))
            if kind == PLANAR:
                energy += stiffness * (1 - cosine**2)
                slope = -2 * stiffness * cosine
            else:
                energy += stiffness * (1 + 4 * cosine**3 - 3 * cosine)
                slope = stiffness * (12 * cosine**2 - 3)
            _add(gradient, b, a, slope, cross(by_near, axis))
            _add(gradient, c, d, slope, cross(by_far, axis))
            _add(gradient, b, c, slope, plus(cross(first, by_near), 1.0, cross(last, by_far)))
        elif kind != CONTACT or dot(first, first) < rest**2:
            length = np.sqrt(dot(first, first) + 1e-12)
            energy += stiffness * (length - rest) ** 2
            _add(gradient, b, a, 2 * stiffness * (1 - rest / length), first)
    return energy


@_compiled
def evaluate(problem: Problem, variables: np.ndarray) -> tuple[float, np.ndarray]:
    """The energy and its gradient."""
    source, offset, count = problem.source, problem.offset, len(variables) // 3 - 3
    deformation, energy = np.eye(3), 0.0
    for i in range(3):
        for j in range(3):
            strain = problem.strain_unit[i, j] * variables[3 * (count + i) + j]
            deformation[i, j] += strain
            energy -= problem.tension[i, j] * strain
    points, by_image = np.zeros((len(source), 3)), np.zeros((len(source), 3))
    for image in range(len(source)):
        for i in range(3):
            for j in range(3):
                points[image, j] += (variables[3 * source[image] + i] + offset[image, i]) * deformation[i, j]
    energy += _terms(problem, points, by_image)
    gradient = np.zeros(len(variables))
    for i in range(3):
        for j in range(3):
            stress = -problem.tension[i, j]
            for image in range(len(source)):
                gradient[3 * source[image] + i] += deformation[i, j] * by_image[image, j]
                stress += (variables[3 * source[image] + i] + offset[image, i]) * by_image[image, j]
            gradient[3 * (count + i) + j] = stress * problem.strain_unit[i, j]
    return energy, gradient


@_compiled
def _inner(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_compiled
def _move(a: np.ndarray, factor: float, b: np.ndarray) -> None:
    for i in range(len(a)):
        a[i] += factor * b[i]


@_compiled
def _largest(a: np.ndarray) -> float:
    largest = 1e-12
    for value in a:
        largest = max(largest, abs(value))
    return largest


@_compiled
def minimise(
    problem: Problem, variables: np.ndarray, steps: int, force: float, reach: float
) -> tuple[float, int]:
    """Moves the variables until no gradient exceeds `force`, or one has gone `reach`.

    Returns the energy and the steps taken.
    """
    moves, changes = np.zeros((_HISTORY, len(variables))), np.zeros((_HISTORY, len(variables)))
    curvatures, weights, travelled = np.zeros(_HISTORY), np.zeros(_HISTORY), np.zeros(len(variables))
    energy, gradient = evaluate(problem, variables)
    scale, stored = 0.002, 0
    for step in range(steps):
        if _largest(gradient) < force or _largest(travelled) > reach:
            return energy, step
        uphill = gradient.copy()
        for past in range(stored - 1, max(stored - _HISTORY, 0) - 1, -1):
            i = past % _HISTORY
            weights[i] = _inner(moves[i], uphill) / curvatures[i]
            _move(uphill, -weights[i], changes[i])
        _move(uphill, scale - 1, uphill)
        for past in range(max(stored - _HISTORY, 0), stored):
            i = past % _HISTORY
            _move(uphill, weights[i] - _inner(changes[i], uphill) / curvatures[i], moves[i])
        length = min(1.0, _LONGEST_STEP / _largest(uphill))
        _move(variables, -length, uphill)
        lower, onward = evaluate(problem, variables)
        while lower > energy and length > 1e-6:
            _move(variables, 0.7 * length, uphill)
            length *= 0.3
            lower, onward = evaluate(problem, variables)
        _move(travelled, length, uphill)
        curvature = length * (_inner(uphill, gradient) - _inner(uphill, onward))
        if curvature > 1e-12:
            i = stored % _HISTORY
            for j in range(len(variables)):
                moves[i, j], changes[i, j] = -length * uphill[j], onward[j] - gradient[j]
            curvatures[i], scale, stored = curvature, curvature / _inner(changes[i], changes[i]), stored + 1
        energy, gradient = lower, onward
    return energy, steps
