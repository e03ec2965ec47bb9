"""Whether building blocks can take the vertices and edges of a net, as single-node nets are named."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from mofkit_data.chem.connectivity import Connectivity, connectivities
from mofkit_data.chem.vertex_figures import SHAPES, figure
from mofkit_data.nets.table import net_numbers, net_table

Blocks = frozenset[Connectivity]
"""All that the fit depends on. Many combinations share one."""

# Degrees. The widest angle of four links is 180 in a plane, and 109 in a tetrahedron.
_MOST_BEND = 45
_EDGE = 1 << 2


def blocks_of(fragments: Sequence[str]) -> Blocks:
    return frozenset(connectivities(fragments))


def fits(fragments: Sequence[str], net: str) -> bool:
    """A net that the RCSR does not list cannot be judged, and so fits."""
    number = net_numbers().get(net)
    return number is None or bool(fitting(blocks_of(fragments))[number])


def fitting_nets(fragments: Sequence[str]) -> list[str]:
    return net_table().names[fitting(blocks_of(fragments))].tolist()


def misfit(fragments: Sequence[str], net: str) -> str | None:
    """Why the net does not fit."""
    if fits(fragments, net):
        return None
    table, number = net_table(), net_numbers()[net]
    degrees = [count for count in range(64) if int(table.coordinations[number]) >> count & 1]
    takes = [_takes(block) for block in sorted(blocks_of(fragments), reverse=True) if max(block.links) > 1]
    vertices = f"its vertices have {_listed(degrees, 'and')} links"
    return f"{net} does not fit: {vertices}, and {' and '.join(dict.fromkeys(takes))}"


def _takes(block: Connectivity) -> str:
    links = _listed([count for count in block.links if count > 1], "or")
    shape = f" in a {block.shapes[0]}" if _has_four_rigid_links(block) and block.shapes else ""
    return f"a {'node' if block.is_node else 'linker'} takes {links}{shape}"


def _listed(counts: list[int], conjunction: str) -> str:
    counts = sorted(counts)
    if len(counts) > 2 and counts[-1] - counts[0] == len(counts) - 1:
        return f"{counts[0]} to {counts[-1]}"
    return f" {conjunction} ".join(filter(None, [", ".join(map(str, counts[:-1])), str(counts[-1])]))


@lru_cache(maxsize=2**12)
def fitting(blocks: Blocks) -> np.ndarray:
    """A mask of the table's nets."""
    nodes, linkers = (_set(one for one in blocks if one.is_node == sort) for sort in (True, False))
    needed = frozenset((one.is_node, _set([one])) for one in blocks if min(one.links) > 1)
    return _by_links(nodes, linkers, needed) & _by_shapes(blocks)


@lru_cache(maxsize=2**11)
def _by_links(nodes: int, linkers: int, needed: frozenset[tuple[bool, int]]) -> np.ndarray:
    """Every vertex needs a block with its number of links, and every block that must bind needs a place.

    Nodes bind only linkers, so an edge between two vertices of one sort needs a block of the other on it.
    """
    table = net_table()

    def has_places(for_nodes: np.ndarray, for_linkers: np.ndarray) -> np.ndarray:
        places = [(for_nodes if is_node else for_linkers) & links for is_node, links in needed]
        return np.all([for_nodes & nodes, *places], axis=0)

    found = np.zeros(len(table.names), bool)
    for first, second in (table.sides.T, table.sides.T[::-1]):
        found |= (first & ~nodes == 0) & (second & ~linkers == 0) & has_places(first, second)
    if (nodes | linkers) & _EDGE:
        degrees = table.coordinations
        joined = ~_has_edge(0 if linkers & _EDGE else ~linkers) & ~_has_edge(0 if nodes & _EDGE else ~nodes)
        # A node with two links may lie on any edge, and a linker beside it.
        edges = _EDGE * _has_edge(-1 if nodes & _EDGE else nodes)
        found |= (degrees & ~(nodes | linkers) == 0) & joined & has_places(degrees | _EDGE, degrees | edges)
    return found


@lru_cache(maxsize=2**9)
def _has_edge(among: int) -> np.ndarray:
    """Whether a net joins two vertices whose coordination numbers are both in a set."""
    table = net_table()
    return table.any_vertex(((1 << table.degrees) & among != 0) & (table.neighbours & among != 0))


def _by_shapes(blocks: Blocks) -> np.ndarray:
    """Four links lie in a plane or make a tetrahedron. Other figures give way to a bend or a twist.

    A rigid linker sets the figure of its own vertex. A node does so only if no linker bends.
    """
    table = net_table()
    found = np.ones(len(table.names), bool)
    stiff = all(one.rigid and "bent" not in one.shapes for one in blocks if max(one.links) > 1)
    for one in filter(_has_four_rigid_links, blocks):
        if stiff or not one.is_node:
            found &= table.any_vertex(_suited(one.shapes))
    if stiff:
        shapes = tuple(sorted({shape for one in blocks for shape in one.shapes}))
        found &= ~table.any_vertex((table.degrees == 4) & ~_suited(shapes))
    return found


@lru_cache(maxsize=2**8)
def _suited(shapes: tuple[str, ...]) -> np.ndarray:
    """A mask of the table's vertices: those with four links that are about as flat as one of the shapes."""
    table = net_table()
    widest = np.array([figure(shape)[-1] for shape in shapes if len(SHAPES.get(shape, ())) == 4])
    return (table.degrees == 4) & (np.abs(table.figures[:, -1:] - widest) <= _MOST_BEND).any(1)


def _has_four_rigid_links(block: Connectivity) -> bool:
    return block.rigid and block.links == (4,)


def _set(blocks: Iterable[Connectivity]) -> int:
    return sum(1 << count for count in {count for block in blocks for count in block.links})
