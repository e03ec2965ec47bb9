"""Check the real training loop on a GPU: replayed, stopped and resumed, against plain steps.

python -m benchmarks.speed.gpu_training SAMPLE.parquet

Every model is resumed in this process; Barlow Twins also by Ray Train, and two encoders as Ray's tasks.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.speed.jobs import sample_job
from benchmarks.speed.models import Sample
from benchmarks.workspace import Checks
from mofkit.config.resolving import finetuning_config, pretraining_config
from mofkit.runtime.distributed.resources import allocate
from mofkit.runtime.storage import Location
from mofkit.training import checkpoint
from mofkit.training.group import Group
from mofkit.training.job import Job
from mofkit.training.loop import Loop
from mofkit.training.on_ray import train_on_ray
from mofkit.training.trainer import train
from mofkit_models.registry import ENCODERS

ROWS, EPOCHS = 2_048, 3
# A GPU's scattered sums come in any order. At the presets' rates two plain runs soon drift apart too.
LEARNING_RATE, TOLERANCE = 3e-4, 0.01


def plain_losses(job: Job, group: Group) -> list[float]:
    """On the shapes of the replayed steps, so that dropout draws the same."""
    job = copied(job, "plain")
    loop = Loop(job, group, lambda _: None, checkpoint.Checkpoints(job.folder))
    loop.learner.descend = getattr(loop.learner.descend, "step", loop.learner.descend)
    loop.run()
    return [epoch["train_loss"] for epoch in loop.state.history]


def copied(job: Job, name: str) -> Job:
    """With its checkpoints."""
    folder = Location(f"{job.folder}-{name}")
    if job.folder.exists():
        shutil.copytree(job.folder.path, folder.path)
    return replace(job, folder=folder)


def judge(checks: Checks, name: str, job: Job, plain: list[float], step: int) -> None:
    losses = [epoch["train_loss"] for epoch in job.history()]
    error = max(abs(loss / exact - 1) for loss, exact in zip(losses, plain, strict=True))
    checks.judge(
        f"{name}, resumed at step {step}",
        f"the loss falls from {losses[0]:.3g} to {losses[-1]:.3g}, within {error:.1%} of plain steps'",
        f"falls, within {TOLERANCE:.0%}",
        step > 0 and losses[-1] < losses[0] and error <= TOLERANCE,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--preset", help="for every model, in place of cpu and paper")
    options = parser.parse_args()
    sample, group = Sample(options.sample), Group(torch.device(options.device))
    configs = {kind: finetuning_config(kind, options.preset or "cpu", pretrained=False) for kind in ENCODERS}
    configs["Barlow Twins"] = pretraining_config(["moformer", "cgcnn"], options.preset or "paper")
    with tempfile.TemporaryDirectory() as folder:
        jobs = [
            sample_job(
                sample,
                config.updated({"epochs": EPOCHS, "learning_rate": LEARNING_RATE, "checkpoint_seconds": 0}),
                options.rows,
                Path(folder, name),
            )
            for name, config in configs.items()
        ]
        checks, stopped = Checks(), []
        allocation = allocate(1, None, "gpu" if options.device == "cuda" else "cpu", 1)
        for name, job in zip(configs, jobs, strict=True):
            plain = plain_losses(job, group)
            train([job], allocation, lambda *_: True)
            step = checkpoint.latest_step(job.folder)
            stopped.append((name, copied(job, "ray"), plain, step))
            train([job], allocation)
            judge(checks, name, job, plain, step)
        for way, chosen in {"by Ray Train": stopped[-1:], "as a task": stopped[:2]}.items():
            train_on_ray(dict(enumerate(job for _, job, *_ in chosen)), allocation, lambda *_: None)
            for name, *outcome in chosen:
                judge(checks, f"{name} {way}", *outcome)
    checks.exit()


if __name__ == "__main__":
    main()
