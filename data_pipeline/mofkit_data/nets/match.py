"""How well each net suits some blocks, from what is known of the net alone."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from mofkit_data.chem.vertex_figures import SHAPES, figure, mismatch
from mofkit_data.nets.fit import Blocks, fitting
from mofkit_data.nets.table import net_table

# Degrees, for a vertex that no block has a shape for.
_UNSHAPED = 30
# A net is half as plausible for each so many degrees of mismatch, and falls with this power of its kinds.
_HALVING_ANGLE, _SIMPLICITY = 5, 3
# The weight of a net that needs a rod, a bridge or a free arm.
_UNUSUAL = 0.15


class _Figures(NamedTuple):
    """All that the match depends on."""

    node_shapes: tuple[str, ...]
    arms: int
    """Of the linker that has most."""
    linker_shapes: tuple[str, ...]
    has_edge: bool
    """Whether a linker has two arms."""


@cache
def net_facts() -> np.ndarray:
    """(nets, facts): periodicity, transitivity, coordination and the narrowest and widest angles."""
    table = net_table()
    starts, degrees = table.vertex_starts, table.degrees
    facts = [
        *(table.periodicity, table.vertex_kinds, table.edge_kinds, table.sides[:, 0] != 0),
        *(np.minimum.reduceat(degrees, starts), np.maximum.reduceat(degrees, starts)),
        *(np.add.reduceat(table.shares * values, starts) for values in (degrees, *table.figures.T[[0, -1]])),
    ]
    return np.column_stack(facts).astype(np.float32)


def matches(blocks: Blocks) -> np.ndarray:
    """(nets, measures). The first is the angles' mean mismatch, and the last whether the links are usual."""
    return _matches(_figures(blocks))


@lru_cache(maxsize=2**12)
def _figures(blocks: Blocks) -> _Figures:
    shapes = {shape for block in blocks if block.is_node for shape in block.shapes}
    linkers = [(block.links[0], block.shapes) for block in blocks if not block.is_node]
    return _Figures(
        tuple(sorted(shapes)), *max(linkers, default=(0, ())), any(arms == 2 for arms, _ in linkers)
    )


@lru_cache(maxsize=2**9)
def _matches(figures: _Figures) -> np.ndarray:
    table, arms = net_table(), min(figures.arms, 62)
    starts, is_linker = table.vertex_starts, table.degrees == arms
    of_nodes, of_linker = (
        np.minimum(_mismatches(shapes), _UNSHAPED) for shapes in (figures.node_shapes, figures.linker_shapes)
    )
    # Among vertices of one coordination number, half may be the nodes'.
    either = np.where(is_linker & (table.neighbours != 1 << arms), of_linker, np.minimum(of_nodes, of_linker))
    alternates = (table.sides == 1 << arms).any(1)
    usual = table.coordinations & (table.coordinations - 1) == 0
    if arms > 2:
        usual = table.any_vertex(is_linker) & (alternates != figures.has_edge)
    measures = [
        np.add.reduceat(table.shares * either, starts),
        *(np.minimum.reduceat(values, starts) for values in (of_nodes, of_linker)),
        np.maximum.reduceat(either, starts),
        np.add.reduceat(table.shares * is_linker, starts),
        alternates,
        usual,
    ]
    return np.column_stack(measures).astype(np.float32)


@lru_cache(maxsize=2**11)
def plausibility(blocks: Blocks) -> np.ndarray:
    """A share for each net that fits, from no data: simple nets whose angles match form most often."""
    weights = fitting(blocks) * _weights(_figures(blocks))
    return weights / max(weights.sum(), 1e-30)


@lru_cache(maxsize=2**9)
def _weights(figures: _Figures) -> np.ndarray:
    table, match = net_table(), _matches(figures)
    kinds = (table.vertex_kinds + table.edge_kinds).astype(np.float32)
    return kinds**-_SIMPLICITY * 0.5 ** (match[:, 0] / _HALVING_ANGLE) * match[:, -1].clip(_UNUSUAL)


@lru_cache(maxsize=2**8)
def _mismatches(shapes: tuple[str, ...]) -> np.ndarray:
    """From each of the table's vertices to the nearest shape with as many links, or else infinite."""
    table = net_table()
    least = np.full(len(table.degrees), np.inf, np.float32)
    for shape in SHAPES.keys() & shapes:
        own = table.degrees == len(SHAPES[shape])
        least[own] = np.minimum(least[own], mismatch(table.figures[own], figure(shape)))
    return least
