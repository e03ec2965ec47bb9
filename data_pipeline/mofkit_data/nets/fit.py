"""Whether building blocks can take the vertices and edges of a net, as single-node nets are named."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from mofkit_data.chem.connectivity import Connectivity, connectivities
from mofkit_data.chem.vertex_figures import SHAPES, figure, mismatch
from mofkit_data.nets.table import net_numbers, net_table

Blocks = frozenset[Connectivity]
"""All that the fit depends on. Many combinations share one."""

# Degrees. A square and a tetrahedron differ by 44.
_MOST_MISMATCH = 35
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
    table = net_table()
    degrees = int(table.any_vertex(1 << table.degrees)[net_numbers()[net]])
    vertices = _listed([degree for degree in range(degrees.bit_length()) if degrees >> degree & 1], "and")
    takes = (
        f"{'a node' if block.is_node else 'a linker'} takes {_listed(links, 'or')}"
        + (f" ({' or '.join(block.shapes)})" if _keeps_shape(block) else "")
        for block in sorted(blocks_of(fragments), reverse=True)
        if (links := sorted(count for count in block.links if count > 1))
    )
    return f"{net} does not fit: its vertices have {vertices} links, where {', '.join(dict.fromkeys(takes))}"


def _listed(counts: list[int], conjunction: str) -> str:
    if len(counts) > 2 and counts[-1] - counts[0] == len(counts) - 1:
        return f"{counts[0]} to {counts[-1]}"
    return f" {conjunction} ".join(filter(None, [", ".join(map(str, counts[:-1])), str(counts[-1])]))


@lru_cache(maxsize=2**12)
def fitting(blocks: Blocks) -> np.ndarray:
    """A mask of the table's nets.

    Every vertex needs a block with its number of links, and every block that must bind needs a place. Nodes
    bind only linkers, so an edge between two vertices of one sort needs a block of the other with two links.
    """
    table = net_table()
    nodes, linkers = (_set(one for one in blocks if one.is_node == sort) for sort in (True, False))
    own = 1 << table.degrees
    degrees = table.any_vertex(own)

    def has_edge(among: int) -> np.ndarray:
        return table.any_vertex((own & among != 0) & (table.neighbours & among != 0))

    def holds(of_nodes: np.ndarray, of_linkers: np.ndarray) -> np.ndarray:
        """`of_linkers` and `of_nodes` are the places that each net has for them."""
        places = [
            (of_nodes if one.is_node else of_linkers) & _set([one]) for one in blocks if min(one.links) > 1
        ]
        return np.all([of_nodes & nodes, *places] if not nodes & _EDGE else [degrees, *places], axis=0)

    found = np.zeros(len(degrees), bool)
    for first, second in (table.sides.T, table.sides.T[::-1]):
        found |= (first != 0) & (first & ~nodes == 0) & (second & ~linkers == 0) & holds(first, second)
    if (nodes | linkers) & _EDGE:
        joined = ~has_edge(0 if linkers & _EDGE else ~linkers) & ~has_edge(0 if nodes & _EDGE else ~nodes)
        # A node with two links may lie on any edge, and a linker then too.
        edges = _EDGE * has_edge(-1 if nodes & _EDGE else nodes)
        found |= (degrees & ~(nodes | linkers) == 0) & joined & holds(degrees | _EDGE, degrees | edges)
    for linker in filter(_keeps_shape, blocks):
        found &= table.any_vertex(mismatches(linker.shapes) < _MOST_MISMATCH)
    return found


def _keeps_shape(block: Connectivity) -> bool:
    """A flat linker with four arms is no tetrahedron. Other figures give way to a bend or a twist."""
    return block.rigid and not block.is_node and block.links == (4,)


def _set(blocks: Iterable[Connectivity]) -> int:
    return sum(1 << count for count in {count for block in blocks for count in block.links})


@lru_cache(maxsize=2**8)
def mismatches(shapes: tuple[str, ...]) -> np.ndarray:
    """From each of the table's vertices to the nearest shape with as many links, or else infinite."""
    table = net_table()
    least = np.full(len(table.degrees), np.inf, np.float32)
    for shape in SHAPES.keys() & shapes:
        own = table.degrees == len(SHAPES[shape])
        least[own] = np.minimum(least[own], mismatch(table.figures[own], figure(shape)))
    return least
