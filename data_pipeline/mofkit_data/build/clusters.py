"""The shapes of metal nodes: their core atoms, and the places where linkers bind."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mofkit_data.build.shapes import AZOLATE, CARBOXYLATE, DONOR, ROD, SALICYLATE, Shape
from mofkit_data.build.terms import unit

_BITE = {CARBOXYLATE: 2.22, AZOLATE: 1.35}  # Å between the two donors.
_TO_CARBON = 0.59  # Å from between a carboxylate's oxygens.
_AXIAL = 1.06  # A neutral donor on a crowded metal is this much farther than an oxygen.

_X, _Y, _Z = _AXES = np.eye(3)
_OCTAHEDRON = np.concatenate([_AXES, -_AXES])
_CUBE = np.array(list(product((1.0, -1.0), repeat=3)))
_TETRAHEDRON = unit(_CUBE[_CUBE.prod(axis=1) > 0])
_SQUARE = np.array([_X, _Y, -_X, -_Y])
_TRIANGLE = np.array([[np.cos(turn), np.sin(turn), 0] for turn in np.radians([0, 120, 240])])
_POLES = np.array([_Z, -_Z])
_POLYHEDRA = (_POLES, _TRIANGLE, _TETRAHEDRON, _SQUARE, np.concatenate([_TRIANGLE, _POLES]), _OCTAHEDRON)


# Co-MOF-74 (COKMIA in CoRE MOF 2019), in Å: a metal, and the site that chelates it.
_MOF_74 = np.array(
    [[1.11, 0, 0], [0.01, -0.85, 1.64], [-0.21, -2.43, 3.2], [0.04, -2.05, 2.02], [0.87, -1.69, -0.88]]
)
_MOF_74_PERIOD, _MOF_74_BOND = 6.85, 2.03


class Port(NamedTuple):
    kind: int
    atoms: np.ndarray
    """Where the atoms of a linker's site go."""
    required: bool = True


@dataclass(frozen=True, eq=False)
class Cluster:
    metals: np.ndarray
    bridges: np.ndarray
    """The positions of its oxides, hydroxides or halides."""
    ports: list[Port]
    period: float = 0.0
    """Of a rod, along z."""

    @cached_property
    def shape(self) -> Shape:
        """A rod has two more links, to its own next repeats."""
        metals = np.concatenate([self.metals, self.metals + self.period * _Z, self.metals - self.period * _Z])
        rows = []
        for kind, atoms, required in self.ports:
            donors = atoms[:2]
            point = donors.mean(0)
            holders = metals[np.linalg.norm(donors[:, None] - metals, axis=2).argmin(axis=1)]
            direction = atoms[2] - point if len(atoms) > 2 else point - holders.mean(0)
            rows.append((kind, point, unit(direction), unit(donors[0] - donors[-1]), required))
        rows += [(ROD, pole * self.period / 3, pole, np.zeros(3), True) for pole in _POLES if self.period]
        return Shape(True, *map(np.array, zip(*rows, strict=True)))


