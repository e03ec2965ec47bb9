"""What pretraining buys with few labels. It prints the tables of docs/pretraining.md.

The test MAE of each run is kept in few_labels.json, and a run that is there is never repeated. With `--val`
it scores the `val` rows and keeps nothing: that is for choosing a recipe.
"""

import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from scipy.stats import gmean

from benchmarks import workspace
from benchmarks.few_label_tasks import CURVE_ROWS, DRAWS, ROWS, TASKS, Task, split_column
from mofkit.config.options import Finetune
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.problem import labelled_problem
from mofkit.runtime.storage import Location
from mofkit.training.batches import read_all
from mofkit.training.few_labels import process_beside, process_votes
from mofkit.training.identity import digest
from mofkit.training.recipe import Recipe
from mofkit.training.setup import recipe_for
from mofkit.training.worker import train_job
from mofkit_models.blueprint import nested

RECORD = Path(__file__).with_name("few_labels.json")
RELEASE = "CIFs, mofkit 0.4.0"
SOURCES = {"CIFs": "structure", "MOFids": "mofid"}
MODELS: dict[str, dict[str, Any]] = {
    "default": {},
    "from none": {"pretrained": "none"},
    "bondnet": {"model": "bondnet"},
    "bondnet from none": {"model": "bondnet", "pretrained": "none"},
    "gp": {"model": "gp"},
    "gp from none": {"model": "gp", "pretrained": "none"},
}
ARMS = {
    f"{inputs}, {name}": (source, own) for inputs, source in SOURCES.items() for name, own in MODELS.items()
}
CURVE_SOURCES = {"core-co2": "mofid", "qmof-gap": "structure"}
# The least fall in the geometric mean of the MAEs, and the most that it may rise in any one task.
GOALS = [
    ("CIFs, default", RELEASE, 0.35, None),
    ("CIFs, default", "CIFs, from none", 0.12, 0.02),
    ("MOFids, default", "MOFids, from none", 0.15, None),
    # What the base alone adds to the network.
    ("CIFs, bondnet", "CIFs, bondnet from none", 0.12, 0.02),
    ("MOFids, bondnet", "MOFids, bondnet from none", 0.15, None),
]

Record = dict[str, float]
open_corpus = cache(Corpus)
_residuals: dict[str, np.ndarray] = {}


def error(corpus: str, task: Task, column: str, **options: Any) -> float:
    """The MAE of the model that `finetune` would register, without MLflow and the calibration."""
    chosen = Finetune(corpus=corpus, name=task.name, target=task.target, split_column=column, **options)
    recipe = recipe_for(labelled_problem(open_corpus(corpus), chosen), chosen)
    process = process_beside(recipe)
    members = [recipe, *([process] * process_votes(recipe.problem) if process else [])]
    return float(np.abs(np.mean([*map(residuals, members)], axis=0)).mean())


def residuals(recipe: Recipe) -> np.ndarray:
    """On the scored rows. Arms that share a member train it once."""
    if (facts := digest(recipe.facts())) not in _residuals:
        plan = recipe.plan()
        model = plan.bundle.blueprint.build()
        with tempfile.TemporaryDirectory() as folder:
            job = plan.job(Location.of(folder))
            train_job(job, lambda _: None, threads=1)
            model.load_weights(job.weights())
        rows = nested([one.name for one in plan.bundle.readings], read_all(plan.views, plan.test.numbers))
        predicted = plan.bundle.targets[0].decode(model.infer(rows, plan.test.features)[0])
        _residuals[facts] = predicted - recipe.problem.labels[plan.test.numbers]
    return _residuals[facts]


def release_errors(checkout: Path, corpus: str, task: Task, columns: list[str]) -> list[float]:
    path = os.pathsep.join(str(checkout / folder) for folder in ("data_pipeline", "models", "platform"))
    script = Path(__file__).with_name("few_labels_0_4_0.py")
    environment = os.environ | {"PYTHONPATH": path, "RAY_ENABLE_AUTO_CONNECT": "0"}
    output = subprocess.check_output([sys.executable, script, corpus, task.target, *columns], env=environment)
    return [*map(float, output.split())]


