"""How long the paper's pretraining takes on a GPU, from its first epochs on the real pairs at hand."""

import tempfile
from contextlib import closing
from statistics import median

from benchmarks import workspace
from mofkit.options import Training
from mofkit.storage import Location
from mofkit.training.setup import pretraining_recipe
from mofkit.training.trainer import train

PAPER_ROWS = 413_535 * 15
MOST_MINUTES, EPOCHS = 20, 4
WAYS = {
    "Plain steps": {},
    "Replayed steps": {"replay": True},
    "Replayed steps, streamed rows": {"replay": True, "memory_mb": 0},
}


def first_epochs(corpus: str, settings: dict[str, object]) -> list[dict[str, float]]:
    # As many steps as the paper's, so that the trainer makes the same choices.
    options = Training(corpus=corpus, name="speed", preset="paper", set=settings | {"epochs": 220})
    recipe = pretraining_recipe(options, [])
    with tempfile.TemporaryDirectory() as folder:
        job = recipe.plan().job(Location.of(folder))
        with closing(train([job], recipe.allocation(1))) as updates:
            return next(state.history for [state] in updates if len(state.history) >= EPOCHS)


def main() -> None:
    corpus, checks = workspace.all_pairs(workspace.enter(workspace.parser(__doc__)).data), workspace.Checks()
    for name, settings in WAYS.items():
        first, *later = first_epochs(corpus, settings | {"device": "gpu"})
        speed = median(epoch["mofs_per_second"] for epoch in later)
        start = first["seconds"] * (1 - first["mofs_per_second"] / speed)
        minutes = (start + PAPER_ROWS / speed) / 60
        measured = f"{speed:,.0f} MOFs/s after {start:.0f} s: {minutes:.1f} minutes"
        checks.judge(name, measured, f"under {MOST_MINUTES}", minutes < MOST_MINUTES)
    checks.exit()


if __name__ == "__main__":
    main()
