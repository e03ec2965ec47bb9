"""Fit the shipped models' intervals and domains again, on their own rows, and score them. No weight changes.

Run it whenever a view's revision is raised. `topology` has learnt all its rows, so train that anew.
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks import workspace
from mofkit.config.options import Finetune
from mofkit.data.labels.scaling import encoded
from mofkit.inference.bundle import Bundle, read_bundle
from mofkit.inference.evaluation import EVALUATION_FOLDER, Evaluation
from mofkit.inference.scores import all_scores, described
from mofkit.tracking.finding import SHIPPED
from mofkit.training.recipe import Plan
from mofkit.training.scoring import calibrated, embed_test_rows, predict_test_rows
from mofkit.training.setup import finetuning_recipe

MODELS = ("hmof-uptake", "qmof-bandgap/1-structure", "qmof-bandgap/2-mofid")


def own_rows(model: str, data: Path) -> pd.DataFrame:
    """The table that a shipped model was trained on, with its `split`."""
    tables = dict(zip(MODELS, ("hmof/uptakes.csv", "qmof/gaps_all.csv", "qmof/gaps_mofid.csv"), strict=True))
    return pd.read_csv(data / tables[model]).rename(columns={"split1": "split"})


def _corpus(model: str, data: Path) -> str:
    name, rows = f"shipped-{Path(model).name}", own_rows(model, data)
    rows.to_csv(f"{name}.csv", index=False)
    cifs = [] if "mofid" in rows else [data / workspace.QMOF_CIFS]
    return workspace.corpus(name, table=f"{name}.csv", cifs=cifs, identify=False)


def _plan(bundle: Bundle, corpus: str) -> Plan:
    """That of training on these rows today, with the bundle's own scaling."""
    [reading] = bundle.readings
    settings = {f"model.{name}": value for name, value in reading.settings.items()}
    options = Finetune(
        corpus=corpus,
        target=[target.name for target in bundle.targets],
        model=bundle.blueprint.kind,
        split_column="split",
        name="recalibration",
        set=settings,
    )
    recipe = finetuning_recipe(options)
    labels = recipe.problem.labels
    plan = recipe.plan()
    train, val, test = (
        replace(rows, labels=encoded(bundle.targets, labels[rows.numbers]))
        for rows in (plan.train, plan.val, plan.test)
    )
    today = bundle.model_copy(update={"revisions": plan.bundle.revisions})
    return replace(plan, bundle=today, train=train, val=val, test=test)


def recalibrate(model: str, data: Path) -> None:
    folder = SHIPPED / model
    bundle, members = read_bundle(folder)
    plan = _plan(bundle, _corpus(model, data))
    ensemble = calibrated(plan, members)
    predictions = predict_test_rows(plan, ensemble, 0)
    scores = bundle.scores | all_scores(predictions, bundle.targets)
    ensemble.bundle.model_copy(update={"scores": scores}).write(folder, members)
    stored = folder / EVALUATION_FOLDER
    replace(
        Evaluation.read(stored), predictions=predictions, embeddings=embed_test_rows(plan, ensemble)
    ).write(stored)
    (stored / "test_predictions.csv").unlink()
    counts = ", ".join(f"{len(rows.numbers):,}" for rows in (plan.train, plan.val, plan.test))
    print(f"{model}: {counts} training, validation and test rows")
    for target in bundle.targets:
        print(f"  {target.name}:", ", ".join(map(" ".join, described(scores, target).items())))


if __name__ == "__main__":
    arguments = workspace.enter(workspace.parser(__doc__, MODELS))
    for name in arguments.parts:
        recalibrate(name, arguments.data)
