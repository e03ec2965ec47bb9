import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mofkit_data.crystal.cif import from_pymatgen, read_cif, write_cif
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ATOMS, MAX_CIF_BYTES
from mofkit_data.sources import cif_files
from tests.data.cif_text import COLUMNS, ROWS, cif, operations
from tests.data.crystals import as_pymatgen, rewritten, same_crystal, small_mofs

PLAIN = cif()
ZEOPP_HEAD = "#******************************************\n#\n# CIF file created by Zeo++\n"


def with_items(items):
    return cif(symmetry=items)


SPELLINGS = {
    "windows": b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
    "old mac": PLAIN.replace("\n", "\r"),
    "latin-1 name": with_items("_publ_author_name M\xfcller").encode("latin-1"),
    "no data line": PLAIN.replace("data_test", ""),
    "spaces in the name": PLAIN.replace("data_test", "data_my MOF (1)"),
    "empty name": PLAIN.replace("data_test", "data_"),
    "title above": "Supporting information\n" + PLAIN,
    "comments": ZEOPP_HEAD + PLAIN + "#END\n",
    "no final line break": PLAIN.rstrip(),
    "upper case": PLAIN.upper(),
    "dotted tags": PLAIN.replace("_cell_", "_cell.").replace("_atom_site_", "_atom_site."),
    "block without atoms": "data_global\n_journal_year 2001\n" + PLAIN,
    "text field": with_items("_details\n;\nloop_ x\ndata_ y\n_cell_length_a 99\n;"),
    "text field in a faulty file": with_items("_a b c\n_details\n;\ndata_ y\n_cell_length_a 99\n;"),
    "unquoted group": with_items("_symmetry_space_group_name_H-M P 1"),
    "tag without a value": with_items("_a b c\n_symmetry_cell_setting\n_space_group_IT_number 1"),
    "value on the next line": PLAIN.replace("_a 10", "_a\n10") + "_a b c\n",
    "repeated tag": with_items("_cell_length_a 10"),
    "unquoted operation": with_items(operations("x, y, z")),
    "numbered unquoted operation": with_items(
        "loop_\n_symmetry_equiv_pos_site_id\n_symmetry_equiv_pos_as_xyz\n1 x, y, z"
    ),
    "signed operation": with_items(operations("'+X,+Y,+Z'")),
    "broken bond table": PLAIN + "loop_\n_geom_bond_a\n_geom_bond_b\nZn1 O1\nO1\n",
    "empty loop": with_items("loop_\n_geom_bond_a"),
    "uncertainties": re.sub(r"(\d\.\d+| 10| 90)", r"\1(12)", PLAIN),
    "charges": PLAIN.replace(" Zn ", " Zn2+ ").replace(" O ", " O2- ").replace(" H ", " D "),
    "force field types": PLAIN.replace(" Zn ", " Zn3+2 ").replace(" C ", " C_R ").replace(" O ", " Ow "),
    "unknown types": re.sub(r" [A-Z]n? ", " ? ", PLAIN),
    "numbered labels": re.sub(r"\n[A-Z]n?1", "\n1", PLAIN),
    "outside the cell": PLAIN.replace("Zn 0.1000", "Zn -1.9000"),
    "cartesian": cif(re.sub(r"0\.(\d)", r"\1.", ROWS), COLUMNS.replace("fract", "Cartn")),
    "zero for every occupancy": cif(ROWS.replace("\n", " 0\n"), COLUMNS + " occupancy"),
    "unknown occupancy": cif(ROWS.replace("\n", " ?\n"), COLUMNS + " occupancy"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_give_the_same_atoms(name):
    structure = read_cif(SPELLINGS[name])
    assert structure.numbers.tolist() == [30, 8, 6, 1]
    assert np.allclose(structure.positions, [[1, 1, 1], [3, 1, 1], [3.8, 2, 1], [4.8, 2, 1.5]])
    assert not structure.notes


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        ("ZN1A OW9A C1A H1A", [30, 8, 6, 1]),
        ("CO1 OS1 CO2 HO1", [27, 8, 6, 1]),
        ("CA1 NI1 CA2 HG1", [20, 7, 6, 1]),
        ("Mof_Zn Wat1 Mof_Cb D1", [30, 8, 6, 1]),
        ("Ho1 O CL1 F", [67, 8, 17, 9]),
    ],
)
def test_elements_come_from_labels_and_bond_lengths(labels, numbers):
    places = [row.split(maxsplit=2)[2] for row in ROWS.splitlines()]
    rows = "".join(f"{label} {place}\n" for label, place in zip(labels.split(), places, strict=True))
    assert read_cif(cif(rows, "label fract_x fract_y fract_z")).numbers.tolist() == numbers


