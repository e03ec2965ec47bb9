"""The training loop below Ray: in the caller's process, and on two Gloo workers."""

import json
import pickle
import shutil
import signal
import sys
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.rigs.running import ROOT, environment, run
from mofkit.config.options import Finetune
from mofkit.runtime.distributed.resources import Allocation
from mofkit.runtime.storage import Location
from mofkit.training import checkpoint
from mofkit.training.setup import finetuning_recipe
from mofkit.training.trainer import train
from mofkit.training.worker import train_job

ALONE = Allocation(1, 1, False, 1)
OWN_NETWORK = """
ip link set lo up && ip link add lan type veth peer name nowhere && ip link set nowhere up
ip link set lan up && ip address add 192.0.2.2/32 dev lan && exec "$@"
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return shutil.copytree(ROOT / "tests/stored/format-1/corpus", tmp_path_factory.mktemp("own") / "corpus")


@pytest.fixture
def job_of(corpus, tmp_path):
    def job(name="job", model="moformer", **settings):
        options = {"target": "density", "model": model, "preset": "tiny"}
        settings = {"epochs": 3, "batch_size": 6} | settings
        recipe = finetuning_recipe(Finetune(corpus=corpus, name=name, set=settings, **options))
        return recipe.plan().job(Location.of(tmp_path / name))

    with chdir(tmp_path):
        yield job


def test_a_callers_torch_neither_changes_the_model_nor_is_changed(job_of):
    plain, other = job_of("plain", dropout=0.1), job_of("other", dropout=0.1)
    train_job(plain, lambda _: None, threads=1)
    threads, seeds = torch.get_num_threads(), torch.manual_seed(7).get_state()
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(3)
    try:
        with torch.no_grad():
            train_job(other, lambda _: None, threads=1)
        assert (torch.get_num_threads(), torch.get_default_dtype()) == (3, torch.float64)
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), seeds)
    np.testing.assert_equal(other.weights(), plain.weights())


@pytest.mark.parametrize("model", ["moformer", "stoich-xgb"])
def test_each_epoch_is_reported_and_the_last_after_its_weights(corpus, tmp_path, model):
    options = Finetune(
        corpus=corpus, name="a", target="density", model=model, preset="tiny", set={"epochs": 3}
    )
    job, seen = finetuning_recipe(options).plan().job(Location.of(tmp_path)), []
    train_job(job, lambda state: seen.append((len(state.history), job.weights_file.exists())), threads=1)
    assert seen[:2] == [(1, False), (2, False)] and seen[-1] == (3, True)
    assert job.folder.names() == ["history.json", "weights.safetensors"]


def test_ctrl_c_saves_a_checkpoint_in_mid_epoch_and_the_model_ends_as_it_would(job_of, monkeypatch):
    monkeypatch.setattr("mofkit.training.trainer.has_cluster", lambda: False)
    monkeypatch.setattr("mofkit.training.loop.SECONDS_BETWEEN_REPORTS", 0)
    calm, stopped = (job_of(name, batch_size=1, epochs=2, dropout=0.1) for name in ("calm", "stopped"))
    with pytest.raises(KeyboardInterrupt):
        train([stopped, calm], ALONE, lambda *_: signal.raise_signal(signal.SIGINT))
    assert checkpoint.latest_step(stopped.folder) == 10 < len(stopped.train.numbers)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert not calm.folder.exists()
    train([stopped, calm], ALONE)
    np.testing.assert_equal(stopped.weights(), calm.weights())


def test_a_job_of_mofkit_0_4_resumes_and_keeps_its_history(job_of, tmp_path):
    calm, old = job_of("calm"), job_of("old")
    train_job(calm, lambda _: None, threads=1)
    train_job(old, lambda _: True, threads=1)
    [folder] = (tmp_path / "old").iterdir()
    (folder / "state.safetensors").rename(folder.with_suffix(".safetensors"))
    for name in ("stop-1234abcd", "failure-1234abcd.txt"):
        (old.folder / name).write(b"")
    epochs = []
    train_job(old, lambda state: epochs.append(len(state.history)), threads=1)
    assert epochs[0] == 2
    np.testing.assert_equal(old.weights(), calm.weights())
    (tmp_path / "old/history.json").rename(tmp_path / "old/progress.json")
    assert len(old.history()) == 3


def test_one_worker_with_no_cluster_imports_no_ray(corpus, tmp_path):
    options = {"corpus": str(corpus), "target": "density", "preset": "tiny", "set": {"epochs": 1}}
    script = f"import mofkit, sys; mofkit.finetune(**{options}, name='own'); print('ray' in sys.modules)"
    done = run(sys.executable, "-c", script, cwd=tmp_path, env=environment(CUDA_VISIBLE_DEVICES=99))
    assert done.stdout == "False\n"
    assert "Training on the CPU, since no GPU can be used: torch" in done.stderr


def test_rays_own_list_of_checkpoints_does_not_outlast_a_kill(tmp_path):
    """The reason why `ray_train.fit` begins a new one."""
    from ray.train import CheckpointConfig, RunConfig
    from ray.train.v2._internal.execution.checkpoint.checkpoint_manager import CheckpointManager

    from mofkit.training.ray_train import SNAPSHOT

    storage = RunConfig(name="job", storage_path=str(tmp_path)).storage_context
    (tmp_path / "job" / SNAPSHOT).touch()  # As it is between being opened and written.
    with pytest.raises(Exception, match="Expecting value"):
        CheckpointManager(CheckpointConfig(), storage)


def on_two_workers(scene, job, folder, address="127.0.0.1", prefix=()):
    (file := folder / "job.pickle").write_bytes(pickle.dumps(job))
    run(*prefix, sys.executable, "-m", "tests.platform.peers", scene, file, address, cwd=ROOT)
    return [json.loads(file.read_text()) for file in sorted(folder.glob("?.json"))]


def test_nodes_meet_over_tcp_on_their_own_address_alone_and_train_the_same_model(job_of, tmp_path):
    if (
        not shutil.which("ip")
        or not shutil.which("unshare")
        or run("unshare", "-rn", "true", check=False).returncode
    ):
        pytest.skip("needs ip and network namespaces")
    # Some steps leave the first worker no row.
    job = job_of(model="cgcnn", precision="float64", optimiser="muon", atom_width=20, batch_size=2, epochs=1)
    job = replace(job, train=replace(job.train, **{name: rows[:7] for name, rows in vars(job.train).items()}))
    prefix = ("unshare", "-rn", "sh", "-ec", OWN_NETWORK, "sh")
    assert on_two_workers("trained", job, tmp_path, "192.0.2.2", prefix) == [["192.0.2.2"]] * 2
    train_job(alone := replace(job, folder=job.folder / "alone"), lambda _: None, threads=1)
    for name, weights in alone.weights().items():
        np.testing.assert_allclose(job.weights()[name], weights, atol=1e-6, err_msg=name)


def test_a_peer_lost_in_a_compiled_part_restarts_the_run(job_of, tmp_path):
    job = job_of(model="cgcnn", convolutions=1)
    assert on_two_workers("lost_in_compiled_part", job, tmp_path) == [["LostWorker", True]]


def test_running_out_of_memory_in_the_backward_pass_is_no_lost_peer(job_of, tmp_path):
    outcomes = on_two_workers("out_of_memory_in_backward", job_of(), tmp_path)
    assert outcomes == [["RuntimeError", False], ["LostWorker", True]]


def test_without_a_c_compiler_nothing_is_compiled(tmp_path):
    script = "import torch, mofkit_models.device as d; print(d.can_compile(torch.device('cpu')))"
    missing = dict.fromkeys(("CC", "CXX"), tmp_path / "none")
    env = environment(**missing, TORCHINDUCTOR_CACHE_DIR=tmp_path)
    assert run(sys.executable, "-c", script, env=env).stdout == "False\n"


def test_the_loop_and_the_networks_import_on_a_bare_gpu_machine():
    script = """
import sys
for name in "ase dscribe gemmi mlflow optuna pandas pydantic pymatgen ray rdkit scipy sklearn".split():
    sys.modules[name] = None
sys.modules.update(dict.fromkeys("spglib typer vesin xgboost yaml".split()))
import mofkit.training.loop, mofkit.training.worker, mofkit.data.corpus.cached_view
from mofkit_models.registry import ENCODERS, model_class
print(len([model_class(kind) for kind in ENCODERS]))
"""
    assert int(run(sys.executable, "-c", script).stdout) >= 4
