"""Ray on a shared machine: confined, with a long TMPDIR, a read-only HOME and a useless GPU."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.rigs.running import bound_by_permissions, environment, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines a process to some cores")

SCRIPT = """
import json, os, signal, mofkit, ray
from mofkit.runtime.distributed.connection import connect
from mofkit.runtime.distributed.resources import allocate

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
signal.signal(signal.SIGTERM, signal.default_int_handler)
connect()
seen = {"resources": ray.cluster_resources(), "gpu": allocate(None, None, "auto", 1).gpu}
seen["interruptible"] = signal.getsignal(signal.SIGTERM) is signal.default_int_handler
seen["home"] = ray.get(ray.remote(lambda: os.environ["HOME"]).remote())
try:
    allocate(None, None, "gpu", 1)
except mofkit.InputError as error:
    seen["refusal"] = str(error)
os.environ["MOFKIT_MAX_CPUS"] = "32"
seen["side_by_side"] = allocate(None, None, "cpu", 8).side_by_side
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    home, temporary = folder / "home", folder / ("t" * 70)
    home.mkdir(mode=0o555)
    temporary.mkdir()
    # Ray counts the card that this names, and no torch finds it.
    useless_card = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "CUDA_VISIBLE_DEVICES": 99}
    env = environment(HOME=home, TMPDIR=temporary, SLURM_MEM_PER_NODE=1024, **useless_card)
    env.pop("RAY_TMPDIR", None)
    done = run(*bound_by_permissions(sys.executable, "-c", SCRIPT), cwd=folder, env=env)
    return SimpleNamespace(**json.loads(done.stdout), said=done.stderr, own_home=home, temporary=temporary)


def test_ray_keeps_to_the_cores_and_memory_that_it_may_use(node):
    assert node.resources["CPU"] == node.side_by_side == 1
    assert node.resources["memory"] + node.resources["object_store_memory"] <= 2**30


def test_a_gpu_that_torch_cannot_use_is_passed_over_with_the_reason(node):
    assert (node.resources["GPU"], node.gpu) == (1, False)
    assert "Training on the CPU, since no GPU can be used: torch" in node.said
    assert "none can be used: torch" in node.refusal


def test_with_a_read_only_home_ray_still_has_the_file_that_keeps_it_off_the_network(node):
    assert not list(node.own_home.iterdir())
    assert (Path(node.home) / "ray_bootstrap_config.yaml").exists()


def test_rays_files_stay_in_a_long_tmpdir(node):
    assert list(node.temporary.glob("ray/session_*/logs/raylet.out"))


def test_a_schedulers_request_to_end_still_reaches_the_command(node):
    assert node.interruptible
