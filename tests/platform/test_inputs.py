"""Data frames, Series, structure objects and files of other formats as input. None of it needs Ray."""

import gzip
from pathlib import Path

import ase.io
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pymatgen.core import Molecule

import mofkit
from mofkit.data.inputs import read_inputs
from tests.data.crystals import as_pymatgen, small_cifs, small_mofs

MOFIDS = [
    "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn]&&pcu.cat0",
    "[Cu][Cu].[O-]C(=O)c1cc(cc(c1)C(=O)[O-])C(=O)[O-]&&tbo.cat0",
    "CC1=NC=C[N]1.[Zn]&&sod.cat0",
]
INDEXES = [
    pd.Index([2, 0, 1]),
    pd.Index(["a", "a", "b"]),
    pd.MultiIndex.from_tuples([("x", 2), ("x", 1), ("y", 1)], names=["set", None]),
]


@pytest.fixture(scope="module")
def model():
    return mofkit.load("qmof-bandgap")


@pytest.fixture(scope="module")
def texts():
    return list(small_cifs(2, 70).values())


@pytest.fixture(scope="module")
def crystals():
    return [as_pymatgen(mof) for mof in small_mofs(2, 70)]


@pytest.fixture(scope="module")
def gaps(model, texts):
    gaps = model.predict(texts)["band_gap"].to_numpy()
    assert abs(gaps[0] - gaps[1]) > 0.01
    return gaps


def records(inputs, *columns, **options):
    return [row for chunk in read_inputs(inputs, columns, **options) for row in chunk.to_pylist()]


@pytest.mark.parametrize("index", INDEXES)
def test_results_line_up_with_a_frame_or_series(model, index):
    frame = pd.DataFrame({"mofid": MOFIDS}, index)
    for inputs in (frame, frame["mofid"]):
        frame["p"] = model.predict(inputs)["band_gap"]
        assert frame["p"].tolist() == model.predict(MOFIDS)["band_gap"].tolist()


def test_every_function_keeps_the_index(texts):
    frame = pd.DataFrame({"mofid": MOFIDS[:2], "cif": texts}, [7, 3])
    assert mofkit.predict("qmof-bandgap", frame).index.tolist() == [7, 3]
    assert mofkit.identify(frame).index.tolist() == [7, 3]
    screened = mofkit.screen(frame[["mofid"]], model="qmof-bandgap", nodes="Zr6", linkers="OC(=O)C=CC(=O)O")
    assert screened.index.tolist() == [7, 3, "Zr6.OC(=O)C=CC(=O)O"]


def test_each_cell_of_a_series_gives_one_row(model, texts, gaps, tmp_path):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.cif").write_text(text)
    results = model.predict(pd.Series([tmp_path, None, "gone.cif", tmp_path / "1.cif"], [9, 8, 7, 6]))
    assert results["error"].notna().to_dict() == {9: True, 8: True, 7: True, 6: False}
    assert results["band_gap"][6] == pytest.approx(gaps[1], abs=1e-4)


@pytest.mark.parametrize(
    "columns",
    [
        {"Name": ["007", "NA", "c"], "info.mofid.mofid": MOFIDS},
        {"qmof_id": [*"abc"], "name": [*"xyz"], " MOFid": MOFIDS, "cif": ["a.cif", "b.cif", "c.cif"]},
        {"refcode": [*"abc"], "SMILES": [mofid.partition("&")[0] for mofid in MOFIDS]},
        {"mofid": MOFIDS, "cif": ["", "n/a", " "]},
    ],
)
def test_a_frames_columns_are_found_as_a_files_are(columns, tmp_path):
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "a.csv", index=False)
    expected = records(tmp_path / "a.csv")
    assert all(row["mofid"] and not row.get("cif") for row in expected)
    for same in (frame, frame.astype(object), frame.set_index(frame.columns[0]), pa.table(columns)):
        assert records(same) == expected


def test_a_frame_keeps_every_row_and_whole_numbers():
    frame = pd.DataFrame({"id": [7, None, 20240101123456], "mofid": [MOFIDS[0], None, "mofid"]})
    frame["when"], frame["bin"] = pd.Timestamp(0), pd.cut([1, 2, 3], 2)
    for same in (frame, frame.astype(object)):
        assert [row["id"] for row in records(same)] == ["7", None, "20240101123456"]


def test_an_ambiguous_frame_is_refused_until_its_column_is_named(model):
    frame = pd.DataFrame({"old": MOFIDS[:1], "new": MOFIDS[2:]})
    with pytest.raises(mofkit.InputError, match="'old', 'new' could each hold the MOFids"):
        model.predict(frame)
    assert model.predict(frame, mofid_column="new")["band_gap"][0] == model.predict(MOFIDS[2])["band_gap"][0]


def test_structures_as_objects_and_in_columns(model, texts, crystals, gaps, tmp_path):
    atoms = [crystal.to_ase_atoms() for crystal in crystals]
    np.testing.assert_allclose(model.predict(atoms[0])["band_gap"], gaps[:1], atol=1e-3)
    pd.DataFrame({"name": [*"ab"], "structure": texts}).to_csv(tmp_path / "a.csv")
    for inputs in (atoms, "\n".join(texts), tmp_path / "a.csv"):
        np.testing.assert_allclose(model.predict(inputs)["band_gap"], gaps, atol=1e-3)
    for cells in (texts, crystals, atoms, [texts[0], atoms[1]]):
        frame = pd.DataFrame({"name": [*"ab"], "structure": pd.Series(cells, dtype=object), "P": [1, 2.5]})
        np.testing.assert_allclose(model.predict(frame)["band_gap"], gaps, atol=1e-3)
        assert [(row["id"], row["p"]) for row in records(frame, "p")] == [("a", "1"), ("b", "2.5")]


def test_a_molecule_is_one_row_with_an_error():
    for water in (molecule := Molecule("OHH", np.eye(3)), molecule.to_ase_atoms()):
        [row] = records(water)
        assert "cell" in row["error"]


def test_files_of_other_formats(model, texts, crystals, gaps, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ase.io.write("POSCAR", crystals[0].to_ase_atoms())
    ase.io.write("b.extxyz", crystals[1].to_ase_atoms())
    Path("c.cif.gz").write_bytes(gzip.compress(texts[0].encode()))
    Path("d.cif.txt").write_text(texts[1])
    Path("e.cif").write_text("\n".join(texts))
    Path("notes.docx").touch()
    for inputs in (["POSCAR", "b.extxyz", "c.cif.gz", "d.cif.txt", "e.cif"], "."):
        np.testing.assert_allclose(model.predict(inputs)["band_gap"], np.tile(gaps, 3), atol=1e-3)
    assert "Skipped 1 file" in capsys.readouterr().err
    with pytest.raises(mofkit.InputError, match="no file or folder"):
        model.predict("MIL-53(Al).pdb")


def test_sheet_on_every_command_that_gives_rows(texts, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for name in ("old", "new"):
            pd.DataFrame({"id": [name], "mofid": MOFIDS[0], "cif": texts[0]}).to_excel(book, sheet_name=name)
    with pytest.raises(mofkit.InputError, match="--sheet"):
        mofkit.identify(path)
    assert mofkit.identify(path, sheet="new")["id"].tolist() == ["new"]
    assert mofkit.predict("qmof-bandgap", path, sheet="new")["id"].tolist() == ["new"]
    assert mofkit.screen(path, model="qmof-bandgap", sheet="new")["id"].tolist() == ["new"]
    with pytest.raises(mofkit.InputError, match="workbook, and none is given"):
        mofkit.predict("qmof-bandgap", MOFIDS, sheet="new")
