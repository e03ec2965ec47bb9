from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest

from mofkit_data.crystal.bonds import among, bond_rows, find_bonds
from mofkit_data.crystal.cif import from_pymatgen, read_cif, write_cif
from mofkit_data.elements import symbol
from mofkit_data.identify import identify
from mofkit_data.records import RECORD, each_mof, read_mof, structure_record
from mofkit_data.sources import cif_files
from tests.data.crystals import as_pymatgen, rewritten
from tests.data.mof5_text import AXIS, MOFID, PLAIN, SPAN, mof5, node, read_mof5, ring, site

NAME = "_space_group_name_H-M_alt 'F m -3 m'\n"


@pytest.mark.parametrize("width", [0.97, 0.9, 0.84])
def test_a_squeezed_ring_has_no_bond_across_it(width):
    structure = read_mof5(mof5([*node(), *AXIS, *ring(width=width)]))
    assert f"C3 to C3 at {2 * width:.2f} Å" in structure.notes[0]


def substituted(element, length, hydrogens=()):
    """On all four places of the ring."""
    return [
        *node(),
        *AXIS,
        ring()[0],
        site(f"{element}4", SPAN - 0.695 - length / 2, 1.2 + 0.866 * length),
        *hydrogens,
    ]


def test_colliding_substituents_do_not_join():
    hydroxyl = [*node(), *AXIS, ring()[0], site("O4", SPAN - 0.75, 2.56), site("H4", SPAN - 1.6, 2.95)]
    structure = read_cif(mof5(hydroxyl))
    assert identify(structure).linkers == ("O=C([O-])c1c(O)c(O)c(C(=O)[O-])c(O)c1O",)
    assert "short contacts" in structure.notes[0]
    lengths = np.sort(find_bonds(structure).distance)
    again = rewritten(structure, 1)
    assert np.sort(find_bonds(again).distance) == pytest.approx(lengths.repeat(len(again) // len(structure)))


def with_table(structure, rows, typed=True):
    """As Materials Studio and ToBaCCo write it."""
    labels = [f"{symbol(number)}{index}" for index, number in enumerate(structure.numbers, 1)]
    lines = [
        "loop_",
        *(f"_geom_bond_{tag}" for tag in ("atom_site_label_1", "atom_site_label_2", "distance")),
    ]
    lines += ["_ccdc_geom_bond_type"] * typed
    for one, other, *shift in rows:
        length = np.linalg.norm(
            (structure.fractional[other] + shift - structure.fractional[one]) @ structure.cell
        )
        lines.append(f"{labels[one]} {labels[other]} {length:.3f}" + " S" * typed)
    return write_cif(structure) + "\n".join(lines) + "\n"


@pytest.mark.parametrize("typed", [True, False])
def test_a_bond_table_adds_a_stretched_bond_and_outlasts_a_record(typed):
    plain = read_cif(mof5())
    stretched = replace(plain, cell=plain.cell * 1.09, fractional=plain.fractional.copy())
    ring_atoms = read_cif(mof5([*AXIS[1:], *ring()]))
    # The rings keep their size, so that the bonds to their carboxylates take up the stretch.
    middles = np.rint(ring_atoms.fractional * 4) / 4
    stretched.fractional[-len(ring_atoms) :] = middles + (ring_atoms.fractional - middles) * 0.7
    stretched.fractional[-len(ring_atoms) + 48 :] = (middles + (ring_atoms.fractional - middles) * 0.85)[48:]
    rows = bond_rows(find_bonds(plain))
    assert len(find_bonds(stretched).distance) != len(rows)
    structure = read_cif(with_table(stretched, rows, typed))
    assert "bond table" in structure.notes[0]
    stored = read_mof(pa.Table.from_pylist([structure_record(structure)], RECORD).to_pylist()[0]).structure
    for reach in (0, 0.25):
        bonds = find_bonds(stored, reach)
        assert len(bonds.distance) == len(rows)
        assert among(bonds, find_bonds(plain)).all()


def test_a_bond_table_rules_out_a_contact_that_valences_allow():
    apart = read_cif(mof5(substituted("S", 1.7)))
    touching = read_cif(mof5([*node(), *AXIS, ring()[0], site("S4", SPAN - 1.1, 2.85)]))
    assert identify(touching).linkers != identify(apart).linkers
    structure = read_cif(with_table(touching, bond_rows(find_bonds(apart))))
    assert identify(structure).linkers == identify(apart).linkers


@pytest.mark.parametrize("part", ["all", "within the cell", "of the metals", "heavy", "not zinc"])
def test_a_table_that_lists_only_some_bonds_changes_nothing(part):
    plain = read_cif(mof5())
    rows = bond_rows(find_bonds(plain))
    numbers = plain.numbers[rows[:, :2]]
    chosen = {
        "all": numbers.all(axis=1),
        "within the cell": ~rows[:, 2:].any(axis=1),
        "of the metals": (numbers == 30).any(axis=1),
        "not zinc": (numbers != 30).all(axis=1) | (rows[:, 0] % 7 > 0),
        "heavy": (numbers > 1).all(axis=1),
    }
    structure = read_mof5(with_table(plain, rows[chosen[part]]))
    assert (structure.listed_bonds, structure.notes) == (None, ())


def test_a_table_of_the_asymmetric_unit_serves_the_whole_cell():
    sites = [*node(), AXIS[0], site("C2", SPAN - 0.8), site("C3", SPAN, 1.2), site("H3", SPAN, 2.15)]
    tags = "loop_\n_geom_bond_atom_site_label_1\n_geom_bond_atom_site_label_2\n"
    structure = read_cif(mof5(sites) + tags + "C1 C2\nZn1 Zn1\n")
    assert identify(structure).mofid.net == "pcu"
    assert len(find_bonds(structure).distance) == len(find_bonds(read_cif(mof5(sites))).distance) + 48


def without(structure, atoms):
    return replace(
        structure,
        fractional=np.delete(structure.fractional, atoms, 0),
        numbers=np.delete(structure.numbers, atoms),
    )


@pytest.mark.parametrize("count", [1, 48, 96])
def test_missing_hydrogens_are_a_doubt_from_any_source(count):
    plain = read_cif(mof5())
    bare = without(plain, np.flatnonzero(plain.numbers == 1)[:count])
    read = read_cif(write_cif(bare))
    assert "missing hydrogens" in read.doubts[0]
    assert "missing hydrogens" in from_pymatgen(as_pymatgen(bare)).doubts[0]
    table = pa.Table.from_pylist([{"id": "a"} | structure_record(read)], RECORD)
    for stored in (table, table.drop_columns("doubt")):
        assert "missing hydrogens" in each_mof(lambda mof: {}, stored)[0]["doubt"]


@pytest.mark.parametrize(
    ("element", "length", "doubted"),
    [("C", 1.5, True), ("N", 1.38, True), ("O", 1.36, True), ("F", 1.35, False), ("O", 1.24, False)],
)
def test_a_substituent_without_its_hydrogens(element, length, doubted):
    assert bool(read_cif(mof5(substituted(element, length))).doubts) == doubted


def test_free_solvent_may_lack_its_hydrogens():
    methanol = [(name, name[0], np.array([x, x, x]), 1, ". .") for name, x in (("C9", 3.2), ("O9", 4.02))]
    stated = "_chemical_formula_sum 'C28 H28 O17 Zn4'"
    structure = read_cif(mof5(PLAIN + methanol, NAME + stated))
    assert (str(identify(structure).mofid), structure.doubts) == (MOFID, ())


def test_the_formula_shows_hydrogens_that_geometry_cannot():
    sites = [*node(), *AXIS, site("N3", SPAN - 0.66, 1.15)]
    assert not read_cif(mof5(sites, NAME + "_chemical_formula_sum 'C12 N12 O13 Zn4'")).doubts
    assert "formula" in read_cif(mof5(sites, NAME + "_chemical_formula_sum 'C12 H6 N12 O13 Zn4'")).doubts[0]


@pytest.mark.parametrize("source", ["qmof/structures.tar.xz", "hmof/structures/part-0.tar.xz"])
def test_computed_structures_are_seldom_doubted(shared, source):
    files = islice(cif_files(shared / "data" / source), 0, 3000, 10)
    assert sum(bool(read_cif(file.content).doubts) for file in files) <= 6