def test_cartesian_coordinates_follow_the_files_own_axes():
    turn = np.roll(np.eye(3), 1, axis=0) / 10
    items = "\n".join(
        f"_atom_sites_fract_tran_matrix_{i + 1}{j + 1} {x}" for (i, j), x in np.ndenumerate(turn)
    )
    structure = read_cif(cif("Zn1 Zn 1 2 3\n", COLUMNS.replace("fract", "Cartn"), items))
    assert np.allclose(structure.fractional, [[0.3, 0.1, 0.2]])


@pytest.mark.parametrize(
    "symmetry",
    [
        operations("x,y,z", "-x,-y,-z", "x+1/2,y+1/2,z", "1/2-x,1/2-y,-z"),
        operations("-x,-y,-z", "x+0.5,y+.5,z"),
        "_symmetry_space_group_name_Hall '-C 1'",
        "_space_group_name_H-M_alt 'C -1'",
    ],
)
def test_symmetry_is_applied(symmetry):
    structure = read_cif(cif("Zn1 Zn 0 0 0\nO1 O 0.2 0 0\n", symmetry=symmetry))
    assert structure.numbers.tolist() == [30] * 2 + [8] * 4
    assert sorted(structure.fractional[2:, 0]) == pytest.approx([0.2, 0.3, 0.7, 0.8])
    assert not structure.notes


@pytest.mark.parametrize("group", ["_symmetry_space_group_name_H-M Fd-3m", "_space_group_IT_number 227"])
@pytest.mark.parametrize("places", [(0.125, 0.5, 0.2624), (0, 0.625, 0.3874)])
def test_an_unstated_origin_is_the_one_that_fits(group, places):
    rows = "".join(f"{name} {name} {x} {x} {x}\n" for name, x in zip(["Mg", "Al", "O"], places, strict=True))
    spinel = read_cif(cif(rows, symmetry=group, cell=(8.08, 8.08, 8.08, 90, 90, 90)))
    assert np.bincount(spinel.numbers)[[12, 13, 8]].tolist() == [8, 16, 32]
    assert "setting" in spinel.notes[0]


@pytest.mark.parametrize(("cell", "atoms"), [((9, 9, 9, 70, 70, 70), 1), ((9, 9, 12, 90, 90, 120), 3)])
def test_the_cell_decides_between_rhombohedral_and_hexagonal_axes(cell, atoms):
    text = cif("Zn1 Zn 0 0 0\n", symmetry="_symmetry_space_group_name_H-M 'R -3'", cell=cell)
    assert len(read_cif(text)) == atoms


def test_a_rounded_special_position_is_one_atom():
    symmetry = "_symmetry_space_group_name_H-M 'P 3'"
    structure = read_cif(cif("Zn1 Zn 0.333 0.667 0\n", symmetry=symmetry, cell=(9, 9, 9, 90, 90, 120)))
    assert np.allclose(structure.fractional, [[1 / 3, 2 / 3, 0]])
    assert not structure.notes


def test_a_whole_cell_may_come_with_its_symmetry():
    symmetry = "_symmetry_space_group_name_H-M 'F m -3 m'"
    whole = read_cif(cif("C1 C 0.04 0.11 0.19\n", symmetry=symmetry, cell=(30, 30, 30, 90, 90, 90)))
    rows = "".join(f"C C {x:.5f} {y:.5f} {z:.5f}\n" for x, y, z in whole.fractional)
    assert len(read_cif(cif(rows, symmetry=symmetry, cell=(30, 30, 30, 90, 90, 90)))) == len(whole) == 192


