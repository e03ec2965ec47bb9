"""Fit the shipped models' intervals and domains again, on their own rows, and score them. No weight changes.

Run it whenever a view's revision is raised. `topology` and `stability` have no validation rows left, so train
those anew.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks import workspace
from benchmarks.shipped import MODELS
from mofkit.config.options import Finetune
from mofkit.data.labels.scaling import encoded
from mofkit.inference.bundle import Bundle, read_bundle
from mofkit.inference.evaluation import EVALUATION_FOLDER, Evaluation
from mofkit.inference.scores import all_scores, described
from mofkit.tracking.finding import SHIPPED
from mofkit.training.job import Rows
from mofkit.training.recipe import Plan
from mofkit.training.scoring import calibrated, embed_test_rows, predict_test_rows
from mofkit.training.setup import finetuning_recipe

PLOTTED_ROWS = 1_000


def _plan(bundle: Bundle, options: Finetune) -> Plan:
    """That of training on these rows today, with the bundle's own scaling, and the test rows shuffled."""
    recipe = finetuning_recipe(options)
    labels, plan = recipe.problem.labels, recipe.plan()
    order = np.random.default_rng(0).permutation(len(plan.test.numbers))
    train, val, test = (
        replace(rows, labels=encoded(bundle.targets, labels[rows.numbers]))
        for rows in (plan.train, plan.val, Rows(*(column[order] for column in vars(plan.test).values())))
    )
    pairs = zip(bundle.targets, plan.bundle.targets, strict=True)
    targets = [replace(own, minimum=today.minimum) for own, today in pairs]
    today = bundle.model_copy(update={"revisions": plan.bundle.revisions, "targets": targets})
    return replace(plan, bundle=today, train=train, val=val, test=test)


def store_evaluation(model: str, evaluation: Evaluation) -> None:
    (evaluation if MODELS[model].rows_are_open else _points(evaluation)).write(
        SHIPPED / model / EVALUATION_FOLDER
    )
    (SHIPPED / model / EVALUATION_FOLDER / "test_predictions.csv").unlink()


def _points(evaluation: Evaluation) -> Evaluation:
    """A sample for a report's plots. It names no MOF, as not every set may be passed on."""
    rows = np.random.default_rng(0).permutation(len(evaluation.embeddings))[:PLOTTED_ROWS]
    table = evaluation.predictions.take(rows)
    blank = pa.nulls(len(table), pa.string())
    for name, cells in {
        "id": blank,
        "mofid": blank,
        "group": [pd.factorize(table["group"].to_numpy())[0]],
    }.items():
        table = table.set_column(table.column_names.index(name), name, cells)
    return replace(evaluation, predictions=table, embeddings=evaluation.embeddings[rows])


def recalibrate(model: str, data: Path) -> None:
    folder = SHIPPED / model
    bundle, members = read_bundle(folder)
    plan = _plan(bundle, Finetune(name="recalibration", **MODELS[model].keywords(data)))
    ensemble = calibrated(plan, members)
    predictions = predict_test_rows(plan, ensemble, 0)
    scores = bundle.scores | all_scores(predictions, bundle.targets)
    ensemble.bundle.model_copy(update={"scores": scores}).write(folder, members)
    stored, embeddings = Evaluation.read(folder / EVALUATION_FOLDER), embed_test_rows(plan, ensemble)
    store_evaluation(model, replace(stored, predictions=predictions, embeddings=embeddings))
    counts = ", ".join(f"{len(rows.numbers):,}" for rows in (plan.train, plan.val, plan.test))
    print(f"{model}: {counts} training, validation and test rows")
    for target in bundle.targets:
        print(f"  {target.name}:", ", ".join(map(" ".join, described(scores, target).items())))


if __name__ == "__main__":
    arguments = workspace.enter(
        workspace.parser(__doc__, [name for name in MODELS if not MODELS[name].is_search])
    )
    for name in arguments.parts:
        recalibrate(name, arguments.data)
