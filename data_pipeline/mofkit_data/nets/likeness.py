"""What makes combinations of blocks alike: the series that they belong to, and a few measures."""

import zlib
from functools import lru_cache
from typing import NamedTuple

from mofkit_data.chem.binding_sites import binding_sites
from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.block_shape import block_shape
from mofkit_data.chem.connectivity import node_kind
from mofkit_data.chem.linker_shapes import linker_shape

# How closely the members of a series agree: in their nodes, their main linker and their other linkers.
# Nodes agree in 0 nothing, 1 the form, 2 the metal's family and 3 the metal. Linkers agree in 0 nothing,
# 1 the shape, 2 the binding groups, 3 the bends, 4 the lengths and 5 everything.
# A stored ranker relies on all of this.
SERIES = (
    *((0, 0, 0), (1, 0, 0), (0, 1, 1), (1, 1, 0), (1, 1, 1), (1, 2, 2), (2, 2, 2), (3, 2, 2)),
    *((1, 3, 3), (2, 3, 3), (3, 3, 3), (0, 4, 4), (1, 4, 4), (2, 4, 4), (3, 4, 4)),
    *((0, 5, 0), (2, 5, 2), (2, 2, 5), (0, 5, 5), (1, 5, 5), (2, 5, 5)),
)
_FAMILIES = {
    "alkali": (3, 11, 19, 37, 55),
    "alkaline earth": (20, 38, 56, 82),
    "rare earth": (39, *range(57, 72)),
    "early": (13, 21, 22, 23, 24, 31, 49),
    "tetravalent": (40, 72, 90),
    "octahedral": (12, 25, 26, 27, 28),
    "d10": (30, 48, 80),
}
_FAMILY_OF = {metal: family for family, metals in _FAMILIES.items() for metal in metals}
_OF_NODES = ("metals", "metal radius", "metal number", "bridges", "caps")
_OF_LINKERS = (
    *("arms", "carboxylate", "azine", "azole", "oxygen", "shortest", "longest", "bends", "hinges", "size"),
    *("farthest straightest", "farthest most_bent", "crowded carboxylates"),
)


class _Block(NamedTuple):
    is_node: bool
    rank: tuple[int, ...]
    """The main block of each sort has the highest."""
    levels: tuple[int, ...]
    measures: tuple[float, ...]


@lru_cache(maxsize=2**14)
def _block(fragment: str) -> _Block:
    shape, metals = block_shape(fragment), sorted(set(metals_of(fragment)))
    value = shape.measures.get
    if kind := node_kind(fragment):
        steps = [(kind, shape.kind), sorted({str(_FAMILY_OF.get(one, one)) for one in metals}), metals]
        rank, measures = (int(value("metals", 0)), *metals), [value(name, 0) for name in _OF_NODES]
    else:
        sites, figure = binding_sites(fragment), linker_shape(fragment)
        steps = [
            (len(sites), figure.shapes[:1]),
            (sorted(site.kind for site in sites), figure.shapes, figure.rigid),
            (shape.kind, [value(name) for name in ("bends", "hinges", "farthest most_bent")]),
            [value(name) for name in ("shortest", "longest")],
            fragment,
        ]
        rank = sum(site.kind == "carboxylate" for site in sites), len(sites), int(value("size", 0))
        measures = [*(value(name, 0) for name in _OF_LINKERS), shape.symmetry]
    levels = [0]
    for step in steps:
        levels.append(zlib.crc32(str(step).encode(), levels[-1]))
    return _Block(bool(kind), (*rank, levels[-1]), tuple(levels), tuple(measures))


_NO_LINKER = _Block(False, (), (0,) * 6, (0,) * (len(_OF_LINKERS) + 1))
_NO_NODE = _Block(True, (), (0,) * 4, (0,) * len(_OF_NODES))


def likeness(fragments: list[str]) -> tuple[list[int], list[float]]:
    """Of `building_blocks`: a code for each of `SERIES`, and the measures of the main blocks."""
    blocks = sorted(map(_block, fragments), reverse=True)
    nodes = [block for block in blocks if block.is_node] or [_NO_NODE]
    main, *others = blocks[sum(block.is_node for block in blocks) :] or [_NO_LINKER]
    of_nodes = [sum(set(codes)) for codes in zip(*(node.levels for node in nodes), strict=True)]
    # A second linker of the same sort, as in a solid solution, makes no other series.
    of_others = [
        sum({other.levels[level] for other in others} - {own}) for level, own in enumerate(main.levels)
    ]
    codes = [
        (3 * of_nodes[node] + 5 * main.levels[first] + 7 * of_others[rest]) % 2**32
        for node, first, rest in SERIES
    ]
    last = others[-1] if others else _NO_LINKER
    return codes, [len(nodes), len(others), *nodes[0].measures, *main.measures, *last.measures]
