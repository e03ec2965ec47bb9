import gemmi
import numpy as np
import pytest

from mofkit_data.crystal.cif import read_cif, write_cif
from mofkit_data.errors import InputError
from tests.data.cif_text import COLUMNS, cif, operations
from tests.data.crystals import shifted, supercell
from tests.data.mof5_text import EDGE, mof5, read_mof5

NAME = "_symmetry_space_group_name_H-M 'F m -3 m'\n"
STATED = "_chemical_formula_sum 'C24 H12 O13 Zn4'\n_cell_formula_units_Z 8\n"


def listed(name):
    return operations(*(each.triplet() for each in gemmi.SpaceGroup(name).operations())) + "\n"


NAMES = [
    "_space_group.name_H-M_alt 'F m -3 m'",
    "_space_group.name_H-M_full 'F 4/m -3 2/m'",
    "_space_group_name_H-M_ref Fm-3m",
    "_space_group.name_Hall '-F 4 2 3'",
    "_space_group.IT_number 225",
    "_space_group_name_Schoenflies Oh.5",
    "_symmetry.space_group_name_H-M 'F M 3 M'",
    "_symmetry.space_group_name_Hall -F_4_2_3",
    "_symmetry.Int_Tables_number 225",
    "_symmetry_space_group_name_H-M F4/m-32/m",
    "_symmetry_space_group_name_H-M 'Fm-3m (No. 225)'",
    "_symmetry_space_group_name_H-M 'F m 3- m'",
    "_symmetry_space_group_name_H-M\n;\nF m -3 m\n;",
    "_symmetry_space_group_name_H-M ?\n_space_group_IT_number 225",
    "_symmetry_space_group_name_H-M unknown\n_space_group_IT_number 225",
    listed("Fm-3m").replace("_symmetry_equiv_pos_as", "_space_group_symop.operation"),
    listed("Fm-3m").replace("equiv_pos", "equiv.pos") + NAME + STATED,
]


@pytest.mark.parametrize("items", NAMES, ids=range(len(NAMES)))
def test_symmetry_is_found_under_every_name(items):
    assert not read_mof5(mof5(items=items)).notes


@pytest.mark.parametrize("items", [NAME, listed("Fm-3m")], ids=["name", "operations"])
def test_symmetry_is_found_wherever_it_stands(items):
    bare = mof5(items="")
    head, atoms = bare.split("loop_")
    for text in (
        bare + items,
        f"data_global\n{items}{bare}",
        f"{bare}data_more\n{items}",
        f"{head}{items}data_b\nloop_{atoms}",
    ):
        assert len(read_cif(text)) == 424


def test_the_symmetry_of_another_phase_is_not_taken():
    assert len(read_cif(f"data_impurity\n_cell_length_a 4.2\n{NAME}{cif()}")) == 4


@pytest.mark.parametrize(
    "items",
    [
        NAME + operations("x,y,z"),
        NAME + listed("Pm-3m"),
        NAME + listed("Fd-3m"),
        listed("Fm-3m") + "_space_group_name_H-M_alt 'P 1'",
        listed("Fm-3m") + "_space_group_name_H-M_alt 'I m -3 m'",
        "_space_group_name_H-M_alt 'P 1'\n_space_group_IT_number 225",
        "_space_group_name_H-M_alt 'F 2 3'\n_space_group_IT_number 225\n" + STATED,
        "_space_group_name_H-M_alt 'P 6/m m m'\n_space_group_name_Hall '-F 4 2 3'",
    ],
    ids=range(8),
)
def test_where_statements_differ_the_one_that_fits_is_taken_with_a_note(items):
    assert "ways that differ" in read_mof5(mof5(items=items)).notes[0]


@pytest.mark.parametrize("rewrite", ["none", "shifted", "supercell"])
@pytest.mark.parametrize("identity", [True, False])
def test_a_whole_cell_under_a_groups_name_stays_whole(rewrite, identity):
    whole = read_cif(mof5())
    whole = {
        "none": whole,
        "shifted": shifted(whole, np.random.default_rng(0)),
        "supercell": supercell(whole, (2, 1, 1)),
    }[rewrite]
    text = write_cif(whole).replace("'P 1'", "'F m -3 m'")
    structure = read_cif(
        text if identity else text.replace("loop_\n_symmetry_equiv_pos_as_xyz\n'x, y, z'\n", "")
    )
    assert len(structure) == len(whole)
    assert ["not applied" in note for note in structure.notes] == [True] * (rewrite != "none")


