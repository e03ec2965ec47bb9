"""Check the real training loop on a GPU: replayed, stopped and resumed by Ray Train, against plain steps.

python -m benchmarks.speed.gpu_training SAMPLE.parquet
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.speed.jobs import sample_job
from benchmarks.speed.models import Sample
from benchmarks.workspace import Checks
from mofkit.config import finetuning_config, pretraining_config
from mofkit.distributed.connection import connect
from mofkit.distributed.resources import allocate
from mofkit.training.group import Group
from mofkit.training.job import Job
from mofkit.training.loop import Loop
from mofkit.training.trainer import train
from mofkit_models.registry import ENCODERS

ROWS, EPOCHS = 2_048, 3
# A GPU's scattered sums come in any order. At the presets' rates two plain runs soon drift apart too.
LEARNING_RATE, TOLERANCE = 3e-4, 0.01


def plain_losses(job: Job, group: Group) -> list[float]:
    """On the shapes of the replayed steps, so that dropout draws the same."""
    loop = Loop(replace(job, folder=job.folder / "plain"), group)
    loop.learner.descend = getattr(loop.learner.descend, "step", loop.learner.descend)
    loop.run()
    return [epoch["train_loss"] for epoch in loop.state.history]


def stopped(job: Job, group: Group) -> Job:
    """The job, for another attempt, after one that was asked to stop."""
    job.stop_file.write(b"")
    Loop(job, group).run()
    return replace(job, attempt="resumed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    sample, group = Sample(options.sample), Group(torch.device(options.device))
    configs = {kind: finetuning_config(kind, "cpu", pretrained=False) for kind in ENCODERS}
    configs["Barlow Twins"] = pretraining_config(["moformer", "cgcnn"], "paper")
    connect()
    with tempfile.TemporaryDirectory() as folder:
        jobs = [
            sample_job(
                sample,
                config.updated({"epochs": EPOCHS, "learning_rate": LEARNING_RATE}),
                ROWS,
                Path(folder, name),
            )
            for name, config in configs.items()
        ]
        expected = [plain_losses(job, group) for job in jobs]
        jobs = [stopped(job, group) for job in jobs]
        steps = [job.progress().step for job in jobs]
        *_, states = train(jobs, allocate(1, None, "gpu" if options.device == "cuda" else "cpu", 1))
    checks = Checks()
    for name, plain, step, state in zip(configs, expected, steps, states, strict=True):
        losses = [epoch["train_loss"] for epoch in state.history]
        error = max(abs(loss / exact - 1) for loss, exact in zip(losses, plain, strict=True))
        checks.judge(
            f"{name}, resumed at step {step} of {state.steps}",
            f"the loss falls from {losses[0]:.3g} to {losses[-1]:.3g}, within {error:.1%} of plain steps'",
            f"falls, within {TOLERANCE:.0%}",
            0 < step < state.steps and losses[-1] < losses[0] and error <= TOLERANCE,
        )
    checks.exit()


if __name__ == "__main__":
    main()