def usual_clusters(length: float, bridge: float) -> Iterator[Cluster]:
    """`length` is the metal's bond to a linker, and `bridge` that to the atoms within the core."""
    nothing, centre = np.zeros((0, 3)), np.zeros((1, 3))

    def donors(metals: ArrayLike, directions: np.ndarray, required: bool = False) -> list[Port]:
        places = metals + directions * length * (_AXIAL if len(directions) > 4 or not required else 1.02)
        return [Port(DONOR, place[None], required) for place in places]

    yield _helix(max(length / _MOF_74_BOND, 1))
    for polyhedron in _POLYHEDRA:
        yield Cluster(centre, nothing, donors(centre, polyhedron, True))
    for kind in (CARBOXYLATE, AZOLATE):

        def across(
            one: np.ndarray, other: np.ndarray, out: np.ndarray, required: bool = True, kind: int = kind
        ) -> Port:
            return _bridging(kind, one, other, unit(out), length)._replace(required=required)

        def on_edges(metals: np.ndarray, required: bool = True) -> list[Port]:
            return [across(one, other, one + other, required) for one, other in _edges(metals)]

        def above_and_below(metals: np.ndarray, slope: float) -> list[Port]:
            return [across(a, b, unit(a + b) + slope * pole) for a, b in _edges(metals) for pole in _POLES]

        metals = _TETRAHEDRON * 0.99 * bridge  # MOF-5.
        yield Cluster(metals, centre, on_edges(metals))
        metals = _TRIANGLE * 0.96 * bridge  # MIL-100.
        yield Cluster(metals, centre, above_and_below(metals, 1.25) + donors(metals, _TRIANGLE))
        metals = _SQUARE * 1.02 * bridge  # Mn4Cl and Co4O.
        yield Cluster(metals, centre, above_and_below(metals, 1.0) + donors(metals, _SQUARE))
        metals = _OCTAHEDRON * 1.13 * bridge  # UiO-66.
        yield Cluster(metals, _CUBE * 0.585 * bridge, on_edges(metals, required=False))
        for blades, height in ((_SQUARE, 0.68), (_TRIANGLE, 0.85)) if kind == CARBOXYLATE else ():
            metals = _POLES * height * length  # Paddlewheels.
            yield Cluster(
                metals,
                nothing,
                [across(metals[0], metals[1], out) for out in blades] + donors(metals, _POLES),
            )
        if kind == CARBOXYLATE:  # A paddlewheel that links only along its axis.
            metals = _POLES * 0.68 * length
            axial = [port._replace(required=True) for port in donors(metals, _POLES)]
            yield Cluster(
                metals, nothing, [across(metals[0], metals[1], out, False) for out in _SQUARE] + axial
            )
        else:
            metals = _TRIANGLE * 0.97 * length  # The triangles of Cu(I), Ag and Au.
            yield Cluster(metals, nothing, on_edges(metals))
            metals = _CUBE * 0.7 * bridge  # Ni8.
            yield Cluster(metals, _OCTAHEDRON * 0.9 * bridge, on_edges(metals))
        step = 1.76 * bridge  # The rod of MIL-53, whose bridges alternate from side to side.
        metals = np.outer([-1, 0, 1], step * _Z)
        bridges = (metals[:-1] + metals[1:]) / 2 + np.outer([1, -1], 0.47 * bridge * _Y)
        ports = [
            across(metals[place], metals[place + 1], side * _X + (2 * place - 1) * 0.85 * _Y)
            for place in (0, 1)
            for side in (1, -1)
        ]
        yield Cluster(metals[:2], bridges, ports, 2 * step)


def _helix(scale: float) -> Cluster:
    """The rod of MOF-74: one metal and one site, turned and raised three times."""
    turns = [np.array([[x, y, 0], [-y, x, 0], _Z]) for x, y, _ in _TRIANGLE]
    copies = [
        scale * (_MOF_74 @ turn + (step - 1) * _MOF_74_PERIOD / 3 * _Z) for step, turn in enumerate(turns)
    ]
    ports = [Port(SALICYLATE, atoms[1:]) for atoms in copies]
    return Cluster(np.array([atoms[0] for atoms in copies]), np.zeros((0, 3)), ports, scale * _MOF_74_PERIOD)


def _edges(corners: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    pairs = list(combinations(corners, 2))
    spans = np.array([np.linalg.norm(one - other) for one, other in pairs])
    return [pair for pair, span in zip(pairs, spans, strict=True) if span < 1.01 * spans.min()]


def _bridging(kind: int, one: np.ndarray, other: np.ndarray, out: np.ndarray, length: float) -> Port:
    half = unit(one - other) * _BITE[kind] / 2
    middle = (one + other) / 2 + out * np.sqrt(length**2 - (((one - other) / 2 - half) ** 2).sum())
    return Port(
        kind, np.array([middle + half, middle - half, middle + _TO_CARBON * out][: 2 + (kind == CARBOXYLATE)])
    )
