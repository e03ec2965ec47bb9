"""Count the FLOPs and bytes of the paper's pretraining step, and estimate its time on many GPUs."""

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import workspace
from mofkit.options import Training
from mofkit.storage import Location
from mofkit.training.learner import objective_of
from mofkit.training.setup import pretraining_recipe
from mofkit_data.reading import as_rows

PAPER_ROWS, COUNTED_STEPS = 413_535 * 15, 8
# Assumed: the host's pace, and the all-reduce's bytes per second within a node and between nodes.
STEP_SECONDS, LINKS = 0.01, {8: 200e9, 64: 25e9}


def main() -> None:
    corpus = workspace.qmof(workspace.enter(workspace.parser(__doc__)).data)
    recipe = pretraining_recipe(Training(corpus=corpus, name="estimate", preset="paper"), [])
    job = recipe.plan().job(Location.of("estimate"))
    # Products in float32 may go to oneDNN, where the counter does not see them.
    network, objective = job.blueprint.build().double(), objective_of(job)
    size, input_bytes = job.settings.batch_size, 0
    with FlopCounterMode(display=False) as counter:
        for rows in np.random.default_rng(0).choice(job.train.numbers, (COUNTED_STEPS, size), replace=False):
            views = [as_rows(view.read(rows)) for view in job.views]
            batch = network.collate(views, np.zeros((size, 0)))
            objective(network(batch), torch.zeros(size, 0))["loss"].backward()
            input_bytes += sum(view.nbytes for view in views)
    flops, steps = counter.get_total_flops() / COUNTED_STEPS, PAPER_ROWS / size
    gradient_bytes = sum(torch.float32.itemsize * parameter.numel() for parameter in network.parameters())
    print(
        f"A step of {size} rows: {flops / 1e9:.0f} GFLOP, {input_bytes / COUNTED_STEPS / 1e6:.2f} MB read, "
        f"{gradient_bytes / 1e6:.0f} MB of gradients."
    )
    print(f"In all: {steps:,.0f} steps, {steps * flops / 1e15:.0f} PFLOP.")
    for gpus, link in LINKS.items():
        reduce = 2 * gradient_bytes * (gpus - 1) / gpus / link
        total = steps / gpus * (STEP_SECONDS + reduce)
        print(f"{gpus} GPUs: {steps / gpus:,.0f} steps, all-reduce {reduce * 1e3:.1f} ms, {total:.0f} s")


if __name__ == "__main__":
    main()