@pytest.mark.parametrize("stated", [STATED, "_exptl_crystal_density_diffrn 0.59"])
def test_an_asymmetric_unit_whose_symmetry_is_lost_is_refused(stated):
    with pytest.raises(InputError, match="symmetry or some atoms are missing"):
        read_cif(mof5(items=stated))


def test_a_cell_converted_to_p1_may_keep_a_stale_name_and_formula():
    text = write_cif(shifted(read_cif(mof5()), np.random.default_rng(0))).replace("'P 1'", "'F m -3 m'")
    assert len(read_cif(text + STATED.replace("Z 8", "Z 32"))) == 424


def test_a_framework_that_its_formula_does_not_match_gets_a_note():
    assert "2 times" in read_mof5(mof5(items=NAME + STATED.replace("Z 8", "Z 16"))).notes[0]


@pytest.mark.parametrize(
    ("name", "angles", "atoms"),
    [
        ("P 21/b", (90, 90, 100), 4),
        ("P 21/n", (90, 90, 100), 4),
        ("'C 2/m 2/c 21/a'", (90, 90, 90), 16),
        ("'F d -3 m (origin choice 2)'", (90, 90, 90), 192),
    ],
)
def test_other_spellings_of_names(name, angles, atoms):
    items = f"_symmetry_space_group_name_H-M {name}"
    assert len(read_cif(cif("Zn1 Zn 0.04 0.11 0.19\n", symmetry=items, cell=(60, 60, 60, *angles)))) == atoms


TURN, STEP = np.roll(np.eye(3), 1, axis=0), np.array([0.1, 0.2, 0.3])


@pytest.mark.parametrize(
    ("matrix", "vector"),
    [
        ("_{}_tran_matrix_{}{}", "_{}_tran_vector_{}"),
        ("_{}_transform.mat_{}{}", "_{}_transform.vec_{}"),
        (".{}_transf_matrix[{}][{}]", ".{}_transf_vector[{}]"),
    ],
)
@pytest.mark.parametrize(
    ("to", "turn", "step"), [("fract", TURN / 10, STEP), ("Cartn", 10 * TURN.T, -10 * TURN.T @ STEP)]
)
def test_cartesian_coordinates_follow_the_files_axes_and_origin(matrix, vector, to, turn, step):
    items = [f"_atom_sites{matrix.format(to, i + 1, j + 1)} {x}" for (i, j), x in np.ndenumerate(turn)]
    items += [f"_atom_sites{vector.format(to, i + 1)} {x}" for i, x in enumerate(step)]
    structure = read_cif(cif("Zn1 Zn 1 2 3\n", COLUMNS.replace("fract", "Cartn"), "\n".join(items)))
    assert np.allclose(structure.fractional, [[0.4, 0.3, 0.5]])


def test_an_mmcif_file_with_alternative_locations():
    head = (
        mof5(items="_symmetry.space_group_name_H-M 'F m -3 m'")
        .partition("loop_")[0]
        .replace("_cell_", "_cell.")
    )
    tags = "group_PDB id type_symbol label_atom_id label_alt_id Cartn_x Cartn_y Cartn_z occupancy"
    place = f"{EDGE / 4} " * 3
    rows = f"HETATM 1 ZN ZN A {place} 0.4\nHETATM 2 CO CO B {place} 0.6\n"
    structure = read_cif(head + "loop_\n" + "".join(f"_atom_site.{tag}\n" for tag in tags.split()) + rows)
    assert structure.numbers.tolist() == [27] * 8


def test_the_reported_files(shared):
    def read(name):
        return (shared / f"inputs/reported/{name}.cif").read_bytes()

    clean = read_cif(read("zif1-clean"))
    for name, notes in (("symmetry-dotted", 0), ("symmetry-identity-only", 1)):
        structure = read_cif(read(name))
        assert (len(structure), len(structure.notes)) == (len(clean), notes)
    for name in ("full-symbol", "ring-two-orientations", "squeezed-ring"):
        read_mof5(read(name))
    assert np.bincount(read_cif(read("node-two-orientations")).numbers)[[6, 1, 8, 30]].tolist() == [
        24,
        12,
        13,
        4,
    ]
