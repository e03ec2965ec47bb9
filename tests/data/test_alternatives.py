import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mofkit_data.crystal.bonds import find_bonds, find_frameworks
from mofkit_data.crystal.cif import from_pymatgen, read_cif
from mofkit_data.identify import identify
from tests.data.cif_text import cif
from tests.data.mof5_text import (
    AXIS,
    EDGE,
    FORMULA,
    MOFID,
    PLAIN,
    SPAN,
    formula,
    mof5,
    node,
    read_mof5,
    ring,
    site,
)

BACKBONE = [*node(), *AXIS]
LOW = "_space_group_name_H-M_alt 'F 2 3'"


def ring_of_lower_symmetry(turn, share, group=". .", mark=""):
    """Both ends of one side, for a group without the mirror across the linker's middle."""
    near = ring(turn, share, group, mark)
    far = [
        (label.replace("3", "4"), name, place * [1, 1, -1] - [0, 0, 2 * SPAN], *rest)
        for label, name, place, *rest in near
    ]
    return near + far


def backbone_of_lower_symmetry():
    far = [
        (f"{label}B", name, place * [1, 1, -1] - [0, 0, 2 * SPAN], *rest)
        for label, name, place, *rest in BACKBONE
    ]
    return BACKBONE + far


@pytest.mark.parametrize("group", [". .", ". -1", "A -1", ". 1", "A 1"])
@pytest.mark.parametrize("turn", [5, 15, 30, 45, 70])
def test_a_ring_that_symmetry_puts_in_two_orientations_is_kept_once(turn, group):
    structure = read_mof5(mof5(BACKBONE + ring(turn, 0.5, group)))
    assert "kept one alternative" in structure.notes[0]


@pytest.mark.parametrize("groups", [(". .", ". ."), (". 1", ". 2"), ("A 1", "A 2")])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.52, 0.48), (0.3, 0.7)])
@pytest.mark.parametrize("turn", [35, 90])
def test_of_two_listed_rings_the_major_stays_and_is_flat(turn, shares, groups):
    rings = [ring_of_lower_symmetry(*each) for each in zip((0, turn), shares, groups, "AB", strict=True)]
    structure = read_mof5(mof5(backbone_of_lower_symmetry() + rings[0] + rings[1], LOW))
    if shares[0] != shares[1]:
        assert f"left out C3{'AB'[np.argmin(shares)]}" in structure.notes[0]
    ring_bonds = np.abs(find_bonds(structure).distance - 1.388) < 0.005
    assert ring_bonds.sum() == 6 * 24


def test_groups_without_occupancies_are_alternatives():
    read_mof5(mof5(BACKBONE + ring(0, 1, ". 1", "A") + ring(90, 1, ". 2", "B")))


@settings(max_examples=15)
@given(st.randoms(use_true_random=False), st.sampled_from([0.0, 25.0, 45.0]))
def test_a_node_in_two_orientations_is_one_whole_tetrahedron(random, turn):
    sites = [*node(0.5), *AXIS, *ring(turn, 0.25 if turn == 25 else 0.5)]
    random.shuffle(sites)
    structure = read_cif(mof5(sites, "_space_group_IT_number 221", EDGE / 2, 0))
    assert formula(structure) == {"C": 24, "H": 12, "O": 13, "Zn": 4}
    assert (str(identify(structure).mofid), structure.doubts) == (MOFID, ())


def test_disorder_that_is_written_out_in_p1_or_held_by_pymatgen():
    from pymatgen.core import Lattice, Structure

    sites = [*node(0.5), *AXIS, *ring(45, 0.5)]
    species, places = (
        [{name: share} for _, name, _, share, _ in sites],
        [each[2] / EDGE * 2 for each in sites],
    )
    theirs = Structure.from_spacegroup(221, Lattice.cubic(EDGE / 2), species, places) * (2, 1, 1)
    for structure in (from_pymatgen(theirs), read_cif(theirs.to(fmt="cif"))):
        assert formula(structure) == {"C": 48, "H": 24, "O": 26, "Zn": 8}
        assert (str(identify(structure).mofid), structure.doubts) == (MOFID, ())


SOLVENT = {
    "water over the ring": [site("O9", SPAN - 0.7, 1.88, 50, 0.25)],
    "water on the carboxylate": [site("O9", 3.3, 2.5, 10, 0.25)],
    "water against a hydrogen": [site("O9", SPAN - 1.5, 2.45, 0, 0.5)],
    "methanol over the ring": [site("C9", SPAN - 1.39, 1.5, 90, 0.5), site("O9", SPAN - 1.39, 2.9, 90, 0.5)],
}


