"""Check a GPU's outputs and gradients against the CPU's, then time its training steps.

    python -m benchmarks.speed.gpu SAMPLE.parquet

It needs only torch, torch-geometric, numpy and pyarrow; `benchmarks.speed.sample` writes the sample.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.speed.models import BATCH, Bench, Sample
from benchmarks.speed.timing import table
from mofkit_models import device as devices
from mofkit_models.cgcnn import CGCNN, CGCNNConfig
from mofkit_models.encoder import Batch, Encoder
from mofkit_models.moformer import MOFormer, MOFormerConfig

PRETRAINING_MOFS = 413_535 * 15
CHECKED_MOFS = 8
# The largest relative errors of the output and of the gradient. In bfloat16 some ReLUs flip, and the
# gradient of torch's own Transformer is off by 0.12 at the paper's size.
TOLERANCES: dict[devices.Precision, tuple[float, float]] = {"float32": (1e-4, 5e-3), "bfloat16": (0.03, 0.25)}


def output_and_gradient(
    encoder: Encoder, batch: Batch, precision: devices.Precision
) -> tuple[Tensor, Tensor]:
    parameters = list(encoder.parameters())
    with devices.autocast(parameters[0].device, precision):
        output = encoder(batch)
    direction = torch.arange(output.numel(), device=output.device).cos().view_as(output)
    gradients = torch.autograd.grad((output * direction).sum(), parameters)
    return output.detach(), torch.cat([gradient.flatten() for gradient in gradients])


@contextmanager
def no_waiting_for(device: torch.device) -> Iterator[None]:
    """Makes it an error for the host to wait for the GPU."""
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    yield
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("default")


def agrees(encoder: Encoder, batch: Batch, device: torch.device) -> bool:
    """The device's training pass, in each precision, against the CPU's in float64."""
    expected = output_and_gradient(deepcopy(encoder).double(), batch, "float64")
    encoder, batch = devices.compiled(encoder.to(device), device), devices.to_device(batch, device)
    verdicts = []
    for precision, limits in TOLERANCES.items():
        actual = output_and_gradient(encoder, batch, precision)
        for name, ours, exact, limit in zip(("output", "gradient"), actual, expected, limits, strict=True):
            error = float((ours.cpu() - exact).norm() / exact.norm())
            verdicts.append(error <= limit)
            verdict = "agrees" if verdicts[-1] else "DIFFERS"
            print(f"{type(encoder).__name__} {name} in {precision}: {verdict} ({error:.1e}, limit {limit:g})")
    with no_waiting_for(device):
        output_and_gradient(encoder, batch, "bfloat16")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU; --device cpu runs the parts that need none")
    device, sample = torch.device(options.device), Sample(options.sample)
    print(torch.cuda.get_device_name() if device.type == "cuda" else "CPU", "with torch", torch.__version__)
    torch.manual_seed(0)
    devices.keep_freed_memory()

    encoders = MOFormer(MOFormerConfig(dropout=0), sample.vocabulary), CGCNN(CGCNNConfig(), sample.vocabulary)
    verdicts = [
        agrees(encoder, encoder.collate(sample.batches(encoder.Config.view, CHECKED_MOFS)[0]), device)
        for encoder in encoders
    ]

    bench = Bench(sample, device, "auto")
    rows = [*bench.moformer_rows(), bench.cgcnn_row()]
    *_, against_peak, cgcnn = rows
    print(f"\n{table(rows)}\n")
    print(f"MOFormer: {BATCH / against_peak.ours.median:,.0f} MOFs/s, {against_peak.ratio:.0%} of the peak")
    print(f"CGCNN: {BATCH / cgcnn.ours.median:,.0f} MOFs/s")
    minutes = PRETRAINING_MOFS / BATCH * (against_peak.ours.median + cgcnn.ours.median) / 60
    print(f"At the sum of these two steps, the paper's pretraining would take {minutes:,.0f} minutes.")
    return 0 if all(verdicts) and all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
