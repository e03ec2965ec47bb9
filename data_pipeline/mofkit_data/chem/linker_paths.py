"""The ways between a linker's binding sites: their turns and angles, from the bonds alone."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import NamedTuple

from rdkit import Chem


class Turn(NamedTuple):
    name: str
    degrees: float


class Span(NamedTuple):
    """The way from one binding site to another, as if drawn flat."""

    bonds: int
    straightest: float
    """The least angle by which it can leave a straight line, in degrees."""
    most_bent: float
    turns: int
    hinges: int


def span_of(bonds: int, turns: list[Turn]) -> Span:
    angles = {0}
    for turn in turns:
        angles = {min(abs(angle + side * round(turn.degrees)), 360) for angle in angles for side in (1, -1)}
    return Span(bonds, min(angles), max(angles), len(turns), sum(turn.name == "hinge" for turn in turns))


def span_measures(spans: list[Span]) -> dict[str, float]:
    if not spans:
        return {}
    columns = [*zip(*spans, strict=True)]
    summaries: dict[str, Iterable[float]] = {
        "farthest": max(spans),
        "lowest": map(min, columns),
        "highest": map(max, columns),
        "mean": (sum(column) / len(spans) for column in columns),
    }
    return {
        f"{how} {name}": float(value)
        for how, values in summaries.items()
        for name, value in zip(Span._fields, values, strict=True)
    }


def turns_of(mol: Chem.Mol, path: tuple[int, ...]) -> list[Turn]:
    """What makes a path leave a straight line. Alkynes and rings crossed through their middle do not."""
    rings = mol.GetRingInfo()
    sizes = [rings.MinBondRingSize(mol.GetBondBetweenAtoms(*ends).GetIdx()) for ends in pairwise(path)]
    crossed = [list(run) for in_ring, run in groupby(sizes, bool) if in_ring]
    turns = [_ring_turn(len(run), min(run)) for run in crossed if 2 * len(run) != min(run)]
    for index, around in zip(path[1:-1], pairwise(sizes), strict=True):
        if any(around):
            continue
        atom = mol.GetAtomWithIdx(index)
        if (atom.GetAtomicNum(), atom.GetTotalDegree()) != (6, 2):
            is_flat = atom.GetAtomicNum() in (6, 7) and atom.GetTotalDegree() < 4
            turns.append(Turn("flat", 60) if is_flat else Turn("hinge", 70))
    return turns


def _ring_turn(bonds: int, ring: int) -> Turn:
    # A way that is longer than half a ring crosses fused ones, and zigzags along their edge.
    degrees = 180 - 360 * bonds / ring if 2 * bonds < ring else 0 if bonds % 2 else 60
    return Turn(f"{bonds} of {ring}", degrees)
