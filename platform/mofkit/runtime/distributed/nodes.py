"""The cluster's nodes, and what they see."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cpus: int
    gpus: int
    is_managed_head: bool = False
    """The head of a cluster whose other nodes KubeRay or Ray's launcher adds."""

    def __str__(self) -> str:
        return f"{self.address} {self.id[:8]}"

    def places(self, threads: int, gpu: bool) -> int:
        """How many workers it holds."""
        return min(self.cpus // threads, self.gpus) if gpu else self.cpus // threads

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Takes no CPU, so it runs on a busy node too."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        here = NodeAffinitySchedulingStrategy(self.id, soft=True)
        return ray.remote(num_cpus=0, scheduling_strategy=here, **options)(function).remote(*arguments)


def live_nodes() -> list[Node]:
    import ray

    return [
        Node(
            node["NodeID"],
            node["NodeManagerAddress"],
            int(node["Resources"].get("CPU", 0)),
            int(node["Resources"].get("GPU", 0)),
            "node:__internal_head__" in node["Resources"] and "ray.io/node-group" in node["Labels"],
        )
        for node in ray.nodes()
        if node["Alive"]
    ]
