"""Whether torch can use the GPUs that Ray counts: Ray counts Apple's, and any card that has a driver."""

import os
import platform
import warnings
from collections.abc import Sequence
from pathlib import Path

from mofkit.runtime.distributed import allowance
from mofkit.runtime.distributed.nodes import Node

SECONDS_TO_ANSWER = 300


def own_gpus() -> int:
    """How many cards this process was given. Those that torch does not see count as one, to say why."""
    import torch

    if allowance.was_given_no_gpu():
        return 0
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        has_card = named.startswith((*"0123456789", "GPU-", "MIG-"))
    else:
        has_card = any(Path("/dev").glob("nvidia[0-9]*")) or platform.machine() == "arm64"  # Apple's.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count() or int(has_card)


def gpu_faults(nodes: Sequence[Node]) -> dict[Node, str]:
    """Why each node whose GPUs do not all run a kernel cannot train on them."""
    import ray
    from ray.exceptions import RayError
    from ray.experimental import internal_kv

    # The cluster remembers a pass: a card that another run has filled since then might fail the test.
    # Each test's process ends afterwards, and so frees the cards.
    tests = {
        node: node.submit(kernel_fault, node.gpus, max_calls=1, max_retries=0)
        for node in nodes
        if node.gpus and not internal_kv._internal_kv_exists(_passed(node))
    }
    faults = {}
    for node, test in tests.items():
        try:
            fault = ray.get(test, timeout=SECONDS_TO_ANSWER)
        except RayError as error:
            ray.cancel(test, force=True)
            fault = f"a test kernel crashed or hung ({type(error).__name__})"
        if fault:
            faults[node] = fault
        else:
            internal_kv._internal_kv_put(_passed(node), b"yes")
    return faults


def _passed(node: Node) -> str:
    return f"mofkit/gpus-work/{node.id}"


def kernel_fault(count: int) -> str | None:
    import torch

    from mofkit_models import device

    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is built without CUDA"
    for index in range(count):
        if cause := device.kernel_fault(torch.device("cuda", index)):
            advice = "; CUDA_VISIBLE_DEVICES can leave that card out" if count > 1 else ""
            return f"torch {torch.__version__} cannot run on GPU {index} ({cause}){advice}"
    return None
