import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data.identify.net_keys import net_from_edges
from mofkit_data.identify.net_table import read_archive, rewritten_net, table_row
from mofkit_data.identify.nets import TABLE, NetFacts, describe, name_net
from mofkit_data.identify.reduce import has_twins, simplify

NETS = {
    "sql": [[0, 0, 1, 0], [0, 0, 0, 1]],
    "hxl": [[0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 1, 1]],
    "hcb": [[0, 1, 0, 0], [0, 1, 1, 0], [0, 1, 0, 1]],
    "pcu": [[0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1]],
    "bcu": [[0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1], [0, 0, 1, 1, 1]],
    "hex": [[0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1], [0, 0, 1, 1, 0]],
    "dia": [[0, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 1, 0, 1, 0], [0, 1, 0, 0, 1]],
    "srs": [
        [0, 1, 0, 0, 0],
        [0, 2, 0, 0, 0],
        [0, 3, 0, 0, 0],
        [1, 2, 1, 0, 0],
        [2, 3, 0, 1, 0],
        [3, 1, 0, 0, 1],
    ],
}


def name_of(edges):
    return name_net(net_from_edges(np.array(edges)))


@pytest.fixture(scope="module")
def archive(shared):
    return read_archive(shared / "data/nets/RCSRnets-2019-06-01.arc.xz")


@pytest.mark.parametrize("name", NETS)
@given(seed=st.integers(0, 2**32))
def test_nets_are_named_in_any_cell_and_numbering(name, seed):
    assert name_of(rewritten_net(np.array(NETS[name]), np.random.default_rng(seed))) == name


def test_a_net_outside_the_table_is_unknown():
    assert name_of([*NETS["pcu"], [0, 0, 2, 3, 5]]) == "UNKNOWN"


def test_one_missing_edge_in_a_large_cell_is_noticed():
    ring = [[i, (i + 1) % 400, i // 399, 0, 0] for i in range(400)]
    edges = ring + [[i, i, 0, *shift] for i in range(400) for shift in ([1, 0], [0, 1])]
    assert (name_of(edges), name_of(edges[:-1])) == ("pcu", "UNKNOWN")


def test_a_double_cover_is_not_taken_for_the_net_that_it_covers():
    layers = [[v, v, *shift] for v in (0, 1) for shift in ([1, 0], [0, 1])]
    crossed = [[0, 1, 1, 1], [1, 0, 1, 1]]
    assert name_of(layers + crossed) == "UNKNOWN"


def test_dead_ends_and_spacers_are_simplified_away():
    spacer = [[0, 2, 0, 0], [2, 1, 0, 0], [2, 3, 0, 0]]
    net = simplify(net_from_edges(np.array(NETS["hcb"][1:] + spacer)))
    assert (len(net), name_net(net), has_twins(net)) == (2, "hcb", False)


def test_vertices_with_the_same_neighbours_stay_two():
    twin = [[0, 2, 0, 0], [0, 2, 1, 0], [0, 2, 0, 1]]
    net = simplify(net_from_edges(np.array(NETS["hcb"] + twin)))
    assert (len(net), name_net(net), has_twins(net)) == (3, "UNKNOWN", True)


def test_facts():
    assert describe("pcu") == NetFacts(3, (6,), 1, 1)
    assert describe("rtl") == NetFacts(3, (3, 6), 2, 2)
    assert describe("kgm") == NetFacts(2, (4,), 1, 1)
    assert describe("UNKNOWN") is None


def test_no_two_nets_share_a_key():
    rows = list(csv.DictReader(line for line in TABLE.read_text().splitlines() if line[0] != "#"))
    keys = [key for row in rows for key in row["keys"].split()]
    assert (len(rows), len(set(keys))) == (2930, len(keys))


def test_every_rcsr_net_is_named_in_another_cell_and_numbering(archive):
    rng = np.random.default_rng(1)
    assert [name for name, edges in archive.items() if name_of(rewritten_net(edges, rng)) != name] == []


def test_the_table_is_what_its_script_computes(archive):
    lines = set(TABLE.read_text().splitlines(keepends=True))
    assert {table_row(name, archive[name]) for name in sorted(archive)[::100]} <= lines
