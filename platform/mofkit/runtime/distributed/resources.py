"""What this machine or the cluster can give a training run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mofkit.runtime.console import counted, say
from mofkit.runtime.distributed import allowance
from mofkit.runtime.distributed.connection import connect, has_cluster, ray_at_hand
from mofkit.runtime.distributed.gpus import gpu_faults, kernel_fault, own_gpus
from mofkit.runtime.distributed.local import LOOPBACK
from mofkit.runtime.distributed.nodes import Node, live_nodes
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError

MOST_THREADS = 8
CPUS_PER_GPU = 4


@dataclass(frozen=True)
class Allocation:
    workers: int
    threads: int
    gpu: bool
    side_by_side: int
    """How many such runs fit at once."""
    avoided_nodes: tuple[str, ...] = ()
    """The ids of those whose GPUs do not work."""

    @property
    def label_selector(self) -> dict[str, str] | None:
        return {"ray.io/node-id": f"!in({','.join(self.avoided_nodes)})"} if self.avoided_nodes else None


@dataclass(frozen=True)
class Capacity:
    nodes: Sequence[Node]
    max_cpus: int | None = None
    max_gpus: int | None = None
    """A cluster that grows on demand has more than it shows, and its owner says how much."""

    def places(self, threads: int, gpu: bool) -> int:
        """How many workers fit, each on one node. Nodes that are yet to come are like one that is up."""
        places = sum(node.places(threads, gpu) for node in self.nodes)
        if self.grows(gpu):
            useful = [node for node in self.nodes if node.places(threads, gpu)]
            places += max((self._room_for(node) * node.places(threads, gpu) for node in useful), default=0)
        if self.max_cpus is not None:
            places = min(places, self.max_cpus // threads)
        return min(places, self.max_gpus) if gpu and self.max_gpus is not None else places

    def grows(self, gpu: bool) -> bool:
        return bool(self.max_gpus if gpu else self.max_cpus)

    def _room_for(self, kind: Node) -> int:
        counts = []
        if self.max_cpus is not None:
            counts.append((self.max_cpus - sum(node.cpus for node in self.nodes)) // kind.cpus)
        if self.max_gpus is not None and kind.gpus:
            counts.append((self.max_gpus - sum(node.gpus for node in self.nodes)) // kind.gpus)
        return max(0, min(counts))

    def share(self, workers: int | None, threads: int | None, gpu: bool, runs: int) -> Allocation:
        """Share it among `runs` runs that may go side by side."""
        most = self.places(threads or 1, gpu)
        workers = workers or (max(1, most // runs) if gpu else 1)
        if most < workers:
            raise InputError(self._shortage(workers, threads or 1, gpu))
        # As many threads as leave no GPU idle, or no run waiting.
        wanted, limit = (most, CPUS_PER_GPU) if gpu else (workers * runs, MOST_THREADS)
        threads = threads or next((n for n in range(limit, 1, -1) if self.places(n, gpu) >= wanted), 1)
        return Allocation(workers, threads, gpu, min(runs, self.places(threads, gpu) // workers))

    def _shortage(self, workers: int, threads: int, gpu: bool) -> str:
        gpus = sum(node.gpus for node in self.nodes) if self.max_gpus is None else self.max_gpus
        if gpu and gpus < workers:
            return f"this run needs {counted(workers, 'GPU')}, and the cluster has {gpus}"
        largest = max((node.cpus for node in self.nodes if node.gpus or not gpu), default=0)
        each = f"{counted(threads, 'CPU')}{' and a GPU' if gpu else ''}"
        if largest < threads:
            kind = "node with a GPU" if gpu else "node"
            return f"a worker needs {each} on one node, and the largest {kind} has {counted(largest, 'CPU')}"
        return (
            f"this run needs {counted(workers, 'worker')} of {each} each, and the cluster's nodes hold "
            f"{self.places(threads, gpu)}"
        )


def allocate(workers: int | None, threads: int | None, device: str, runs: int) -> Allocation:
    """Starts Ray only to try several GPUs: this process would keep memory on each card that it tried."""
    on_ray = ray_at_hand()
    cards = 0 if device == "cpu" or on_ray else own_gpus()
    cards = min(cards, 1) if workers == runs == 1 else cards
    if on_ray := on_ray or cards > 1:
        connect()

    def capacity_for(gpu: bool) -> Capacity:
        if on_ray:
            return _capacity(threads or 1, gpu)
        own = Node("", LOOPBACK, allowance.worker_cpus(), cards)
        return Capacity([own], _declared("CPU", own.cpus), _declared("GPU", own.gpus))

    if device != "cpu":
        capacity = capacity_for(gpu=True)
        if on_ray:
            faults = gpu_faults(capacity.nodes)
        else:
            faults = {capacity.nodes[0]: fault} if cards and (fault := kernel_fault(cards)) else {}
        causes = [
            fault if len(capacity.nodes) == 1 else f"on node {node}, {fault}"
            for node, fault in faults.items()
        ]
        capacity = replace(capacity, nodes=[node for node in capacity.nodes if node not in faults])
        if capacity.places(1, gpu=True):
            for cause in causes:
                say(f"Leaving out a node's GPUs: {cause}.")
            allocation = capacity.share(workers, threads, True, runs)
            return replace(allocation, avoided_nodes=tuple(node.id for node in faults))
        causes += [
            f"node {node} has a GPU but no CPU" for node in capacity.nodes if node.gpus and not node.cpus
        ]
        if device == "gpu" and causes:
            raise InputError(
                f"this run needs {counted(workers or 1, 'GPU')}, and none can be used: {causes[0]}"
            )
        if device == "gpu":
            return capacity.share(workers, threads, True, runs)
        if causes:
            say(f"Training on the CPU, since no GPU can be used: {causes[0]}.")
    return capacity_for(gpu=False).share(workers, threads, False, runs)


def with_a_spare_core(allocation: Allocation) -> Allocation:
    """A network's threads meet at every operation, so one that shares its core holds up all of them."""
    takes_all = not allocation.gpu and not has_cluster() and allocation.threads == allowance.worker_cpus()
    return replace(allocation, threads=max(1, allocation.threads - 1)) if takes_all else allocation


