"""Time the paper's pretraining on one GPU: its sizes, batch, epochs and number of rows.

python -m benchmarks.speed.pretraining SAMPLE.parquet

The rows repeat the sample's. With `--epochs` it stops early, and gives the time that all would take.
It trains in this process, as a command does, or with `--ray` through Ray Train, as on a cluster.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.speed.jobs import sample_job
from benchmarks.speed.models import Sample
from benchmarks.workspace import Checks
from mofkit.config.resolving import overrides, pretraining_config
from mofkit.runtime.distributed.resources import allocate
from mofkit.training.job import Progress
from mofkit.training.trainer import train

PAPER_ROWS, MOST_MINUTES = 413_535, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--epochs", type=int, help="stop after this many, at least 2")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--ray", action="store_true", help="through Ray Train")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rows", type=int, default=PAPER_ROWS)
    options, checks = parser.parse_args(), Checks()
    config = pretraining_config(["moformer", "cgcnn"], "paper").updated(overrides(None, options.set))
    epochs = config.train.epochs
    with tempfile.TemporaryDirectory() as folder:
        job = sample_job(Sample(options.sample), config, options.rows, Path(folder, "run"))
        ends = [time.time()]

        def show(_: int, state: Progress) -> bool:
            for epoch in state.history[len(ends) - 1 :]:
                checks.show(
                    f"Epoch {len(ends)}",
                    f"{epoch['time'] - ends[-1]:.1f} s, loss {epoch['train_loss']:.1f}, "
                    f"retrieval {epoch['val_retrieval']:.2f}, {epoch['memory_mb']:,.0f} MiB",
                )
                ends.append(epoch["time"])
            return len(ends) > (options.epochs or epochs)

        allocation = allocate(1, config.run.threads, "gpu" if options.device == "cuda" else "cpu", 1)
        if options.ray:
            from mofkit.training.on_ray import train_on_ray

            train_on_ray({0: job}, allocation, show)
        else:
            train([job], allocation, show)
    pace = (ends[-1] - ends[1]) / (len(ends) - 2)
    minutes = (ends[-1] - ends[0] + pace * (epochs + 1 - len(ends))) / 60
    measured = f"{minutes:.1f} minutes, {len(job.train.numbers) / pace:,.0f} MOFs/s"
    name = f"{epochs} epochs, of which {len(ends) - 1} ran"
    checks.judge(name, measured, f"under {MOST_MINUTES}", minutes < MOST_MINUTES)
    checks.exit()


if __name__ == "__main__":
    main()
