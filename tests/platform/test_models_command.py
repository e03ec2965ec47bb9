"""`mofkit models`, and the version that a bare name means."""

import os
import pty
import shutil
import sys
from pathlib import Path

import pytest

import mofkit
from benchmarks.rigs.running import ROOT
from mofkit.tracking.client import client
from mofkit.tracking.finding import LOGGED_BUNDLE
from mofkit.tracking.run import Run

BUNDLE = ROOT / "tests/stored/format-3/bundles/stoich-xgb"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two versions of `gap`, and a model of another tool."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("models"))
        for name in ("gap", "other"):
            client().create_registered_model(name)
        for name in ("gap", "gap", "other"):
            run = client().get_run(Run.open(None, name, {}).id).info
            client().log_artifacts(run.run_id, BUNDLE, f"model/{LOGGED_BUNDLE}" if name == "gap" else "files")
            client().create_model_version(name, f"{run.artifact_uri}/model", run.run_id)
        return Path.cwd()


@pytest.fixture
def store(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "project"))


def versions():
    return mofkit.models("list", "gap")["version"].unique().tolist()


def test_the_list_has_versions_aliases_and_scores(store, capsys):
    mofkit.models("alias", "gap/1", "paper")
    models = [mofkit.load(name) for name in ("gap", "gap@paper", "gap/1")]
    assert [model.name for model in models] == ["gap/2", "gap/1", "gap/1"]
    said = [line for line in capsys.readouterr().err.splitlines() if " is " in line]
    assert said == ["gap@paper is gap/1.", "gap is gap/2.", "gap@paper is gap/1."]
    rows, bundle = mofkit.models().set_index(["name", "version"]).sort_index(), models[0].bundle
    first = rows.loc[[("gap", 1)]].iloc[0]
    assert (first["aliases"], first["kind"], first["target"]) == (
        "paper",
        "stoich-xgb",
        bundle.targets[0].name,
    )
    assert first["mae"] == pytest.approx(bundle.scores[f"{first['target']}/mae"], 1e-3)
    assert "no bundle" in rows.loc["other", "note"].item()
    assert rows.loc["qmof-bandgap", "mae"].between(0.1, 0.4).all()


def test_listing_makes_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "topology" in mofkit.models()["name"].tolist()
    assert not [*tmp_path.iterdir()]


def test_an_export_is_the_model_without_its_labels(store):
    folder = mofkit.models("export", "gap/1", "shared/gap")
    assert mofkit.load(folder).bundle.model_dump() == mofkit.load("gap/1").bundle.model_dump()
    assert not [*mofkit.models("export", "qmof-bandgap", out="copy").rglob("*.parquet")]
    with pytest.raises(mofkit.InputError, match="exists already"):
        mofkit.models("export", "gap/2", folder)


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        (["delete", "gap/1"], {}, "add --yes to delete gap/1"),
        (["delete", "gap"], {"yes": True}, "2 versions; name one"),
        (["delete", "gap/1"], {"yes": True, "all": True}, "bare name"),
        (["delete", "gap/7"], {"yes": True}, "no version 7; it has 2, 1"),
        (["delete", "qmof-bandgap"], {"yes": True}, "is shipped"),
        (["alias", "gap"], {}, "alias MODEL ALIAS"),
        (["remove", "gap"], {}, "no action 'remove'"),
    ],
)
def test_a_doubtful_call_deletes_nothing(store, words, options, message):
    with pytest.raises(mofkit.InputError, match=message):
        mofkit.models(*words, **options)
    assert versions() == [2, 1]


def test_deleting_asks_on_a_terminal_and_no_number_is_used_again(store, monkeypatch):
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        keys.write(b"\ny\n")
        with pytest.raises(mofkit.InputError, match="nothing was deleted"):
            mofkit.models("delete", "gap/2")
        mofkit.models("delete", "gap/2")
    assert versions() == [1]
    mofkit.models("delete", "gap", all=True, yes=True)
    with pytest.raises(mofkit.InputError, match="no model 'gap'; the choices are: other"):
        mofkit.load("gap")
    assert int(client().create_model_version("gap", "elsewhere").version) == 3