@pytest.mark.parametrize("name", SOLVENT)
def test_solvent_is_never_fused_to_a_linker(name):
    read_mof5(mof5(PLAIN + SOLVENT[name]))


def test_solvent_stays_where_the_other_ring_would_be():
    water = site("O9", SPAN - 1.2, 2.4, 90, 0.6)
    structure = read_cif(mof5([*BACKBONE, *ring(0, 0.6, mark="A"), *ring(90, 0.4, mark="B"), water]))
    assert (str(identify(structure).mofid), structure.doubts) == (MOFID, ())
    assert formula(structure)["O"] > FORMULA["O"]


@pytest.mark.parametrize("hydrogen", [0.75, 1])
def test_a_substituent_on_four_places_is_on_one(hydrogen):
    carbon, _ = ring()
    sites = [*BACKBONE, carbon, ring(share=hydrogen)[1], site("Br1", SPAN - 1.63, 2.83, share=0.25)]
    structure = read_cif(mof5(sites))
    assert formula(structure) == FORMULA | {"H": 72, "Br": 24}
    assert (identify(structure).linkers, structure.doubts) == (("O=C([O-])c1ccc(C(=O)[O-])c(Br)c1",), ())


def test_a_ring_nitrogen_on_four_places_is_on_one():
    nitrogen = site("N1", SPAN - 0.695, 1.2, share=0.25)
    structure = read_cif(mof5([*BACKBONE, *ring(share=0.75), nitrogen]))
    assert identify(structure).linkers == ("O=C([O-])c1ccc(C(=O)[O-])nc1",)


def test_a_linker_that_is_sometimes_absent_stays_whole():
    axis = [(*each[:3], 0.85, each[4]) for each in AXIS]
    read_mof5(mof5([*node(), *axis, *ring(40, 0.425)]))


def test_a_methyl_group_in_two_turns_has_three_hydrogens():
    turns = np.radians(range(0, 360, 60))
    rows = "".join(
        f"H{i} {5 + 0.92 * np.cos(t)} {5 + 0.92 * np.sin(t)} 5.33 0.5\n" for i, t in enumerate(turns)
    )
    structure = read_cif(
        cif(f"C1 5 5 5 1\nCl1 5 5 3.22 1\n{rows}", "label Cartn_x Cartn_y Cartn_z occupancy")
    )
    assert np.allclose(structure.positions[2:].mean(axis=0), [5, 5, 5.33])
    assert len(structure) == 5


def test_free_ions_add_up_to_their_occupancy():
    structure = read_cif(mof5([*PLAIN, ("Cl1", "Cl", np.array([3.0, 3.0, 3.0]), 0.25, ". .")]))
    assert formula(structure)["Cl"] == 32 / 4
    assert find_frameworks(structure, find_bonds(structure)).atoms.sum() == 424


IMPOSSIBLE = {
    "two rings without occupancies": mof5(BACKBONE + ring(40)),
    "two nodes without occupancies": mof5(
        [*node(), *AXIS, *ring()], "_space_group_IT_number 221", EDGE / 2, 0
    ),
    "solvent in the linker": mof5([*PLAIN, site("O9", SPAN - 1.39, 1.45, 90)]),
}


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_what_is_still_impossible_has_a_doubt_of_its_own(name):
    structure = read_cif(IMPOSSIBLE[name])
    assert "chemically impossible" in structure.doubts[0]
    assert not any("kept one" in note or "not taken" in note for note in structure.notes)


def test_far_more_atoms_than_the_occupancies_add_up_to_is_a_doubt():
    axis = [(*each[:3], 0.5, each[4]) for each in AXIS]
    structure = read_cif(mof5([*node(), *axis, *ring(share=0.5)]))
    assert "occupancies" in structure.doubts[0]


@pytest.mark.parametrize(
    "mixed",
    [
        "'0.2Co + 0.8Zn'",
        "0.2Co + 0.8Zn",
        "Co0.2Zn0.8",
        "'Zn 0.8 Co 0.2'",
        "Co/Zn",
        "'0.2Co2+ + 0.8Zn2+'",
        "20%Co,80%Zn",
    ],
)
def test_a_mixture_is_its_major_element_with_a_note(mixed):
    structure = read_mof5(mof5().replace("Zn1 Zn", f"M1 {mixed}"))
    assert "left out Co of M1" in structure.notes[0]