def _capacity(threads: int, gpu: bool) -> Capacity:
    """Ray does not tell what nodes an autoscaler can add, so where none is up to judge by, one is called."""
    import ray

    # A command's own Ray never grows.
    limits = {} if has_cluster() else {"GPU": 0} | ray.cluster_resources()
    capacity = Capacity(live_nodes(), *(_declared(name, limits.get(name)) for name in ("CPU", "GPU")))
    known = [node for node in capacity.nodes if (node.gpus if gpu else node.cpus)]
    could_fit = capacity.grows(gpu) and threads <= (capacity.max_cpus or threads)
    if could_fit and all(node.is_managed_head and not node.places(threads, gpu) for node in known):
        say(f"Waiting for the cluster to add a node with {'a GPU' if gpu else counted(threads, 'CPU')}.")
        ray.get(ray.remote(num_cpus=1 if gpu else threads, num_gpus=int(gpu))(lambda: None).remote())
        return replace(capacity, nodes=live_nodes())
    return capacity


def _declared(resource: str, limit: float | None) -> int | None:
    if not (value := os.environ.get(variable := f"MOFKIT_MAX_{resource}S")):
        return None
    if not value.isdecimal():
        raise InputError(f"{variable} must be a whole number, not {value!r}")
    return int(value) if limit is None else min(int(value), int(limit))


def require_shared(*files: Location) -> None:
    """Refuse at the start a run whose files some node cannot see."""
    if not has_cluster():
        return
    import ray

    here = ray.get_runtime_context().get_node_id()
    answers = {
        node: node.submit(lambda: [file.uri for file in files if not file.exists()])
        for node in live_nodes()
        if node.cpus and node.id != here
    }
    for node, answer in answers.items():
        if missing := ray.get(answer):
            raise InputError(
                f"node {node} cannot see {missing[0]}; put the corpus and --storage on a disk that all "
                "nodes share, or in S3"
            )
