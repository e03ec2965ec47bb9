"""The command line, with the shipped models. None of it needs Ray or a store."""

import csv
import io
import re
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mofkit
from benchmarks.rigs.running import ROOT, environment, run
from mofkit.cli import main
from mofkit.data.outputs import write
from tests.data.crystals import small_cifs

MOF_5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.pcu.cat0"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.cif").write_text(next(iter(small_cifs().values())))


@pytest.fixture
def command(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as end:
            main(arguments)
        said = capsys.readouterr()
        return end.value.code, list(csv.DictReader(io.StringIO(said.out))), said.err

    return command


def test_rows_keep_their_order_and_a_bad_one_its_place(command):
    status, rows, said = command("predict", "qmof-bandgap", MOF_5, "C1(&&pcu", "my.cif")
    assert status == 0
    assert list(rows[0]) == [
        "id",
        *(f"band_gap{end}" for end in ("", "_std", "_lo", "_hi")),
        "in_domain",
        "note",
        "error",
    ]
    assert [(row["id"], bool(row["error"])) for row in rows] == [
        (MOF_5, False),
        ("C1(&&pcu", True),
        ("my", False),
    ]
    # PBE gives MOF-5 a gap of about 3.5 eV.
    assert float(rows[0]["band_gap_lo"]) < float(rows[0]["band_gap"]) == pytest.approx(3.5, abs=0.5)
    assert "1 of 3 rows" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "qmof-bandgab", "my.cif"], "did you mean 'qmof-bandgap'"),
        (["predict", "qmof-bandgap", "mine.cif"], "did you mean 'my.cif'"),
        (["predict", "qmof-bandgap", "C1(&&pcu"], "no row could be used"),
        (["predict", "qmof-bandgap", "my.cif", "--out", "gaps.xls"], ".csv or .parquet"),
        (["predict", "qmof-bandgap", "my.cif", "--ot", "gaps.csv"], "--out"),
        (["predict", "mofkit-twins", "my.cif"], "finetune --from"),
        (["identify", MOF_5], "no CIF"),
        (["prepare", "--out", "corpus"], "give a --table, --cifs, or both"),
    ],
)
def test_a_wrong_call_ends_with_one_message(command, arguments, message, tmp_path):
    status, _, said = command(*arguments)
    assert status
    assert message in f"{status} {said}"
    assert [path.name for path in tmp_path.iterdir()] == ["my.cif"]


def test_a_missing_library_ends_with_one_message(command, monkeypatch):
    pd.DataFrame({"mofid": [MOF_5]}).to_excel("a.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "cannot be imported (import of openpyxl" in command("identify", "a.xlsx")[0]


def test_results_are_utf_8_under_any_locale(tmp_path):
    (tmp_path / "my.cif").rename("α.cif")
    done = run(
        sys.executable,
        "-m",
        "mofkit",
        "identify",
        ".",
        env=environment(PYTHONIOENCODING="cp1252"),
        encoding="utf-8",
    )
    assert done.stdout.splitlines()[1].startswith("α,")


def test_what_a_library_prints_stays_out_of_the_results(capsys):
    def noisy():
        print("(raylet) a node died")
        yield pa.table({"id": ["a"], "error": pa.nulls(1, pa.string())})

    write(noisy(), None)
    assert capsys.readouterr().out.split() == ["id,error", "a,"]


def test_help_and_prediction_load_neither_ray_nor_mlflow():
    def imported(*arguments):
        trace = run(sys.executable, "-X", "importtime", "-m", "mofkit", *arguments).stderr
        return set(re.findall(r"\| +(\w+)$", trace, re.MULTILINE))

    assert not imported("--help") & {"torch", "numpy", "ray", "mlflow"}
    assert imported("predict", "qmof-bandgap", "my.cif") & {"torch", "ray", "mlflow"} == {"torch"}


def test_the_readmes_predictions_run(tmp_path):
    lines = re.findall(
        r"^    (mofkit (?:predict|identify|describe) (?:qmof|uptake|topo|my).*)",
        (ROOT / "README.md").read_text(),
        re.M,
    )
    assert len(lines) >= 3
    for line in lines:
        [row] = csv.DictReader(io.StringIO(run("sh", "-c", line).stdout))
        assert not row["error"]


def test_uptakes_are_never_negative():
    dense = "[O-]C(=O)C(=O)[O-].[Zn][Zn] MOFid-v1.pcu.cat3"
    numbers = mofkit.predict("hmof-uptake", [MOF_5, dense]).select_dtypes("float")
    assert numbers.shape == (2, 40)
    assert (numbers >= 0).all(axis=None)


def test_every_saved_cif_gives_what_the_clean_one_gives(shared):
    rows = mofkit.predict("qmof-bandgap", shared / "inputs/cif").set_index("id")
    mofids = mofkit.identify(shared / "inputs/cif").set_index("id")["mofid"]
    good = ~rows.index.str.startswith("bad-")
    assert (rows["error"].isna() == good).all()
    np.testing.assert_allclose(rows["band_gap"][good], rows["band_gap"]["clean"], atol=1e-4)
    assert set(mofids[good]) == {mofids["clean"]}
    assert "Co" in rows["note"]["shared-site"]
    assert "cell" in rows["error"]["bad-no-cell"]


def test_every_saved_table_gives_what_the_clean_one_gives(shared, command):
    def predicted(name):
        return command("predict", "qmof-bandgap", str(shared / name))[1]

    clean = predicted("inputs/tables/clean.csv")
    assert [row["id"] for row in clean] == ["007", "1e3", "NA"]
    for name in ("spreadsheet", "no-header", "other-spelling"):
        assert [row["band_gap"] for row in predicted(f"inputs/tables/{name}.csv")] == [
            row["band_gap"] for row in clean
        ]
    odd = predicted("inputs/tables/odd-rows.csv")
    assert len(odd) == 8
    assert {row["id"] for row in odd if not row["band_gap"]} == {"open-ring", "no-mof", "blank"}
    assert "'=1+1" in [row["id"] for row in odd]
    assert sum(bool(row["band_gap"]) for row in predicted("data/qmof/published_table_sample.csv")) > 50
