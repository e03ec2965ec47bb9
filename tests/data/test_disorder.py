import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data.crystal.cif import from_pymatgen, read_cif, write_cif
from mofkit_data.elements import symbol
from mofkit_data.errors import InputError
from tests.data.cif_text import ROWS, cif, operations
from tests.data.crystals import rewritten, same_crystal

COLUMNS = "label Cartn_x Cartn_y Cartn_z occupancy"
GROUPED = COLUMNS + " disorder_assembly disorder_group"
MIRROR = operations("x,y,z", "x,y,-z")


def atoms(rows, columns=COLUMNS, symmetry=""):
    structure = read_cif(cif(rows.replace("; ", "\n") + "\n", columns, symmetry))
    places = structure.positions.round(3).tolist()
    return [(symbol(number), *place) for number, place in zip(structure.numbers, places, strict=True)]


@pytest.mark.parametrize(
    ("rows", "element"),
    [
        ("Zn1 1 1 1 0.3; Co1 1 1 1 0.7", "Co"),
        ("Co1 1 1 1 0.5; Zn1 1 1 1 0.5", "Zn"),
        ("Zn1 1 1 1 0.5; Co1 1 1 1 0.5", "Zn"),
        ("Co1 1 1 1 1; Zn1 1 1 1 1", "Zn"),
    ],
)
def test_a_shared_site_is_its_major_element_or_else_the_heavier(rows, element):
    assert atoms(rows) == [(element, 1, 1, 1)]


def test_the_user_is_told_which_sites_were_changed():
    assert "left out Co1" in read_cif(cif("Zn1 1 1 1 0.7\nCo1 1 1 1 0.3\n", COLUMNS)).notes[0]
    assert "Zn1, Zn2" in read_cif(cif(ROWS + "Zn2 Zn 1.1 0.1 0.1\n")).notes[0]


def test_hydrogens_go_with_their_minor_carbon():
    rows = "C1 2 2 2 0.6; H1 1 2 2 0.6; C2 3 2 2 0.4; H2 4 2 2 0.4"
    assert atoms(rows) == [("C", 2, 2, 2), ("H", 1, 2, 2)]


def test_a_partly_occupied_molecule_stays_whole():
    assert len(atoms("C1 2 2 2 0.5; N1 3.14 2 2 0.5; C2 0.55 2 2 0.5; H1 0.55 2.96 2 0.5")) == 4


def test_a_ring_atom_beside_a_mirror_is_kept_once():
    assert atoms("C1 2 2 0.6 0.5; H1 2 2.8 1.1 0.5", symmetry=MIRROR) == [
        ("C", 2, 2, 0.6),
        ("H", 2, 2.8, 1.1),
    ]


def test_a_disorder_group_goes_as_a_whole():
    rows = "C1 2 2 2 0.4 . 1; C2 3.5 2 2 0.4 . 1; C3 5 2 2 0.4 . 1; N1 2 3.3 2 0.6 . 2"
    assert atoms(rows, GROUPED) == [("N", 2, 3.3, 2)]


def test_separate_disorders_each_keep_their_own_major_group():
    rows = "O1 1 1 1 0.7 . 1; O2 2 1 1 0.3 . 2; O3 1 6 1 0.2 . 1; O4 2 6 1 0.8 . 2"
    assert atoms(rows, GROUPED) == [("O", 1, 1, 1), ("O", 2, 6, 1)]


def test_a_named_assembly_keeps_one_group_however_far_apart():
    rows = "O1 1 1 1 0.3 A 1; O2 5 1 1 0.7 A 2; O3 1 6 1 0.5 B 1; O4 5 6 1 0.5 B 2"
    assert atoms(rows, GROUPED) == [("O", 5, 1, 1), ("O", 1, 6, 1)]


def test_a_negative_group_excludes_its_own_image():
    rows = "C1 2 2 0.8 0.5 . -1; O1 2 2 2.2 0.5 . -1"
    assert atoms(rows, GROUPED, MIRROR) == [("C", 2, 2, 0.8), ("O", 2, 2, 2.2)]


@pytest.mark.parametrize(
    "row", ["Q1 5 5 5 1 d", "X 5 5 5 1 d", "C9 ? ? ? 1 dum", "C9 5 5 5 0 d", "C9? 5 5 5 1 d"]
)
def test_dummy_and_suppressed_sites_are_left_out(row):
    assert atoms(f"Zn1 1 1 1 1 d; {row}", COLUMNS + " calc_flag") == [("Zn", 1, 1, 1)]


def test_overlapping_atoms_meet_in_the_middle_across_a_face():
    assert atoms("O1 9.9 1 1 1; O2 0.5 1 1 1") == [("O", 0.2, 1, 1)]


@given(st.integers(0, 1000))
def test_merging_does_not_depend_on_how_the_crystal_is_written(seed):
    plain = read_cif(cif())
    fractional = np.vstack([plain.fractional, plain.fractional[1] + [0, 0, 0.06], [0.1, 0.1, 0.12]])
    split = type(plain)(plain.cell, fractional, np.append(plain.numbers, [8, 27]))
    assert same_crystal(read_cif(write_cif(rewritten(split, seed))), read_cif(write_cif(split)))


def test_a_chain_of_overlaps_is_refused_by_name():
    with pytest.raises(InputError, match="O0, O1, O2 and 17 more"):
        atoms("; ".join(f"O{index} {index / 2} 1 1 1" for index in range(20)))


def test_pymatgen_structures_follow_the_same_rules():
    from pymatgen.core import Structure

    species = [{"Zn2+": 0.3, "Co2+": 0.7}, "D", "X"]
    structure = from_pymatgen(Structure(9 * np.eye(3), species, [[0, 0, 0], [0.2, 0, 0], [0.5, 0, 0]]))
    assert structure.numbers.tolist() == [27, 1]
    assert "left out Zn0" in " ".join(structure.notes)
    with pytest.raises(InputError, match="cell lengths"):
        from_pymatgen(Structure(np.eye(3), ["Zn"], [[0, 0, 0]]))
