"""A real Ray cluster of several nodes on this machine, and ways to harm a run on it."""

import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.rigs.running import background, descendants, environment, run, unused_port, wait_for
from mofkit.runtime.distributed import local
from mofkit.runtime.storage import Location
from mofkit.training import checkpoint

# The setting that keeps Ray on loopback also makes `ray start` refuse a second node. Only that is lifted.
RAY = """
import types, ray.scripts.scripts as ray
ray.ray_constants = types.SimpleNamespace(**vars(ray.ray_constants) | {"ENABLE_RAY_CLUSTER": True})
ray.main()
"""


class Cluster:
    """A head and further nodes of one CPU each. Every node has a working folder of its own."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.port, self.nodes = folder, stack, unused_port(), []
        self.env = environment(RAY_TMPDIR=stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        ports = ("--port", self.port, "--dashboard-port", unused_port())
        self.head = stack.enter_context(self.background("mofkit", "cluster", "--cpus", 1, *ports))
        wait_for((folder / local.CLUSTER_FILE).exists, self.head)

    def add_node(self, wrapper=()):
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        start = (
            *(sys.executable, "-c", RAY, "start", "--block", "--disable-usage-stats", "--num-cpus=1"),
            *(f"--address={local.LOOPBACK}:{self.port}", f"--node-ip-address={local.LOOPBACK}"),
            *("--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"),
            f"--object-store-memory={2**30}",
        )
        env = self.env | local.environment() | {"PYTHONUNBUFFERED": "1"}
        node = self.stack.enter_context(background(*wrapper, *start, log=folder / "log", env=env, cwd=folder))
        wait_for(lambda: "Ray runtime started" in node.log.read_text(), node)
        self.nodes.append(node)

    def lose_node(self):
        """As a power cut would: all at once, with no goodbye."""
        node = self.nodes.pop()
        kill([*descendants(node), node])

    def processes(self, title="", roots=None):
        return titled(title, roots or [self.head, *self.nodes])

    def run(self, *command, **keywords):
        return run(*command, cwd=self.folder, env=self.env, **keywords)

    def background(self, *command):
        return background(*command, log=self.folder / f"{time.time_ns()}.log", cwd=self.folder, env=self.env)


@contextmanager
def two_nodes(folder):
    with ExitStack() as stack:
        cluster = Cluster(folder, stack)
        cluster.add_node()
        yield cluster


def titled(title, roots):
    found = []
    for process in (child for root in roots for child in descendants(root)):
        with suppress(psutil.Error):
            found += [process] * " ".join(process.cmdline()).startswith(title)
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def step_of(folder):
    """How far the one training job under a name's folder has come."""
    return max((checkpoint.latest_step(Location.of(job)) for job in folder.glob("*/*/")), default=0)


def freeze_in_checkpoint(workers, folder):
    """Stop the workers at a moment when a checkpoint is written but not yet in its place."""

    def caught():
        for worker in workers:
            worker.suspend()
        time.sleep(0.01)
        if any(file.stat().st_size > 50_000 for file in folder.glob("*/*/*/.*.partial")):
            return True
        for worker in workers:
            worker.resume()
        return False

    while not caught():
        time.sleep(0.002)


def disturbed(cluster, command, name, harms):
    """Run a training command to its end through `harms`, pairs of a victim and a moment. Returns its logs."""
    folder, logs, harms = cluster.folder / "runs" / name, [], list(harms)
    while True:
        with cluster.background(*command, "--name", name) as driver:
            logs.append(driver.log)
            while harms and driver.poll() is None:
                _harm(cluster, driver, folder, *harms.pop(0))
            if driver.wait(400) != -9:
                assert driver.returncode == 0 and not harms, driver.log.read_text()
                return [log.read_text() for log in logs]


def _harm(cluster, driver, folder, victim, moment):
    reached = step_of(folder)
    wait_for(lambda: step_of(folder) > reached, driver)
    workers = cluster.processes("ray::RayTrainWorker")
    if moment == "checkpoint":
        freeze_in_checkpoint(workers, folder)
    if victim == "worker":
        kill(workers[:1])
    elif victim == "node":
        cluster.lose_node()
    else:
        driver.kill()
        driver.wait()
    if moment == "checkpoint":
        # The head's worker may be the writer, and it must never finish.
        kill(workers)
    wait_for(lambda: not any(map(is_alive, workers)))
    if victim == "node":
        cluster.add_node()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
