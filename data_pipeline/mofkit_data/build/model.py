"""Atoms in a cell with the terms that hold them, and their relaxation."""

from dataclasses import dataclass, replace
from functools import cached_property

import gemmi
import numpy as np

from mofkit_data.build.energy import Problem, minimise
from mofkit_data.build.terms import CONTACT, SPRING, combined, terms
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.neighbours import Pairs, neighbour_pairs
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import COVALENT_RADII, LAST_ELEMENT

_ELEMENTS = np.arange(LAST_ELEMENT + 1)
CONTACT_RADII = np.where(
    is_metal(_ELEMENTS), COVALENT_RADII + 0.2, [gemmi.Element(number).vdw_r for number in _ELEMENTS.tolist()]
)
"""Van der Waals radii in Å; a metal's keeps other atoms just out of bonding range."""
_TOUCHING, _REPULSION = 0.92, 8.0
_SKIN, _REACH = 1.4, 0.9  # Å: how far beyond contact pairs are listed, and how far atoms move on one list.
_SMALL_FORCE = 0.05

FREE, IN_PLANE, FIXED = np.ones((3, 3)), np.outer([1.0, 1, 0], [1, 1, 0]), np.zeros((3, 3))
"""The strains that a cell may take."""


@dataclass(frozen=True, eq=False)
class Model:
    cell: np.ndarray
    positions: np.ndarray
    numbers: np.ndarray
    terms: np.ndarray
    """Between images, each of which is the atom `source[image]` in the cell `shift[image]`."""
    source: np.ndarray
    shift: np.ndarray
    energy: float = np.nan
    """After it has been relaxed."""

    @property
    def structure(self) -> Structure:
        return Structure(self.cell, self.positions @ np.linalg.inv(self.cell), self.numbers)

    @property
    def images(self) -> np.ndarray:
        return self.positions[self.source] + self.shift @ self.cell

    def contacts(self, share: float, margin: float = 0.0) -> tuple[Pairs, np.ndarray]:
        """Pairs that no term joins, within this share of their radii and a margin; and each share in Å."""
        radii = share * CONTACT_RADII[self.numbers]
        pairs = neighbour_pairs(self.structure, 2 * radii.max() + margin, both_ways=False)
        pairs = pairs.where(pairs.distance < radii[pairs.centre] + radii[pairs.neighbour] + margin)
        keys = self._keys(pairs.centre, pairs.neighbour, pairs.shift)
        pairs = pairs.where(self._joined[np.searchsorted(self._joined[:-1], keys)] != keys)
        return pairs, radii[pairs.centre] + radii[pairs.neighbour]

    @cached_property
    def _joined(self) -> np.ndarray:
        one, other = self.terms["atoms"][:, 0], self.terms["atoms"][:, 3]
        return np.sort(self._keys(self.source[one], self.source[other], self.shift[other] - self.shift[one]))

    def _keys(self, one: np.ndarray, other: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """The same from either end of a pair."""
        step = shift @ np.array([1, 2**8, 2**16])
        step = np.where(one == other, np.abs(step), step * np.sign(other - one))
        return (np.minimum(one, other) * len(self.numbers) + np.maximum(one, other)) * 2**25 + step


def lone_molecule(positions: np.ndarray, numbers: np.ndarray, table: np.ndarray) -> Model:
    box, atoms = np.diag(np.ptp(positions, axis=0) + 15), np.arange(len(numbers))
    return Model(box, positions, numbers, table, atoms, np.zeros((len(atoms), 3), int))


def settled(
    model: Model, steps: int, strains: np.ndarray, tension: np.ndarray, reach: float = np.inf
) -> tuple[Model, float, int]:
    """After minimising its own terms alone; with their energy and the steps taken."""
    # So scaled, a strain is about as stiff as an atom's position.
    strain_unit = strains / np.linalg.norm(model.terms["rest"][model.terms["kind"] <= SPRING])
    columns = (np.ascontiguousarray(model.terms[name]) for name in ("atoms", "kind", "rest", "stiffness"))
    problem = Problem(model.source, model.shift @ model.cell, *columns, strain_unit, tension)  # type: ignore[call-arg, arg-type]
    variables = np.concatenate([model.positions, np.zeros((3, 3))])
    energy, taken = minimise(problem, variables.ravel(), steps, _SMALL_FORCE, reach)
    strain = strain_unit * variables[-3:]
    deformation = np.eye(3) + strain
    moved = replace(model, cell=model.cell @ deformation, positions=variables[:-3] @ deformation)
    return moved, energy + (tension * strain).sum(), taken


def relaxed(model: Model, steps: int, strains: np.ndarray = FIXED, tension: np.ndarray = FIXED) -> Model:
    """With repulsion between atoms that touch."""
    while steps > 0:
        pairs, distance = model.contacts(_TOUCHING, _SKIN)
        atoms = np.arange(len(model.numbers))
        across = pairs.shift.any(axis=1)
        far_ends = np.where(across, len(atoms) + np.cumsum(across) - 1, pairs.neighbour)
        repulsion = terms(CONTACT, np.column_stack([pairs.centre, far_ends]), _REPULSION, distance)
        crowded = replace(
            model,
            terms=combined([model.terms, repulsion], [0, len(model.source)]),
            source=np.concatenate([model.source, atoms, pairs.neighbour[across]]),
            shift=np.concatenate([model.shift, np.zeros((len(atoms), 3), int), pairs.shift[across]]),
        )
        moved, energy, taken = settled(crowded, steps, strains, tension, _REACH)
        steps = steps - taken if np.abs(moved.positions - model.positions).max() > _REACH / 3 else 0
        model = replace(model, cell=moved.cell, positions=moved.positions, energy=energy)
    return model
