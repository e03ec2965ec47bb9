"""Check a GPU's outputs and gradients against the CPU's, and its predictions, then time its training steps.

    python -m benchmarks.speed.gpu SAMPLE.parquet

It needs only torch, torch-geometric, numpy and pyarrow; `benchmarks.speed.sample` writes the sample.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
import pyarrow as pa
import torch

from benchmarks.speed.models import BATCH, Bench, Sample
from benchmarks.speed.timing import table
from mofkit_models import device as devices
from mofkit_models import placement
from mofkit_models.batch import Batch, Terms
from mofkit_models.blueprint import Blueprint
from mofkit_models.encoders.base import Encoder, Vocabulary
from mofkit_models.memory import keep_freed_memory
from mofkit_models.network import Network
from mofkit_models.optim.adam import FusedAdam
from mofkit_models.registry import ENCODERS, model_class, task_class
from mofkit_models.replay import PLAIN_STEPS, Replayed

CHECKED_MOFS, PREDICTED_MOFS = 8, 256
# The largest relative errors of the output and of the gradient. In bfloat16 some ReLUs flip, and the
# gradient of torch's own Transformer is off by 0.12 at the paper's size.
TOLERANCES: dict[devices.Precision, tuple[float, float]] = {"float32": (1e-4, 5e-3), "bfloat16": (0.03, 0.25)}


def without_noise(kind: str, vocabulary: Vocabulary) -> Encoder:
    Config = model_class(kind).Config
    return model_class(kind)(Config(**dict.fromkeys(Config.free_fields, 0.0)), vocabulary)


def output_and_gradient(encoder: Encoder, batch: Batch, precision: devices.Precision) -> Terms:
    parameters = list(encoder.parameters())
    with devices.autocast(parameters[0].device, precision):
        output = encoder(batch)
    direction = torch.arange(output.numel(), device=output.device).cos().view_as(output)
    gradients = torch.autograd.grad((output * direction).sum(), parameters, materialize_grads=True)
    return {"output": output.detach(), "gradient": torch.cat([part.flatten() for part in gradients])}


@contextmanager
def no_waiting_for(device: torch.device) -> Iterator[None]:
    """Makes it an error for the host to wait for the GPU."""
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    yield
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("default")


def replayed_pass(encoder: Encoder, rows: pa.Array, device: torch.device) -> Terms:
    """As in a long training run. The recording is of other input: the same rows in reverse."""
    devices.compile_parts(encoder)
    step = Replayed(lambda batch: output_and_gradient(encoder, batch, "bfloat16"), device)
    for _ in range(PLAIN_STEPS + 1):
        step(encoder.collate(rows[::-1]))
    with no_waiting_for(device):
        return step(encoder.collate(rows))


def agrees(encoder: Encoder, rows: pa.Array, device: torch.device) -> bool:
    """The device's training pass, in each precision, against the CPU's in float64."""
    expected = output_and_gradient(deepcopy(encoder).double(), encoder.collate(rows), "float64")
    batch = devices.to_device(encoder.to(device).collate(rows), device)
    with no_waiting_for(device):
        passes = [(name, name, output_and_gradient(encoder, batch, name)) for name in TOLERANCES]
    if devices.prepare_replay([encoder], device, "bfloat16"):
        passes.append(("bfloat16, compiled and replayed", "bfloat16", replayed_pass(encoder, rows, device)))
    verdicts = []
    for way, precision, actual in passes:
        for (name, exact), limit in zip(expected.items(), TOLERANCES[precision], strict=True):
            error = float((actual[name].cpu() - exact).norm() / exact.norm())
            verdicts.append(error <= limit)
            verdict = "agrees" if verdicts[-1] else "DIFFERS"
            print(f"{type(encoder).__name__} {name} in {way}: {verdict} ({error:.1e}, limit {limit:g})")
    return all(verdicts)


def network_of(kind: str, sample: Sample) -> tuple[Network, pa.Array]:
    """With a number, a class and, where it can, masking; and its rows."""
    encoder = model_class(kind)
    tasks = [
        "regression",
        "classification",
        *([] if task_class("masked").unsuited([encoder]) else ["masked"]),
    ]
    blueprint = Blueprint({kind: {}}, {name: {} for name in tasks}, 1, [3], [64], **vars(sample.vocabulary))
    rows = sample.table[encoder.Config.view].combine_chunks()
    return blueprint.build(), rows.take(np.arange(PREDICTED_MOFS) % len(rows))


def predicts_alike(network: Network, rows: pa.Array, device: torch.device) -> bool:
    """Before and after the work has grown enough to move to a GPU, which must happen if there is one."""
    place, features = (
        placement.Placement([network.eval()], may_move=device.type == "cuda"),
        np.zeros((len(rows), 0)),
    )

    def timed() -> tuple[np.ndarray, float]:
        started = perf_counter()
        return place.run(lambda own: own[0].infer(rows, features)[0], len(rows)), perf_counter() - started

    expected, before = timed()
    place.cpu_seconds += placement.SECONDS_BEFORE_MOVING
    (_, moving), (actual, after) = timed(), timed()
    error, limit = np.linalg.norm(actual - expected) / np.linalg.norm(expected), TOLERANCES["float32"][0]
    agree = bool(error <= limit) and (place.gpu or "cpu") == device.type
    print(
        f"{network.kind} predictions on {place.gpu or 'cpu'}: {'agree' if agree else 'DIFFER'} "
        f"({error:.1e}, limit {limit:g}); "
        f"{len(rows)} MOFs take {before:.3f} s on the CPU, {moving:.3f} s with the move, then {after:.3f} s"
    )
    return agree


def learns_its_tasks(network: Network, rows: pa.Array, device: torch.device) -> bool:
    """Each task's loss falls, in steps that are replayed where they can be."""
    optimiser = FusedAdam([{"params": network.train().to(device).parameters(), "lr": 3e-4}], 0, True)

    def descend(batch: Batch) -> Terms:
        optimiser.zero_grad()
        with devices.autocast(device, "auto"):
            terms = network.loss(network(devices.to_device(batch, device)))
        terms["loss"].backward()
        optimiser.step()
        return {name: term.detach() for name, term in terms.items()}

    replays = devices.prepare_replay([*network.parts.values()], device, "auto")
    step = Replayed(descend, device) if replays else descend
    batch = network.collate([rows], np.zeros((len(rows), 0)), np.ones((len(rows), 2)))
    first, *_, last = (step(batch) for _ in range(PLAIN_STEPS + 10))
    falls = all(last[f"{name}_loss"] < first[f"{name}_loss"] for name in network.tasks)
    print(f"{network.kind} losses of {', '.join(network.tasks)}: {'fall' if falls else 'DO NOT FALL'}")
    return falls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, nargs="*", default=[BATCH], help="the MOFs of a step")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU; --device cpu runs the parts that need none")
    device, sample = torch.device(options.device), Sample(options.sample)
    print(torch.cuda.get_device_name() if device.type == "cuda" else "CPU", "with torch", torch.__version__)
    torch.manual_seed(0)
    keep_freed_memory()

    encoders = [without_noise(kind, sample.vocabulary) for kind in ENCODERS]
    verdicts = [agrees(one, sample.batches(one.Config.view, CHECKED_MOFS)[0], device) for one in encoders]
    for network, examples in (network_of(kind, sample) for kind in ENCODERS):
        verdicts.append(predicts_alike(network, examples, device))
        verdicts.append(learns_its_tasks(network, examples[:CHECKED_MOFS], device))
    for batch, replay in product(options.batch, [False, True] if device.type == "cuda" else [False]):
        bench = Bench(sample, device, "auto", batch, replay)
        *_, against_peak, cgcnn = rows = [*bench.moformer_rows(), *bench.cgcnn_rows()]
        verdicts += [row.met for row in rows]
        print(f"\n{'Replayed' if replay else 'Plain'} steps of {batch} MOFs:\n\n{table(rows)}\n")
        print(
            f"MOFormer: {batch / against_peak.ours.median:,.0f} MOFs/s, {against_peak.ratio:.0%} of the peak"
        )
        print(f"CGCNN: {batch / cgcnn.ours.median:,.0f} MOFs/s")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
