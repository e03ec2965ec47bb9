"""Compute the nets' vertex figures: python -m mofkit_data.nets.make_table RCSRnets-2019-06-01.arc.xz"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from mofkit_data.chem.vertex_figures import figure_of
from mofkit_data.identify.net_keys import PlacedNet, net_from_edges, primitive_net
from mofkit_data.identify.net_table import read_archive
from mofkit_data.identify.nets import describe
from mofkit_data.nets.table import TABLE, NetTable

Vertex = tuple[int, int, tuple[int, ...]]
"""Its coordination number, the set of its neighbours' and its figure."""


def _set(degrees: np.ndarray) -> int:
    return sum(1 << degree for degree in set(degrees.tolist()))


def _vertices(net: PlacedNet) -> Counter[Vertex]:
    """Each lies at the centre of its neighbours, in the cell where edges point evenly in all directions."""
    values, axes = np.linalg.eigh(net.vector.T @ net.vector)
    directions, degrees = net.vector @ axes / np.sqrt(values), np.bincount(net.tail)
    return Counter(
        (int(own.sum()), _set(degrees[net.head[own]]), tuple(figure_of(directions[own]).round().tolist()))
        for own in net.tail == np.arange(net.size)[:, None]
    )


def _sides(net: PlacedNet) -> tuple[int, int]:
    """A side may change from one cell to the next, as in dia's or pcu's chequerboard."""
    degrees = np.bincount(net.tail)
    for flips in np.ndindex(*[2] * net.periodicity):
        changes, side = (1 + net.shift @ flips) % 2, np.full(net.size, -1)
        side[0] = 0
        while (reached := (side[net.tail] >= 0) & (side[net.head] < 0)).any():
            side[net.head[reached]] = (side[net.tail] ^ changes)[reached]
        if np.array_equal(side[net.tail] ^ changes, side[net.head]):
            return (
                (_set(degrees),) * 2 if any(flips) else (_set(degrees[side == 0]), _set(degrees[side == 1]))
            )
    return 0, 0


def make_table(archive: Path) -> NetTable:
    edges = read_archive(archive)
    names, facts, sides, vertices = sorted(edges), [], [], []
    for name in names:
        net, known = primitive_net(net_from_edges(edges[name])), describe(name)
        if net is None or known is None:
            raise ValueError(f"the net {name} has no key")
        facts.append((known.periodicity, known.vertex_kinds, known.edge_kinds))
        sides.append(_sides(net))
        vertices.append(_vertices(net))
    degrees, neighbours, figures = zip(*(vertex for own in vertices for vertex in own), strict=True)
    periodicity, vertex_kinds, edge_kinds = np.array(facts, np.int16).T
    return NetTable(
        np.array(names),
        periodicity,
        vertex_kinds,
        edge_kinds,
        np.array([_set(np.array([degree for degree, *_ in own])) for own in vertices]),
        np.array(sides),
        np.cumsum([0, *map(len, vertices[:-1])]),
        np.array(degrees),
        np.array(neighbours),
        np.array([count / own.total() for own in vertices for count in own.values()], np.float32),
        np.array(figures, np.uint8),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    np.savez_compressed(TABLE, **make_table(parser.parse_args().archive)._asdict())
