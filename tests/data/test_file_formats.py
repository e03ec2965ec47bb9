"""Structures in other formats give the crystal that their CIF gives."""

import io
from collections import Counter
from contextlib import suppress

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.io.res import Res
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data.crystal.cif import read_cif
from mofkit_data.elements import symbol
from mofkit_data.errors import InputError
from mofkit_data.io.file_formats.conversion import atoms_cif, read_structure
from mofkit_data.sources import structures_in
from tests.data.crystals import same_crystal, small_mofs

ASE_FORMATS = ["vasp", "extxyz", "res", "proteindatabank"]
# MOF-5's asymmetric unit in F m -3 m, with the order of each site's symmetry.
MOF_5 = [
    ("Zn1", 0.2934, 0.2066, 0.2066, 6),
    ("O1", 0.25, 0.25, 0.25, 24),
    ("O2", 0.2819, 0.2181, 0.1340, 2),
    ("C1", 0.25, 0.25, 0.1113, 4),
    ("C2", 0.25, 0.25, 0.0538, 4),
    ("C3", 0.2829, 0.2171, 0.0269, 2),
    ("H1", 0.3051, 0.1949, 0.0448, 2),
]
EDGE = 25.832
MOF_5_ATOMS = {"Zn": 32, "O": 104, "C": 192, "H": 96}
SHELX_HEAD = "TITL test\nCELL 0.71073 10 10 10 90 90 90\nZERR 4 0.1 0.1 0.1 0 0 0\n"


def as_atoms(structure):
    return Atoms(structure.numbers, scaled_positions=structure.fractional, cell=structure.cell, pbc=True)


def written(atoms, kind, **options):
    if kind == "res":
        return Res(atoms, "name", 0.0, 0.0, "P1", 1).get_string() + "\n"
    text = io.StringIO()
    ase.io.write(text, atoms, kind, **options)
    return text.getvalue()


def counts(structure):
    return Counter(map(symbol, structure.numbers))


def mof_5_shelx():
    import gemmi

    rotations = [op for op in gemmi.SpaceGroup("F m -3 m").operations().sym_ops if op.det_rot() > 0][1:]
    lines = [
        "TITL mof5 in Fm-3m\n    created by a refinement",
        f"CELL 0.71073 {EDGE} {EDGE} {EDGE} 90 90 90\nZERR 8 0.001 0.001 0.001 0 0 0\nLATT 4",
        *(f"SYMM {op.triplet().upper().replace(',', ', ')}" for op in rotations),
        "SFAC C H O ZN\nUNIT 192 96 104 32 0\nOMIT 1 1 1 0\nWGHT 0.1 ! a comment\nFVAR 0.5",
    ]
    for label, x, y, z, order in MOF_5:
        element = ["C", "H", "O", "Zn"].index(label[:-1]) + 1
        lines.append(f"{label.upper()} {element} {x} {y} {z} {10 + 1 / order:.5f} 0.02 0.02 =\n   0.02 0 0 0")
    return "\n".join([*lines, "HKLF 4", "END", "Q1 1 0.1 0.1 0.1 11.0 0.05 0.6", ""])


def mof_5_pdb():
    lines = [f"CRYST1{EDGE:9.3f}{EDGE:9.3f}{EDGE:9.3f}  90.00  90.00  90.00 F m -3 m"]
    for number, (label, *place, _) in enumerate(MOF_5, 1):
        xyz = "".join(f"{EDGE * value:8.3f}" for value in place)
        lines.append(
            f"HETATM{number:5} {label:4} MOF A   1    {xyz}  1.00  0.00          {label[:-1].upper():>2}"
        )
    return "\n".join([*lines, "END", ""])


def mof_5_cssr(cartesian=False):
    lines = [
        f"{'':38}{EDGE:8.3f}{EDGE:8.3f}{EDGE:8.3f}",
        f"{'':21}90.0 90.0 90.0    SPGR =225 F M 3 M   OPT = 1",
    ]
    lines += [f"   {len(MOF_5)}   {cartesian:d} a title", "     0 another"]
    for number, (label, *place, _) in enumerate(MOF_5, 1):
        xyz = " ".join(f"{value * (EDGE if cartesian else 1):9.5f}" for value in place)
        lines.append(f"{number:4} {label:4}  {xyz}    0   0   0   0   0   0   0   0   0.000")
    return "\n".join([*lines, ""])


@pytest.fixture(scope="module")
def mof():
    return small_mofs(1, 70)[0]