def test_missing_rows_are_noticed_by_the_formula():
    assert not read_cif(with_items("_chemical_formula_sum 'C H9 O Zn'")).notes
    assert "cut off" in read_cif(with_items("_chemical_formula_sum 'C H O2 Zn'")).notes[0]


def random_rows(count):
    return "".join(f"C C {x} {y} {z}\n" for x, y, z in np.random.default_rng(0).random((count, 3)).round(4))


CUBIC = "_symmetry_space_group_name_H-M 'F m -3 m'"
REFUSALS = {
    "empty": ("", "no atom coordinates"),
    "binary": (bytes(range(256)), "no atom coordinates"),
    "cut in a row": (PLAIN[:-16], "cut off"),
    "cut in the last number": (PLAIN[:-4], "cut off"),
    "cut before the rows": (cif(""), "cut off"),
    "no cell": (PLAIN.replace("_cell_length_b 10", ""), "no unit cell.*_cell_length_b"),
    "two structures": (PLAIN + PLAIN.replace("test", "other"), r"2 structures \(test, other\)"),
    "no coordinate": (PLAIN.replace("0.3800", "?"), "site C1"),
    "infinite coordinate": (PLAIN.replace("0.3800", "1e999"), "site C1"),
    "no element": (PLAIN.replace("C1 C", "M1 M"), "site M names no element"),
    "only dummies": (cif("X1 X 0 0 0\n"), "no atoms"),
    "impossible angles": (cif(cell=(9, 9, 9, 10, 20, 170)), "no unit cell has"),
    "nanometres": (cif(cell=(1, 1, 1, 90, 90, 90)), "cell lengths"),
    "vast": (cif(cell=(9000, 9000, 9000, 90, 90, 90)), "volume"),
    "flat": (cif(cell=(30, 30, 30, 119.99, 119.99, 119.99)), "flat"),
    "unknown group": (with_items("_symmetry_space_group_name_H-M 'Q 7'"), "'Q 7' is not a space group"),
    "bad operation": (with_items(operations("x,y,w")), "not a symmetry operation"),
    "reciprocal operation": (with_items(operations("h,k,l", "-x,y,z")), "not a symmetry operation"),
    "too many damaged rows": (cif("C\n" * (2 * MAX_ATOMS + 1)), "limit of 100,000"),
    "singular operation": (with_items(operations("x,x,z")), "not a symmetry operation"),
    "endless group": (with_items(operations("x+y,y,z")), "no space group"),
    "symmetry of another cell": (cif(symmetry=CUBIC, cell=(9, 12, 15, 90, 90, 90)), "does not fit"),
    "one crowded point": (cif("C C 0 0 0\n" * 5000, cell=(99, 99, 99, 90, 90, 90)), "too densely"),
    "vast disorder": (
        cif(
            random_rows(30_000).replace("\n", " 0.1\n"), COLUMNS + " occupancy", cell=(35, 35, 35, 90, 90, 90)
        ),
        "too many and too dense",
    ),
    "too many rows": (cif("C C 0 0 0\n" * (MAX_ATOMS + 1)), "limit is 100,000"),
    "too many images": (cif(random_rows(600), symmetry=CUBIC), "limit is 100,000"),
    "far too many images": (cif(random_rows(6000), symmetry=CUBIC), "limit of 100,000"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_name_their_cause(name):
    text, cause = REFUSALS[name]
    with pytest.raises(InputError, match=cause):
        read_cif(text)


def test_a_file_past_the_size_limit_is_refused():
    with pytest.raises(InputError, match="limit of 32 MiB"):
        read_cif(b" " * (MAX_CIF_BYTES + 1))


FUZZED = cif(
    ROWS.replace("\n", " 0.5 A 1 d\n") + "CO2 ? 0.39 0.25 0.1 0.4 . -2 .\n",
    COLUMNS + " occupancy disorder_assembly disorder_group calc_flag",
    operations("x,y,z", "'-x, 1/2+y, 0.5-z'") + "\n_space_group_name_Hall 'P 2yb'\n_space_group_IT_number 4",
) + (
    "_chemical_formula_sum 'C2 H O Zn'\n_cell_formula_units_Z 1\n_exptl_crystal_density_diffrn 0.2\nloop_\n"
    "_geom_bond_atom_site_label_1\n_geom_bond_atom_site_label_2\n_geom_bond_distance\n"
    "Zn1 O1 2.0\nO1 C1 1.28\n"
)
JUNK = [
    "",
    "\n",
    " ",
    "?",
    ".",
    "'",
    '"',
    ";",
    "\n;",
    "#",
    "loop_",
    "data_",
    "save_",
    "_",
    "$",
    "\0",
    "é",
    "\ud800",
]
JUNK += [
    "-1",
    "0",
    "nan",
    "inf",
    "1e308",
    "1e-9",
    "9" * 30,
    "1/0",
    "dum",
    "Zn/Co",
    "0.0Zn+0.0Co",
    "x,y",
    "h,k,l",
    "a,b,c",
    "-x,-y,-z",
]


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 4), st.sampled_from(JUNK)), max_size=4))
def test_damaged_text_is_a_sound_structure_or_an_input_error(edits):
    pieces = re.split(r"(\s+)", FUZZED)
    for place, length, junk in edits:
        start = place % len(pieces)
        pieces[start : start + length] = [junk]
    with suppress(InputError):
        structure = read_cif("".join(pieces))
        assert np.isfinite(structure.positions).all()
        assert structure.numbers.min() >= 1