def key(task: Task, arm: str, rows: int, draw: int) -> str:
    return f"{task.name}; {arm}; {rows} rows; draw {draw}"


def curve_arms(task: Task) -> dict[str, tuple[str, dict[str, Any]]]:
    return {
        name: arm
        for name, arm in ARMS.items()
        if arm[0] == CURVE_SOURCES[task.name] and arm[1].get("model") != "gp"
    }


def runs(record: Record, options: Namespace) -> Iterator[tuple[str, float]]:
    """Those that the record lacks, draw by draw. The curves come last."""
    part = "val" if options.val else "test"
    planned = [(task, *draw) for task in TASKS for draw in task.draws() if draw[0] in options.rows]
    for task, rows, draw in sorted(planned, key=lambda run: (run[1] != ROWS, *run[1:])):
        for arm, (source, choices) in (ARMS if rows == ROWS else curve_arms(task)).items():
            if (name := key(task, arm, rows, draw)) not in record:
                corpus, column = task.corpus(options.data, part), split_column(rows, draw)
                yield name, error(corpus, task, column, set={"source": source}, **choices)
    for task in TASKS if options.release else ():
        names = [key(task, RELEASE, ROWS, draw) for draw in range(DRAWS)]
        if not record.keys() >= set(names):
            columns = [split_column(ROWS, draw) for draw in range(DRAWS)]
            errors = release_errors(options.release, task.corpus(options.data, part), task, columns)
            yield from zip(names, errors, strict=True)


def mean_error(record: Record, task: Task, arm: str, rows: int = ROWS) -> float:
    """Over the draws that the record has whole, so that all arms and tasks compare. NaN if it has none."""
    wanted = [*product(TASKS, ARMS)] if rows == ROWS else [*product([task], curve_arms(task))]
    whole = [draw for draw in range(DRAWS) if all(key(*run, rows, draw) in record for run in wanted)]
    return mean([record.get(key(task, arm, rows, draw), np.nan) for draw in whole] or [np.nan])


def print_table(header: list[str], rows: dict[str, list[float]]) -> None:
    lines = [[label, *(f"{value:#.3g}" for value in values)] for label, values in rows.items()]
    print(*(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines]), "", sep="\n")


def report(record: Record) -> None:
    arms = [RELEASE, *ARMS]
    errors = {arm: np.array([mean_error(record, task, arm) for task in TASKS]) for arm in arms}
    labels = [f"`{task.target}`, {task.unit}" for task in TASKS]
    print_table(["MAE", *labels, "geometric mean"], {arm: [*own, gmean(own)] for arm, own in errors.items()})
    for task, label in zip(TASKS, labels, strict=True):
        if task.has_curve:
            curves = {
                arm: [mean_error(record, task, arm, rows) for rows in CURVE_ROWS] for arm in curve_arms(task)
            }
            print_table([label, *(f"{rows:,}" for rows in CURVE_ROWS)], curves)
    checks = workspace.Checks()
    for arm, other, fall, rise in GOALS:
        ratios, name = errors[arm] / errors[other], f"{arm}, against {other}"
        overall, worst = gmean(ratios) - 1, ratios.max() - 1
        checks.judge(name, f"{overall:+.1%}", f"{-fall:+.0%}", overall <= -fall)
        if rise:
            checks.judge(f"{name}: the worst task", f"{worst:+.1%}", f"{rise:+.0%}", worst <= rise)
    checks.exit()


def main() -> None:
    parser = workspace.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=CURVE_ROWS, help="run only these sizes")
    parser.add_argument(
        "--release", type=lambda path: Path(path).resolve(), help="a checkout of mofkit 0.4.0"
    )
    parser.add_argument("--val", action="store_true", help="score the val rows, and keep nothing")
    options = workspace.enter(parser)
    record = {} if options.val else json.loads(RECORD.read_text())
    for name, found in runs(record, options):
        record[name] = round(found, 5)
        if not options.val:
            RECORD.write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")
    report(record)


if __name__ == "__main__":
    main()
