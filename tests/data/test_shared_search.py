"""One search for neighbours serves all who ask for a crystal's bonds, and the graph that they form."""

from dataclasses import replace

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data.crystal.bonds import find_bonds
from mofkit_data.crystal.structure import Structure
from mofkit_data.identify.edges import Edges, columns


def copper_oxide(distance):
    return Structure(20 * np.eye(3), np.array([[0, 0, 0], [distance / 20, 0, 0]]), np.array([29, 8]))


def test_other_notes_or_a_reach_that_admits_nothing_more_keep_the_bonds():
    structure = copper_oxide(2.0)
    assert find_bonds(replace(structure, notes=("mended",)), 0.25) is find_bonds(structure)


def test_each_reach_and_each_moved_copy_has_its_own_bonds():
    structure = copper_oxide(2.6)
    assert [len(find_bonds(structure, reach).distance) for reach in (0.25, 0, 0.4, 0.1)] == [1, 0, 1, 0]
    assert len(find_bonds(replace(structure, fractional=structure.fractional * 0.8)).distance) == 1


@given(st.sets(st.frozensets(st.integers(0, 9), min_size=2, max_size=2), max_size=14))
def test_the_edges_outside_rings_are_the_bridges(pairs):
    edges = Edges.of(10, *columns((*pair, 0) for pair in pairs))
    outside = {frozenset(row[:2]) for row in edges.where(~edges.in_rings()).rows()}
    assert outside == set(map(frozenset, nx.bridges(nx.Graph([*map(tuple, pairs)]))))