@given(st.integers(0, 5), st.integers(0, 1000))
def test_writing_and_reading_keeps_the_crystal(index, seed):
    structure = rewritten(small_mofs()[index], seed)
    again = read_cif(write_cif(structure))
    assert np.array_equal(again.numbers, structure.numbers)
    assert np.allclose(again.fractional, structure.fractional, atol=1e-14)
    assert np.allclose(again.cell @ again.cell.T, structure.cell @ structure.cell.T, atol=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_what_pymatgen_writes_or_holds_is_the_same_crystal():
    for structure in small_mofs(3):
        theirs = as_pymatgen(structure)
        assert same_crystal(structure, from_pymatgen(theirs))
        assert same_crystal(structure, read_cif(theirs.to(fmt="cif")))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("group", [14, 62, 88, 148, 194, 205])
def test_symmetry_agrees_with_pymatgen(group):
    from pymatgen.core import Structure

    text = cif(
        "Zn1 Zn 0.03 0.11 0.19\nO1 O 0.31 0.17 0.08\n",
        symmetry=f"_space_group_IT_number {group}",
        cell=(20, 20, 20, 90, 90, 120 if group in (148, 194) else 90),
    )
    cell = read_cif(text).cell
    theirs = Structure.from_spacegroup(group, cell, ["Zn", "O"], [[0.03, 0.11, 0.19], [0.31, 0.17, 0.08]])
    assert same_crystal(read_cif(theirs.to(fmt="cif", symprec=1e-3)), from_pymatgen(theirs))


def test_the_public_files(shared):
    clean = read_cif((shared / "inputs/cif/clean.cif").read_bytes())
    for file in cif_files(shared / "inputs/cif"):
        if file.id.startswith("bad-"):
            with pytest.raises(InputError, match=r"cut off|no unit cell"):
                read_cif(file.content)
        else:
            structure = read_cif(file.content)
            assert np.array_equal(structure.numbers, clean.numbers), file.id
            assert np.allclose(structure.positions, clean.positions), file.id
    atoms = {file.id: len(read_cif(file.content)) for file in cif_files(shared / "data/cifs")}
    assert (atoms["MIL-47-RASPA"], atoms["P1-IRMOF-1"]) == (72, 424)
