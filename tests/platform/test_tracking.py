"""The project's MLflow and Optuna stores: where they lie, how they move, and what names they take."""

import shutil
import sys
from pathlib import Path

import optuna
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mlflow import MlflowClient
from mlflow.utils.validation import _validate_metric
from packaging.requirements import Requirement

import mofkit
from benchmarks.rigs.running import ROOT, bound_by_permissions, run
from mofkit.runtime import project
from mofkit.tracking.client import client
from mofkit.tracking.registry import _requirements, register
from mofkit.tracking.run import Run, metric_key

BUNDLES = ROOT / "tests/stored/format-3/bundles"
AWKWARD = "my%20mofs? it's #2"


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A store as release 0.4.0 left it, through MLflow alone: one registered model and one unfinished run."""
    folder = tmp_path_factory.mktemp("original")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        store = MlflowClient(*[f"sqlite:///{folder}/mlflow.db"] * 2)
        experiment = store.create_experiment("mofkit")
        finished, _ = (
            store.create_run(experiment, tags={"mofkit.code_version": "0.4.0"}, run_name=name).info
            for name in ("gap", "unfinished")
        )
        store.log_artifacts(finished.run_id, BUNDLES / "stoich-xgb", "model/artifacts/bundle")
        store.create_registered_model("gap")
        store.create_model_version("gap", f"{finished.artifact_uri}/model", finished.run_id)
    return folder


@pytest.fixture
def copy(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / AWKWARD))
    return Path.cwd()


def run_named(name):
    [found] = client().search_runs(
        [client().get_experiment_by_name("mofkit").experiment_id], f"run_name = '{name}'"
    )
    return found.info.run_id


def test_a_copy_neither_writes_into_the_original_nor_reads_from_it(original, copy):
    before = files(original)
    mofkit.report("gap")
    assert (
        register("gap", BUNDLES / "stoich-xgb", Run.open(run_named("unfinished"), "unfinished", {}).id) == 2
    )
    client().log_text(Run.open(None, "new", {}).id, "text", "new.txt")
    assert files(original) == before
    assert {"report.html", "MLmodel", "new.txt"} <= {file.name for file in files(copy / "mlruns")}
    assert list(copy.parent.iterdir()) == [copy]

    shutil.rmtree(copy / "mlruns/1" / run_named("gap"))
    with pytest.raises(mofkit.InputError):
        mofkit.load("gap/1")


def test_a_project_that_moves_again_and_again_keeps_its_models(copy, monkeypatch):
    expected = mofkit.load(BUNDLES / "stoich-xgb").bundle
    for name in ("plain", "a b", "b?c"):
        monkeypatch.chdir(Path.cwd().rename(copy.with_name(name)))
        assert mofkit.load("gap/1").bundle == expected
        client().log_text(Run.open(None, name, {}).id, "text", "new.txt")
        assert list(copy.parent.iterdir()) == [Path.cwd()]


def test_a_read_only_copy_gives_its_own_models(copy):
    for path in (copy, copy / "mlflow.db"):
        path.chmod(0o555)
    script = "from mofkit.tracking.registry import *; print(download_bundle(find_version('gap', []), None))"
    assert run(*bound_by_permissions(sys.executable, "-c", script)).stdout.startswith(f"{copy}/mlruns/")


def test_a_store_that_was_kept_apart_from_its_artifacts_still_finds_them(original, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(original / 'mlflow.db', tmp_path)}")
    assert mofkit.load("gap/1").bundle.targets


def test_new_stores_lie_in_the_project_whatever_its_path(tmp_path, monkeypatch):
    (folder := tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(folder)
    client().log_text(Run.open(None, "first", {}).id, "text", "new.txt")
    optuna.create_study(storage=project.study_uri())
    assert list(tmp_path.iterdir()) == [folder]
    assert {file.name for file in files(folder)} == {"mlflow.db", "optuna.db", "new.txt"}


def test_a_deleted_experiment_stays_deleted_and_a_new_one_takes_its_name(copy):
    for _ in range(2):
        old = client().get_experiment_by_name("mofkit").experiment_id
        client().delete_experiment(old)
        new = Run.open(None, "again", {"seed": 0})
        new.log({"mae": 1.0})
        assert run_named("again") == new.id
        assert client().get_experiment(old).lifecycle_stage == "deleted"
    assert mofkit.load("gap/1").bundle.targets


def test_an_epoch_that_ends_while_mlflow_is_written_to_is_logged_next(copy, monkeypatch):
    tracked, history = Run.open(None, "growing", {}), [{"val_error": 0.3, "time": 1}]
    later, write = [{"val_error": 0.2, "time": 2}], tracked.store.log_batch

    def write_while_training(*arguments):
        write(*arguments)
        if later:
            history.append(later.pop())

    monkeypatch.setattr(tracked.store, "log_batch", write_while_training)
    with tracked.following({"": history}):
        pass
    logged = client().get_metric_history(tracked.id, "val_error")
    assert [(point.step, point.value) for point in logged] == [(1, 0.3), (2, 0.2)]


def test_targets_with_alike_or_long_names_keep_their_own_scores(copy):
    targets = ["Q<1", "Q>1", "Q_1", "x" * 300 + "a", "x" * 300 + "b", "../up", "a/./b"]
    scored = Run.open(None, "scored", {"targets": targets * 30})
    scored.log({f"{target}/mae": number for number, target in enumerate(targets)})
    logged = client().get_run(scored.id).data.metrics
    assert sorted(logged.values()) == [*range(len(targets))]
    assert logged["Q_1/mae"] == 2 and all(key.endswith("/mae") for key in logged)


@given(
    st.sets(st.text("a./ <>µ:\n", min_size=1, max_size=6) | st.text(min_size=1, max_size=400), max_size=30)
)
@example({"/", "//", ".", "a/", "a/..", "a" * 251, "a" * 300 + "/" + "b" * 300})
def test_every_name_has_a_valid_key_of_its_own(names):
    keys = {metric_key(name) for name in names}
    assert len(keys) == len(names)
    for key in keys:
        _validate_metric(key, 0.0, 0, 0)


@pytest.mark.parametrize(
    ("kind", "system", "expected"),
    [("cgcnn", "Linux", []), ("stoich-xgb", "Linux", ["xgboost-cpu"]), ("stoich-xgb", "Darwin", ["xgboost"])],
)
def test_a_logged_model_asks_for_an_xgboost_that_exists_and_only_for_trees(kind, system, expected):
    asked = map(Requirement, _requirements(mofkit.load(BUNDLES / kind)))
    names = [one.name for one in asked if not one.marker or one.marker.evaluate({"platform_system": system})]
    assert [name for name in names if "xgboost" in name] == expected
