"""The shapes that a linker's arms can make in space, from its bonds alone."""

from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from rdkit import Chem

from mofkit_data.chem.binding_sites import binding_sites
from mofkit_data.chem.fragment import molecule
from mofkit_data.chem.linker_paths import span_of, turns_of

_HINGE = Chem.MolFromSmarts("[D2;X4,#8,#16;!R]")
_LEAST_BEND = 15
# Two arms make a narrow pair if they are closer than this share of the linker's length.
_NARROW = 0.7
_SIDE_BONDS = 3
_OF_MANY_ARMS = {6: ("trigonal prism", "octahedron", "hexagon"), 8: ("cube", "square prism")}


class LinkerShape(NamedTuple):
    shapes: tuple[str, ...]
    """The usual one first."""
    rigid: bool
    """Whether no methylene or ether lets its arms swing."""


@lru_cache(maxsize=2**14)
def linker_shape(fragment: str) -> LinkerShape:
    mol, arms = molecule(fragment), [site.atom for site in binding_sites(fragment)]
    if len(arms) not in (2, 3, 4, *_OF_MANY_ARMS):
        return LinkerShape((), False)
    paths = [Chem.GetShortestPath(mol, *pair) for pair in combinations(arms, 2)]
    hinges = {atom for (atom,) in mol.GetSubstructMatches(_HINGE)}
    rigid = all(hinges.isdisjoint(path[1:-1]) for path in paths)
    steps = [len(path) - 1 for path in paths]
    if len(arms) == 2:
        return LinkerShape(_of_two(mol, paths[0]), rigid)
    if len(arms) == 3:
        return LinkerShape(("triangle",) if min(steps) > _NARROW * max(steps) else ("triangle", "T"), rigid)
    return LinkerShape(_of_four(mol, paths) if len(arms) == 4 else _OF_MANY_ARMS[len(arms)], rigid)


def is_strut(fragment: str, acids: list[int]) -> bool:
    """Whether two of the acids lie on a straight line, with the others as side groups close beside it."""
    mol = molecule(fragment)
    paths = {pair: Chem.GetShortestPath(mol, *pair) for pair in combinations(sorted(acids), 2)}

    def steps(*pair: int) -> int:
        return len(paths[min(pair), max(pair)]) - 1

    return any(
        all(
            steps(one, at) + steps(other, at) - steps(one, other) <= 2 * _SIDE_BONDS
            for at in {*acids} - {one, other}
        )
        and _of_two(mol, path) == ("line",)
        for (one, other), path in paths.items()
    )


def _of_two(mol: Chem.Mol, path: tuple[int, ...]) -> tuple[str, ...]:
    span = span_of(len(path) - 1, turns_of(mol, path))
    return ("line",) * (span.straightest < _LEAST_BEND) + ("bent",) * (span.most_bent >= _LEAST_BEND)


def _of_four(mol: Chem.Mol, paths: list[tuple[int, ...]]) -> tuple[str, ...]:
    """Add up the bonds within the pairs, for each of the three ways to pair four arms.

    All sums are equal if the arms meet in one centre, as in methane or adamantane. Otherwise the least
    shows the two ends of the linker, which can twist if an open chain lies between them.
    """
    pairings = sorted(
        ([paths[pair], paths[-1 - pair]] for pair in range(3)), key=lambda two: sum(map(len, two))
    )
    short, middle, long = (sum(len(path) - 1 for path in two) for two in pairings)
    if short == long and any(mol.GetAtomWithIdx(atom).GetTotalDegree() == 4 for atom in paths[0][1:-1]):
        return ("tetrahedron",)
    across = set.intersection(*({*map(frozenset, pairwise(path))} for two in pairings[1:] for path in two))
    if any(not mol.GetBondBetweenAtoms(*ends).IsInRing() for ends in across):
        narrow = short < _NARROW * long
        return ("rectangle", "elongated tetrahedron", "tetrahedron") if narrow else ("square", "tetrahedron")
    return ("square",) if short == middle else ("rectangle",)
