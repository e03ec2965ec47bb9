"""A linker in three dimensions, with its sites pointing away from each other."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mofkit_data.build.conformers import stretched
from mofkit_data.build.model import lone_molecule, relaxed
from mofkit_data.build.organic import FLAT, LINEAR, TETRAHEDRAL, Skeleton
from mofkit_data.build.shapes import AZOLATE, DONOR, SALICYLATE, Shape
from mofkit_data.build.sites import Site, anionic_charge
from mofkit_data.build.terms import unit

_PROPELLER = np.radians(30)
_STRAIGHT = np.cos(np.radians(160))
_STEPS = 30


@dataclass(frozen=True, eq=False)
class Linker:
    numbers: np.ndarray
    """0 for a stand-in for a node's metal."""
    positions: np.ndarray
    terms: np.ndarray
    sites: tuple[Site, ...]
    metals: list[list[int]]
    """The stand-ins on each site's donors. A carboxylate has none, as its node holds it in place."""
    shape: Shape
    charge: int

    @property
    def is_bent(self) -> bool:
        return len(self.sites) == 2 and self.shape.directions[0] @ self.shape.directions[1] > _STRAIGHT

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.shape.points[0] - self.shape.points[1]))


class _Rotor(NamedTuple):
    """A single bond between two sites that is in no ring."""

    near: int
    far: int
    moving: np.ndarray
    """(atoms,) bool: those on the far side."""


@lru_cache(maxsize=2**10)
def conformers(fragment: str, sites: tuple[Site, ...], seed: int = 0) -> list[Linker]:
    """With its conjugated bonds near flat; and, where that spreads its sites, with some turned by 90°."""
    donors = [site.atoms if site.kind in (DONOR, AZOLATE) else () for site in sites]
    skeleton = Skeleton(fragment, [donor for own in donors for donor in own])
    metals = [[skeleton.around[donor][-1] for donor in own] for own in donors]
    backbone, numbers = _Backbone(skeleton, sites, metals), np.array(skeleton.numbers)
    random, found = np.random.default_rng(seed), []
    for positions in backbone.spread(stretched(skeleton, backbone.on_path, random)):
        shaken = positions + random.normal(0, 0.005, positions.shape)
        positions = relaxed(lone_molecule(shaken, numbers, skeleton.terms), _STEPS).positions
        backbone.sites = sites = tuple(_chelating_first(site, positions) for site in sites)
        shape = backbone.shape(positions)
        centre = shape.points.mean(0)
        shape = replace(shape, points=shape.points - centre)
        found.append(
            Linker(
                numbers, positions - centre, skeleton.terms, sites, metals, shape, anionic_charge(fragment)
            )
        )
    return found


def _chelating_first(site: Site, positions: np.ndarray) -> Site:
    """Of a salicylate's two equal oxygens, the one beside the phenolate."""
    if site.kind != SALICYLATE:
        return site
    oxygens = sorted(
        site.atoms[:2], key=lambda atom: np.linalg.norm(positions[atom] - positions[site.atoms[3]])
    )
    return Site(SALICYLATE, (*oxygens, *site.atoms[2:]))


class _Backbone:
    """The paths between a linker's sites, whose torsions set its shape."""

    def __init__(self, skeleton: Skeleton, sites: tuple[Site, ...], metals: list[list[int]]) -> None:
        self.skeleton, self.sites, steps = skeleton, sites, skeleton.steps
        ends = [(own or site.atoms)[0] for site, own in zip(sites, metals, strict=True)]
        self.between = steps[np.ix_(ends, ends)]
        self.on_path = (steps[ends[0]] + steps[ends] == self.between[0][:, None]).any(axis=0)
        self.rotors = [
            _Rotor(near, far, steps[far] < steps[near])
            for (near, far), order in skeleton.orders.items()
            if order == 1 and self.on_path[near] and self.on_path[far] and not skeleton.ring_size(near, far)
            if len(skeleton.around[near]) > 1 < len(skeleton.around[far])
        ]
        # Each site's donors, and the step along its direction, as sums over the atoms.
        self.to_point, self.to_direction = np.zeros((2, len(sites), len(steps)))
        for row, (site, own) in enumerate(zip(sites, metals, strict=True)):
            donors = list(site.atoms[:2])
            self.to_point[row, donors] = 1 / len(donors)
            self.to_direction[row, own or donors] += 1 / len(donors)
            self.to_direction[row, donors if own else [site.atoms[2]]] -= 1 / len(own or [0])

    def shape(self, positions: np.ndarray) -> Shape:
        kinds = np.array([site.kind for site in self.sites])
        across = unit(
            np.array([positions[site.atoms[0]] - positions[site.atoms[:2][-1]] for site in self.sites])
        )
        points, directions = self.to_point @ positions, unit(self.to_direction @ positions)
        return Shape(False, kinds, points, directions, across, np.ones(len(kinds), bool), self.between)

    def spread(self, positions: np.ndarray) -> list[np.ndarray]:
        found = [self._widest(positions, (180,))]
        if len(self.sites) > 3:
            twisted = self._widest(found[0], (90, 180, 270))
            found += [twisted] * bool(self._width(twisted) > self._width(found[0]) + 0.02)
        # Arms turn like a propeller's blades. A bond between two branches stays as it is.
        for rotor in filter(self._is_crowded, self.rotors):
            if 1 < sum(rotor.moving[site.atoms[0]] for site in self.sites) < len(self.sites) - 1:
                continue
            found = [_turned(positions, rotor, _PROPELLER) for positions in found]
        return found

    def _is_crowded(self, rotor: _Rotor) -> bool:
        """As biphenyl's bond is, where flat rings would press their substituents together."""
        skeleton = self.skeleton
        return all(
            skeleton.geometry[atom] == FLAT
            and skeleton.ring_size(atom) != 5
            and sum(len(skeleton.around[other]) > 2 for other in skeleton.around[atom]) == 3
            for atom in rotor[:2]
        )

    def _widest(self, positions: np.ndarray, flat_turns: tuple[int, ...]) -> np.ndarray:
        width, geometry = self._width(positions), self.skeleton.geometry
        rotors = [rotor for rotor in self.rotors if not geometry[rotor.near] == geometry[rotor.far] == LINEAR]
        for _ in range(3):
            before = width
            for rotor in rotors:
                for turn in (
                    (120, 240) if TETRAHEDRAL in (geometry[rotor.near], geometry[rotor.far]) else flat_turns
                ):
                    trial = _turned(positions, rotor, np.radians(turn))
                    if (wider := self._width(trial)) > width + 0.003:
                        positions, width = trial, wider
            if width == before:
                break
        return positions

    def _width(self, positions: np.ndarray) -> float:
        ends = self.to_point @ positions + 3 * unit(self.to_direction @ positions)
        return float(np.log(((ends[:, None] - ends) ** 2).sum(2) + 1).sum() / len(ends) / 2)


def _turned(positions: np.ndarray, rotor: _Rotor, angle: float) -> np.ndarray:
    origin = positions[rotor.near]
    x, y, z = unit(positions[rotor.far] - origin).tolist()
    cross = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
    rotation = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
    return np.where(rotor.moving[:, None], (positions - origin) @ rotation + origin, positions)
