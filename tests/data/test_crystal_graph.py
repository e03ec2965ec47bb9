from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.speed.cif_to_graph import ours, peer
from mofkit_data.crystal.cif import write_cif
from mofkit_data.crystal.nearest import TIE_WIDTH, nearest_neighbours
from mofkit_data.crystal.refinement import refine, split_at_gaps
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views.crystal_graph import CrystalGraph
from tests.data.crystals import rewritten, small_mofs, supercell

MOFS = st.integers(0, 5).map(lambda index: small_mofs()[index])
SEEDS = st.integers(0, 1000)
CUBIC = Structure(3 * np.eye(3), np.zeros((1, 3)), np.array([84]))


def graph(structure, **settings):
    return CrystalGraph(**settings).compute(MOF(structure))


def unmerged(numbers, neighbour, distance, weight):
    edges = {"neighbour": neighbour, "distance": distance, "weight": weight}
    edges["centre"] = np.indices(neighbour.shape)[0]
    atoms = {"numbers": numbers, "share": np.full(len(numbers), 1 / len(numbers))}
    return atoms | {name: table.ravel() for name, table in edges.items()}


def output(row):
    """Three rounds of message passing, with CGCNN's Gaussians."""
    rng = np.random.default_rng(0)
    state = rng.normal(size=(119, 8))[row["numbers"]]
    gaussians = np.exp(-(((row["distance"][:, None] - np.arange(41) * 0.2) / 0.2) ** 2))
    for _ in range(3):
        inputs = np.hstack([state[row["centre"]], state[row["neighbour"]], gaussians])
        messages = np.tanh(inputs @ rng.normal(size=(57, 8)) / 4) * row["weight"][:, None]
        np.add.at(state, row["centre"], messages / 12)
    return row["share"] @ state


def shaken(structure, size, seed):
    steps = np.random.default_rng(seed).normal(0, size, (len(structure), 3))
    return replace(structure, fractional=structure.fractional + steps @ np.linalg.inv(structure.cell))


@given(MOFS, SEEDS)
def test_any_writing_of_a_crystal_gives_the_same_row(structure, seed):
    row, again = graph(structure), graph(rewritten(structure, seed))
    for name in CrystalGraph.fields:
        assert row[name] == pytest.approx(again[name], abs=1e-6)
    assert row["share"].sum() == pytest.approx(1)
    assert np.bincount(row["centre"], row["weight"]) == pytest.approx(12, abs=1e-4)
    assert (np.diff(row["centre"]) >= 0).all()
    assert CrystalGraph().column([row])[0]["size"].as_py() == len(row["centre"])


@given(MOFS, st.sampled_from([0, 1e-4, 1e-3, 1e-2]), SEEDS)
def test_merging_atoms_does_not_change_a_models_output(structure, noise, seed):
    structure = shaken(supercell(structure, (2, 1, 1)), noise, seed)
    plain = unmerged(structure.numbers, *nearest_neighbours(structure, 12, 8.0))
    assert output(graph(structure)) == pytest.approx(output(plain), abs=1e-5)


def test_nearly_equivalent_atoms_are_stored_once():
    structure = small_mofs()[1]
    relaxed = shaken(supercell(structure, (2, 1, 1)), 5e-5, 0)
    assert len(graph(relaxed)["numbers"]) <= len(structure)


def test_small_steps_do_not_chain_unlike_atoms_together():
    gaps = 3 + 0.1 * np.sin(np.linspace(0, 2 * np.pi, 2000))
    wave = Structure(
        np.diag([gaps.sum(), 9, 9]), np.outer(gaps.cumsum() / gaps.sum(), [1, 0, 0]), np.full(2000, 6)
    )
    plain = unmerged(wave.numbers, *nearest_neighbours(wave, 2, 8.0))
    assert output(graph(wave, neighbours=2)) == pytest.approx(output(plain), abs=1e-5)


def test_tied_neighbours_share_the_places_that_remain():
    row = graph(CUBIC)
    assert row["distance"] == pytest.approx([3, 3 * 2**0.5])
    assert row["weight"] == pytest.approx([6, 6])
    assert nearest_neighbours(CUBIC, 12, 8.0).weight[0] == pytest.approx([1] * 6 + [0.5] * 12)


def test_the_radius_bounds_the_neighbours():
    assert graph(CUBIC, radius=4.0)["weight"] == pytest.approx([6])
    with pytest.raises(InputError, match="no two atoms"):
        graph(CUBIC, radius=2.0)
    with pytest.raises(InputError, match="neighbours"):
        CrystalGraph(neighbours=0)


def test_a_lone_atom_is_a_class_without_edges():
    fractional = np.array([[0, 0, 0], [0.04, 0, 0], [0.5, 0.5, 0.5]])
    row = graph(Structure(30 * np.eye(3), fractional, np.array([8, 8, 18])))
    assert row["numbers"].tolist() == [8, 18]
    assert (row["centre"].tolist(), row["weight"].tolist()) == ([0], [1])


@pytest.mark.parametrize("index", range(3))
def test_the_graph_is_that_of_pymatgen_up_to_ties(index, monkeypatch):
    text = write_cif(small_mofs()[index])
    row, theirs = ours(text), peer(text)
    # Lay each class's edges out over its twelve places, and compare with the atoms that it stands for.
    order = np.lexsort((row["distance"], row["centre"]))
    places = row["weight"][order].astype(float).cumsum().searchsorted(np.arange(12 * len(row["share"])) + 0.5)
    tables = row["distance"][order][places].reshape(-1, 12)
    gaps = np.abs(theirs["distance"][:, None] - tables).max(axis=2)
    matches = (gaps < TIE_WIDTH) & (theirs["numbers"][:, None] == row["numbers"])
    assert matches.any(axis=0).all()
    assert matches.any(axis=1).all()
    # With near ties no longer shared, the rules are the same, and so is a model's output.
    monkeypatch.setattr("mofkit_data.crystal.nearest.TIE_WIDTH", 1e-6)
    plain = unmerged(**theirs, weight=np.ones((len(gaps), 12)))
    assert output(ours(text)) == pytest.approx(output(plain), abs=1e-5)


def test_refinement_parts_a_path_by_distance_from_its_ends():
    centre, neighbour = np.r_[0:6, 1:7], np.r_[1:7, 0:6]
    classes = refine(np.zeros(7, int), centre, neighbour)
    assert classes.tolist() == classes[::-1].tolist()
    assert len(set(classes)) == 4
    assert len(set(refine(np.zeros(7, int), centre, neighbour, np.tile([1, 0, 0, 0, 0, 0], 2)))) == 7


def test_values_are_parted_at_gaps_and_between_groups():
    values = np.array([1.0, 0.999, 1.1, 1.0])
    assert split_at_gaps(np.array([0, 0, 0, 1]), values, 0.01).tolist() == [0, 0, 1, 2]
