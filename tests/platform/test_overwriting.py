"""No command writes over one of its inputs."""

import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import mofkit
from benchmarks.rigs.running import ROOT
from mofkit.tracking.finding import SHIPPED, bundles_in
from tests.data.crystals import small_cifs

MOF_5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn]&&pcu.cat0"
LABELS = f"id,mofid,band_gap\na,{MOF_5},1.5\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cifs").mkdir()
    Path("cifs/a.cif").write_text(next(iter(small_cifs().values())))
    for name in ("labels.csv", "cifs/labels.csv"):
        Path(name).write_text(LABELS)
    Path("link.csv").symlink_to("labels.csv")
    Path("hard.csv").hardlink_to("labels.csv")
    Path("linked").symlink_to("cifs")


def refused(command, *arguments, **options):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(mofkit.InputError, match=r"cannot write .* the input"):
        command(*arguments, **options)
    assert contents() == before


@pytest.mark.parametrize("name", ["labels.csv", "./labels.csv", "cifs/../labels.csv", "link.csv", "hard.csv"])
def test_a_table_is_kept_under_any_of_its_names(name, monkeypatch):
    refused(mofkit.predict, "qmof-bandgap", [MOF_5, "labels.csv"], out=name)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    refused(mofkit.identify, name, out="~/labels.csv")


def test_inputs_from_an_iterator_are_checked_and_still_read():
    refused(mofkit.identify, Path().glob("*.csv"), out="labels.csv")
    mofkit.identify(Path("cifs").glob("*.cif"), out="labels.csv")
    assert pd.read_csv("labels.csv")["id"].tolist() == ["a"]


@pytest.mark.parametrize("name", ["cifs/found.csv", "cifs/found.parquet"])
def test_in_an_input_folder_only_earlier_results_are_replaced(name):
    refused(mofkit.identify, "cifs", out="linked/labels.csv")
    refused(mofkit.identify, ".", out="cifs/labels.csv")
    mofkit.identify("cifs", out=name)
    Path("cifs/a.cif").rename("cifs/b.cif")
    mofkit.identify("cifs", out=name)
    assert (pd.read_csv if name.endswith("csv") else pd.read_parquet)(name)["id"].tolist() == ["b"]


def test_a_models_files_are_kept():
    shutil.copytree(bundles_in(SHIPPED / "qmof-bandgap")[-1], "model")
    Path("model/tested.csv").write_text("id,band_gap,note,error\n")
    Path("page.html").symlink_to("model/bundle.json")
    refused(mofkit.predict, "model", MOF_5, out="model/tested.csv")
    refused(mofkit.report, "model", out="page.html")


def test_a_corpus_keeps_its_files_and_is_not_replaced_while_it_holds_an_input():
    shutil.copytree(ROOT / "tests/stored/format-1/corpus", "corpus")
    refused(mofkit.identify, "corpus", out="corpus/labels.parquet")
    shutil.copytree("cifs", "corpus/cifs")
    refused(mofkit.prepare, table="corpus/labels.parquet", cifs="cifs", out="corpus", overwrite=True)
    refused(mofkit.prepare, cifs="corpus/cifs", out="cifs/../corpus", overwrite=True)


def test_screen_keeps_its_candidates_and_lists_of_blocks():
    Path("linkers.csv").write_text("OC(=O)c1ccc(cc1)C(=O)O\n")
    screen = partial(mofkit.screen, model="qmof-bandgap")
    refused(screen, "labels.csv", out="link.csv")
    refused(screen, nodes="Zn4O", linkers="linkers.csv", out="linkers.csv")
