import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data.crystal.bonds import find_bonds, find_frameworks, is_metal, lacks_hydrogens
from mofkit_data.crystal.periodic import components, copies, graph_of, lattice_basis, pack, unpack
from tests.data.crystals import rewritten, small_mofs
from tests.data.frameworks import PYRAZINE_EDGE, crystal, moved, pyrazine_net

VECTORS = st.lists(st.tuples(*[st.integers(-9, 9)] * 3), min_size=1, max_size=6)


def pairs(atoms, **options):
    bonds = find_bonds(crystal(20, atoms), **options)
    return {frozenset(pair) for pair in zip(bonds.centre.tolist(), bonds.neighbour.tolist(), strict=True)}


@given(VECTORS)
def test_shifts_survive_packing(vectors):
    assert (unpack(pack(np.array(vectors))) == vectors).all()


@given(VECTORS)
def test_lattice_basis_spans_its_vectors(vectors):
    basis = np.array(lattice_basis(vectors)).reshape(-1, 3)
    assert len(basis) == np.linalg.matrix_rank(vectors)
    assert (np.rint(vectors @ np.linalg.pinv(basis)) @ basis == vectors).all()


def test_frameworks_that_are_images_of_each_other_are_counted():
    shifts = pack(np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]]))
    (whole,) = components(graph_of([0], [(0, 0, shift) for shift in shifts]))
    assert (whole.periodicity, copies(whole.lattice)) == (3, 2)


def test_metals():
    assert is_metal(np.array([1, 3, 6, 13, 14, 30, 53, 92])).tolist() == [0, 1, 0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("axes", [0, 1, 2, 3])
def test_periodicity_and_free_molecules(axes):
    structure = crystal(PYRAZINE_EDGE, [*pyrazine_net(axes), ("Ar", (3.5, 3.5, 3.5))])
    found = find_frameworks(structure, find_bonds(structure))
    assert (found.periodicity, found.count) == (axes, int(axes > 0))
    assert found.atoms.tolist() == [axes > 0] * (len(structure) - 1) + [False]


def test_a_chelating_carboxylate_binds_by_its_oxygens():
    atoms = [("La", (0, 0, 0)), ("O", (2.3, 1.1, 0)), ("O", (2.3, -1.1, 0)), ("C", (2.9, 0, 0))]
    assert pairs(atoms) == set(map(frozenset, [(0, 1), (0, 2), (1, 3), (2, 3)]))


def test_crowded_halogens_and_hydrogens_stay_on_their_own_atoms():
    chlorines = [("C", (0, 0, 0)), ("Cl", (1.75, 0, 0)), ("Cl", (3.4, 0, 0)), ("C", (5.15, 0, 0))]
    hydrogen = moved([("O", (0, 0, 0)), ("H", (1.05, 0, 0)), ("O", (2.4, 0, 0))], (0, 9, 0))
    assert pairs(chlorines + hydrogen) == set(map(frozenset, [(0, 1), (2, 3), (4, 5)]))


def test_reach_lengthens_metal_bonds_alone():
    atoms = [("Cu", (0, 0, 0)), ("O", (2.6, 0, 0)), ("O", (4.5, 0, 0))]
    assert pairs(atoms) == set()
    assert pairs(atoms, reach=0.3) == {frozenset((0, 1))}


def test_missing_hydrogens_are_noticed_only_where_some_belong():
    bare = [atom for atom in pyrazine_net(3) if atom[0] != "H"]
    cyanide = [("Cu", (0, 0, 0)), ("C", (1.9, 0, 0)), ("N", (3.05, 0, 0))]
    structures = crystal(PYRAZINE_EDGE, bare), crystal(PYRAZINE_EDGE, pyrazine_net(3)), crystal(5, cyanide)
    assert [lacks_hydrogens(each, find_bonds(each)) for each in structures] == [True, False, False]


@given(st.integers(0, 5), st.integers(0, 999))
def test_bonds_do_not_depend_on_how_the_crystal_is_written(which, seed):
    structure = small_mofs()[which]
    other = rewritten(structure, seed)
    expected = np.repeat(np.sort(find_bonds(structure).distance), len(other) // len(structure))
    assert np.sort(find_bonds(other).distance) == pytest.approx(expected)
