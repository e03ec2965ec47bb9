"""A linker in three dimensions, stretched out so that its sites point away from each other."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDistGeom

from mofkit_data.build.model import Model, relaxed
from mofkit_data.build.organic import FLAT, LINEAR, TETRAHEDRAL, Skeleton
from mofkit_data.build.shapes import AZOLATE, DONOR, Shape
from mofkit_data.build.sites import Site, anionic_charge
from mofkit_data.build.terms import unit
from mofkit_data.chem.fragment import molecule
from mofkit_data.errors import InputError

_OFF_AXIS = 0.4  # Å
_PROPELLER = np.radians(30)
_STEPS = 80


@dataclass(frozen=True, eq=False)
class Linker:
    fragment: str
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
    def length(self) -> float:
        return float(np.linalg.norm(self.shape.points[0] - self.shape.points[1]))


class _Rotor(NamedTuple):
    """A bond between two sites that is in no ring."""

    near: int
    far: int
    moving: np.ndarray
    """(atoms,) bool: those on the far side."""


@lru_cache(maxsize=2**10)
def conformers(fragment: str, sites: tuple[Site, ...], seed: int = 0) -> list[Linker]:
    """With its conjugated bonds near flat; and, where that spreads its sites, with some turned by 90°."""
    mol, metals = _embedded(fragment, sites, seed)
    skeleton = Skeleton(mol, {metal for own in metals for metal in own})
    numbers, terms = np.array(skeleton.numbers), skeleton.terms()
    backbone = _Backbone(mol, skeleton, sites, metals)
    noise = np.random.default_rng(seed).normal(0, 0.02, (len(numbers), 3))
    found = []
    for positions in backbone.spread(mol.GetConformer().GetPositions()):
        box = np.diag(np.ptp(positions, axis=0) + 15)
        atoms = np.arange(len(numbers))
        alone = Model(box, positions + noise, numbers, terms, atoms, np.zeros((len(atoms), 3), int))
        positions = relaxed(alone, _STEPS).positions
        shape = backbone.shape(positions)
        centre = shape.points.mean(0)
        shape = replace(shape, points=shape.points - centre)
        found.append(
            Linker(
                fragment, numbers, positions - centre, terms, sites, metals, shape, anionic_charge(fragment)
            )
        )
    return found


def _embedded(fragment: str, sites: tuple[Site, ...], seed: int) -> tuple[Chem.Mol, list[list[int]]]:
    """Hydrogens, and as hydrogens the metals, are added afterwards, which is several times faster."""
    mol = Chem.Mol(molecule(fragment))
    settings = rdDistGeom.KDG()
    settings.randomSeed, settings.maxIterations = seed + 1, 4
    settings.enforceChirality, settings.ignoreSmoothingFailures = False, True
    with rdBase.BlockLogs():
        if rdDistGeom.EmbedMolecule(mol, settings) < 0:  # Strained rings cannot be as flat as it expects.
            settings.useBasicKnowledge, settings.useRandomCoords = False, True
            if rdDistGeom.EmbedMolecule(mol, settings) < 0:
                raise InputError(f"RDKit finds no shape for the linker {fragment[:80]}")
        donors = [site.atoms if site.kind in (DONOR, AZOLATE) else () for site in sites]
        for atom in (mol.GetAtomWithIdx(donor) for own in donors for donor in own):
            atom.SetNumExplicitHs(atom.GetTotalNumHs() + 1)
            atom.SetNoImplicit(True)
        mol.UpdatePropertyCache(strict=False)
        mol = Chem.AddHs(mol, addCoords=True)
        Chem.GetSymmSSSR(mol)
    return mol, [
        [max(one.GetIdx() for one in mol.GetAtomWithIdx(donor).GetNeighbors()) for donor in own]
        for own in donors
    ]


class _Backbone:
    """The paths between a linker's sites, whose torsions set its shape."""

    def __init__(
        self, mol: Chem.Mol, skeleton: Skeleton, sites: tuple[Site, ...], metals: list[list[int]]
    ) -> None:
        self.skeleton, self.sites, self.metals = skeleton, sites, metals
        self.steps = steps = Chem.GetDistanceMatrix(mol, force=True)
        ends = [(own or site.atoms)[0] for site, own in zip(sites, metals, strict=True)]
        self.on_path = (steps[ends[0]] + steps[ends] == steps[ends[0], ends][:, None]).any(axis=0)
        self.rotors = [
            _Rotor(near, far, steps[far] < steps[near])
            for near, far in skeleton.orders
            if self.on_path[near] and self.on_path[far] and not skeleton.ring_size(near, far)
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
        across = np.array([positions[site.atoms[0]] - positions[site.atoms[:2][-1]] for site in self.sites])
        directions = unit(self.to_direction @ positions)
        return Shape(
            False, kinds, self.to_point @ positions, directions, unit(across), np.ones(len(kinds), bool)
        )

    def spread(self, positions: np.ndarray) -> list[np.ndarray]:
        for rotor in self.rotors:
            positions = _turned(positions, rotor, np.pi - self._torsion(positions, rotor))
        found = [self._widest(positions, (180,))]
        if len(self.sites) > 3:
            twisted = self._widest(found[0], (90, 180, 270))
            found += [twisted] * bool(self._width(twisted) > self._width(found[0]) + 0.02)
        crowded = [rotor for rotor in self.rotors if self._is_biaryl(rotor)]
        for index, positions in enumerate(found):
            for rotor in crowded:
                positions = _turned(positions, rotor, _PROPELLER)
            found[index] = positions
        return found

    def _is_biaryl(self, rotor: _Rotor) -> bool:
        skeleton = self.skeleton
        return skeleton.orders[rotor[:2]] == 1 and all(
            skeleton.geometry[atom] == FLAT
            and skeleton.oxo_count(atom) < 2
            and sum(skeleton.numbers[other] > 1 for other in skeleton.around[atom]) == 3
            for atom in rotor[:2]
        )

    def _torsion(self, positions: np.ndarray, rotor: _Rotor) -> float:
        """Between the nearest atoms off its axis, beyond any triple bonds, and on the path if possible."""
        axis = unit(positions[rotor.far] - positions[rotor.near])
        radial = positions - positions[rotor.near]
        radial -= np.outer(radial @ axis, axis)
        geometry = np.array(self.skeleton.geometry)
        aside = (np.linalg.norm(radial, axis=1) > _OFF_AXIS) & (geometry != LINEAR)
        order = self.steps[rotor.near] + 0.5 * ~self.on_path + 1e3 * ~aside
        one, other = (radial[(order + 1e6 * side).argmin()] for side in (rotor.moving, ~rotor.moving))
        return float(np.arctan2(np.linalg.det([axis, one, other]), one @ other))

    def _widest(self, positions: np.ndarray, flat_turns: tuple[int, ...]) -> np.ndarray:
        width, geometry = self._width(positions), self.skeleton.geometry
        for rotor in 2 * [rotor for rotor in self.rotors if self.skeleton.orders[rotor[:2]] == 1]:
            saturated = TETRAHEDRAL in (geometry[rotor.near], geometry[rotor.far])
            for turn in (120, 240) if saturated else flat_turns:
                trial = _turned(positions, rotor, np.radians(turn))
                if (wider := self._width(trial)) > width + 0.01:
                    positions, width = trial, wider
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
