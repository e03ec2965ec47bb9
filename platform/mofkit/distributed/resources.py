"""What the cluster can give a training run."""

import os
from dataclasses import dataclass

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from mofkit.console import counted
from mofkit.storage import Location
from mofkit_data.errors import InputError

MOST_THREADS = 8
CPUS_PER_GPU = 4
# A cluster that grows on demand has more than it shows, and its owner says how much.
CAPACITY_VARIABLES = {"CPU": "MOFKIT_MAX_CPUS", "GPU": "MOFKIT_MAX_GPUS"}


@dataclass(frozen=True)
class Allocation:
    workers: int
    threads: int
    gpu: bool
    side_by_side: int
    """How many such runs fit at once."""


def capacity(resource: str) -> int:
    return int(os.environ.get(CAPACITY_VARIABLES[resource]) or ray.cluster_resources().get(resource, 0))


def allocate(workers: int | None, threads: int | None, device: str, runs: int) -> Allocation:
    """Share the cluster among `runs` runs that may go side by side."""
    cpus, gpus = capacity("CPU"), capacity("GPU")
    gpu = device == "gpu" or (device == "auto" and gpus > 0)
    workers = workers or (max(1, gpus // runs) if gpu else 1)
    if gpu and workers > gpus:
        raise InputError(f"this run needs {counted(workers, 'GPU')}, and the cluster has {gpus}")
    node_cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    if CAPACITY_VARIABLES["CPU"] in os.environ:
        node_cpus = [cpus]
    share = min(CPUS_PER_GPU, cpus // gpus) if gpu else min(MOST_THREADS, cpus // (workers * runs))

    def places(threads: int) -> int:
        return sum(count // threads for count in node_cpus)

    threads = threads or next((count for count in range(share, 1, -1) if places(count) >= workers), 1)
    if places(threads) < workers:
        raise InputError(
            f"this run needs {counted(workers, 'worker')} of {counted(threads, 'CPU')} each, and the "
            f"cluster's {counted(cpus, 'CPU')} hold {places(threads)}"
        )
    fitting = min(places(threads), gpus) if gpu else places(threads)
    return Allocation(workers, threads, gpu, min(runs, fitting // workers))


def has_queue() -> bool:
    """Whether some run waits for CPUs or GPUs that others hold."""
    return any(group["state"] == "PENDING" for group in ray.util.placement_group_table().values())


def require_shared(*files: Location) -> None:
    """Refuse at the start a run whose files some node cannot see."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    here = ray.get_runtime_context().get_node_id()
    look = ray.remote(num_cpus=0)(lambda: [file.uri for file in files if not file.exists()])
    answers = {
        node["NodeManagerAddress"] + " " + node["NodeID"][:8]: look.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote()
        for node in nodes
        if node["NodeID"] != here
    }
    for node, answer in answers.items():
        if missing := ray.get(answer):
            raise InputError(
                f"node {node} cannot see {missing[0]}; put the corpus and --storage on a disk that all "
                "nodes share, or in S3"
            )