@pytest.mark.parametrize("kind", ASE_FORMATS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_what_ase_writes_is_the_same_crystal(mof, kind, line_end):
    found = read_structure(written(as_atoms(mof), kind).replace("\n", line_end))
    assert found.numbers.tolist() == mof.numbers.tolist()
    assert np.allclose(found.cell, mof.cell, atol=5e-3)
    assert np.allclose((found.fractional - mof.fractional + 0.5) % 1, 0.5, atol=5e-4)


def test_what_pymatgen_writes_is_the_same_crystal(mof):
    from pymatgen.core import Structure

    theirs = Structure(mof.cell, mof.numbers.tolist(), mof.fractional)
    for kind in ("cssr", "poscar", "res"):
        assert counts(read_structure(theirs.to(fmt=kind))) == counts(mof)


@pytest.mark.parametrize("text", [mof_5_shelx(), mof_5_pdb(), mof_5_cssr(), mof_5_cssr(cartesian=True)])
def test_symmetry_is_applied(text):
    assert counts(read_structure(text)) == MOF_5_ATOMS


def test_a_published_refinement_gives_the_atoms_of_its_cif(shared):
    text = (shared / "data/cifs/80_PCN-250.cif").read_text(errors="replace")
    refinement = text[text.index("TITL") :].partition("\n;")[0]
    assert counts(read_structure(refinement)) == counts(read_cif(text))


def test_shelx_special_positions_are_whole_atoms():
    assert read_structure(mof_5_shelx()).notes == ()


@pytest.mark.parametrize(("share", "kept"), [(0.7, "O"), (0.3, "N")])
def test_shelx_parts_follow_their_free_variable(share, kept):
    atoms = "ZN1 1 10.1 0.1 0.1\nPART 1\nO1 2 0.3 0.1 0.1 21.0\nPART 2 -21\nN1 3 0.3 0.16 0.1 11\nPART 0\n"
    found = read_structure(f"{SHELX_HEAD}LATT -1\nSFAC Zn O N\nFVAR 1.2 {share}\n{atoms}END\n")
    assert counts(found) == {"Zn": 1, kept: 1}


def test_shelx_is_centrosymmetric_unless_it_says_otherwise():
    assert len(read_structure(f"{SHELX_HEAD}SFAC Zn\nZN1 1 0.2 0.2 0.2\nEND\n")) == 2


def test_atoms_keep_their_hand_and_their_occupancies(mof):
    mirrored = as_atoms(mof)
    mirrored.set_cell(mof.cell[[1, 0, 2]])
    found = read_structure(atoms_cif(mirrored))
    assert same_crystal(found, mof)
    bonds = [(one.fractional[1:4] - one.fractional[0]) for one in (mof, found)]
    assert np.allclose((bonds[1] + bonds[0][:, [1, 0, 2]] + 0.5) % 1, 0.5)

    mixed = Atoms("CoO", [(0, 0, 0), (2, 0, 0)], cell=[9, 9, 9], pbc=True, tags=[0, 1])
    mixed.info["occupancy"] = {"0": {"Co": 0.3, "Zn": 0.7}, "1": {"O": 1.0}}
    assert counts(read_structure(atoms_cif(mixed))) == {"Zn": 1, "O": 1}


def test_a_missing_cell_is_an_error():
    water = Atoms("OHH", [(0, 0, 0), (1, 0, 0), (0, 1, 0)])
    texts = [written(water, kind) for kind in ("xyz", "extxyz", "proteindatabank")]
    texts += [mof_5_pdb().replace(f"{EDGE:9.3f}" * 3, f"{1:9.3f}" * 3), mof_5_shelx().replace("CELL", "REM")]
    texts.append("\n\n" + mof_5_cssr().split("\n", 2)[2])
    for text in texts:
        with pytest.raises(InputError, match="has no unit cell"):
            read_structure(text)
    with pytest.raises(InputError, match="has no unit cell"):
        atoms_cif(water)


def test_an_old_poscar_needs_its_elements_in_the_title(mof):
    text = written(as_atoms(mof), "vasp", vasp5=False)
    assert counts(read_structure(text)) == counts(mof)
    with pytest.raises(InputError, match="names no elements"):
        read_structure("HKUST-1 CONHS\n" + text.split("\n", 1)[1])


@pytest.mark.parametrize("kind", ["vasp", "extxyz", "res"])
@given(lost=st.integers(2, 400))
def test_a_cut_file_is_never_a_structure(mof, kind, lost):
    with pytest.raises(InputError):
        read_structure(written(as_atoms(mof), kind)[:-lost])


def test_a_stated_count_past_the_limit_is_refused_before_reading():
    for text in ("x\n1\n9 0 0\n0 9 0\n0 0 9\nC\n99999999999\nDirect\n", "99999999999\n\nC 0 0 0\n"):
        with pytest.raises(InputError, match="limit"):
            read_structure(text)


@pytest.mark.parametrize("kind", [*ASE_FORMATS, "cssr"])
@given(data=st.data())
def test_damage_gives_a_structure_or_a_message(mof, kind, data):
    text = mof_5_cssr() if kind == "cssr" else written(as_atoms(mof)[:4], kind)
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.sampled_from(["", "\n", " ", "x", "-", "9", "nan", '"', "0 0"]))
    with suppress(InputError):
        assert len(read_structure(text[:start] + patch + text[start + data.draw(st.integers(0, 30)) :]))


@pytest.mark.parametrize("kind", ["extxyz", "proteindatabank"])
def test_each_frame_is_a_structure(mof, kind):
    first, second = as_atoms(mof), as_atoms(mof)
    second.positions[0] += 0.05
    files = structures_in("run", written([first, second], kind).encode())
    assert [file.id for file in files] == ["run/no-1", "run/no-2"]
    one, other = (read_structure(file.content) for file in files)
    assert not np.allclose(one.fractional[0], other.fractional[0])
    assert np.allclose(one.fractional[1:], other.fractional[1:])


def test_frames_keep_their_names(mof):
    frames = [as_atoms(mof), as_atoms(mof)]
    frames[0].info["name"], frames[1].info["name"] = "a", "b"
    assert [file.id for file in structures_in("set", written(frames, "extxyz").encode())] == [
        "set/a",
        "set/b",
    ]


def test_a_cif_that_holds_a_shelx_file_is_read_as_a_cif():
    from tests.data.cif_text import cif

    text = f"{cif()}_shelx_res_file\n;\n{mof_5_shelx()};\n"
    assert counts(read_structure(text)) == counts(read_cif(cif()))
