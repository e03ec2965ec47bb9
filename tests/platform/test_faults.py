"""What a run survives. `benchmarks/faults.py` has the longer cases."""

import resource
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient
from safetensors.numpy import load_file

import mofkit
from benchmarks.rigs.nodes import disturbed, is_alive, step_of, titled, two_nodes
from benchmarks.rigs.running import ROOT, background, descendants, run, wait_for
from mofkit.runtime.storage import Location
from mofkit.tracking.client import client
from mofkit.training import checkpoint

EPOCHS = 20
LONG = ("--target", "density", "--model", "moformer", "--preset", "tiny")
LONG += ("--set", "threads=1", "dropout=0.1", "batch_size=12", "checkpoint_seconds=0")


def final_weights(folder):
    [file] = folder.glob("*/*/weights.safetensors")
    return load_file(file)


def test_a_lost_node_and_driver_leave_the_model_as_it_would_be(tmp_path):
    corpus = shutil.copytree(ROOT / "tests/stored/format-1/corpus", tmp_path / "corpus")
    command = ("mofkit", "finetune", "--corpus", corpus, *LONG, f"epochs={EPOCHS}", "--workers", 2)
    with two_nodes(tmp_path) as cluster:
        cluster.run(*command, "--name", "calm")
        harms = [("node", "checkpoint"), ("driver", "epoch")]
        first, second = disturbed(cluster, command, "stormy", harms)
    assert "resuming from step" in second and "resuming" not in first
    np.testing.assert_equal(final_weights(tmp_path / "runs/stormy"), final_weights(tmp_path / "runs/calm"))
    assert not list(tmp_path.glob("runs/stormy/*/*/checkpoint-*"))

    store = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    [version] = store.search_model_versions("name = 'stormy'")
    [record] = store.search_runs([store.get_run(version.run_id).info.experiment_id], "run_name = 'stormy'")
    assert record.info.status == "FINISHED"
    assert sorted(point.step for point in store.get_metric_history(version.run_id, "val_error")) == [
        *range(1, EPOCHS + 1)
    ]


def test_an_interrupted_run_is_marked_and_resumes_on_other_workers_only_if_unchanged(corpus, capsys):
    command = ("mofkit", "finetune", "--corpus", corpus, "--name", "paused", *LONG, f"epochs={EPOCHS}")
    with background(*command, log="paused.log") as driver:
        wait_for(lambda: step_of(Path("runs/paused")), driver)
        driver.send_signal(signal.SIGTERM)
        assert driver.wait(60) != 0
    assert "Traceback" not in driver.log.read_text()
    [record] = client().search_runs(
        [client().get_experiment_by_name("mofkit").experiment_id], "run_name = 'paused'"
    )
    assert record.info.status == "KILLED"
    assert len(list(Path("runs/paused").glob("*/*/checkpoint-*"))) <= checkpoint.KEPT

    settings = {"threads": 1, "dropout": 0.1, "batch_size": 12, "epochs": EPOCHS}
    options = {"corpus": corpus, "name": "paused", "target": "density", "model": "moformer", "preset": "tiny"}
    with pytest.raises(mofkit.InputError, match="NaN"):
        mofkit.finetune(**options, set=settings | {"learning_rate": 1e30, "clip": None})
    said = capsys.readouterr().err
    assert "differs in train.learning_rate, train.clip" in said and "resuming" not in said
    assert client().search_runs([record.info.experiment_id], "run_name = 'paused' and status = 'FAILED'")

    resumed = mofkit.finetune(**options, set=settings, workers=2)
    assert "resuming from step" in capsys.readouterr().err
    assert (resumed.model, resumed.run_id) == ("paused/1", record.info.run_id)


def test_a_commands_own_ray_dies_with_it(tmp_path, project):
    command = ("mofkit", "prepare", "--cifs", "core-mof", "--out", "corpus")
    with background(*command, log=tmp_path / "log", cwd=tmp_path) as driver:
        wait_for(lambda: titled("ray::MapBatches", [driver]), driver)
        ray = descendants(driver)
        driver.kill()
        wait_for(lambda: not any(map(is_alive, ray)), seconds=45)
    assert len(ray) > 3
    with pytest.raises(mofkit.InputError, match="corpus"):
        mofkit.finetune(corpus=tmp_path / "corpus", target="density", name="none")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 5}, "5 workers of 1 CPU each"), ({"workers": 999, "set": {"device": "gpu"}}, "999 GPUs")],
)
def test_more_than_the_cluster_has_is_refused(corpus, options, message):
    with pytest.raises(mofkit.InputError, match=message):
        mofkit.finetune(corpus=corpus, target="density", name="greedy", preset="tiny", **options)


def test_two_commands_at_once_share_a_new_store(tmp_path):
    script = "from mofkit.tracking.client import client; print(len(client().search_experiments()))"
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda _: run(sys.executable, "-c", script, cwd=tmp_path).stdout, range(2))
    assert list(both) == ["1\n", "1\n"]


def test_a_checkpoint_that_cannot_be_written_leaves_the_last_one(tmp_path):
    folder, weights = Location.of(tmp_path), {"weight": np.ones(10_000, np.float32)}
    checkpoint.Checkpoint(step=1, network=weights).write(folder)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, limits[1]))
    try:
        with pytest.raises(OSError, match="checkpoint-0000000002"):
            checkpoint.Checkpoint(step=2, network=weights).write(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_equal(checkpoint.read_latest(folder).network, weights)
    checkpoint.prune(folder, checkpoint.KEPT)
    assert folder.names() == ["checkpoint-0000000001"]
