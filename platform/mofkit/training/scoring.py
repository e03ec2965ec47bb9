"""Calibrate trained members on the validation rows, and predict the test rows."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from mofkit.data.labels.columns import evaluation_column
from mofkit.inference.calibration import Outputs, calibrate, variance
from mofkit.inference.differences import Difference, Estimate
from mofkit.inference.domain import Domain
from mofkit.inference.ensemble import Ensemble
from mofkit.inference.landmarks import MOST_ROWS, Landmarks
from mofkit.inference.views import joined_views
from mofkit.training.job import Rows
from mofkit.training.recipe import Plan
from mofkit_data.view_spec import as_rows
from mofkit_data.views.profile import PROFILE_FIELDS
from mofkit_models.blueprint import Weights
from mofkit_models.outputs import split

PIECE_ROWS = 2_048
EMBEDDED_ROWS = 2_000
EMBEDDING_WIDTH = 32


def _pieces(
    plan: Plan, rows: Rows, chosen: np.ndarray | None = None
) -> Iterator[tuple[pa.StructArray, np.ndarray]]:
    views = {
        reading.name: replace(
            view, fields=[*view.fields, *PROFILE_FIELDS, "traits", "note", "doubt", "error"]
        )
        for reading, view in zip(plan.bundle.readings, plan.views, strict=False)
    }
    places = np.arange(len(rows.numbers)) if chosen is None else chosen
    for start in range(0, len(places), PIECE_ROWS):
        part = places[start : start + PIECE_ROWS]
        tables = {name: view.read(rows.numbers[part]) for name, view in views.items()}
        yield as_rows(joined_views(tables)), rows.features[part]


def _profiles(plan: Plan, rows: Rows) -> Iterator[pa.StructArray]:
    view = replace(plan.views[0], fields=list(PROFILE_FIELDS))
    for start in range(0, len(rows.numbers), PIECE_ROWS):
        yield as_rows(view.read(rows.numbers[start : start + PIECE_ROWS]))


def validation_outputs(plan: Plan, ensemble: Ensemble) -> Outputs:
    return Outputs.joined(ensemble.outputs(*piece) for piece in _pieces(plan, plan.val))


def _landmarks(plan: Plan, ensemble: Ensemble) -> Landmarks:
    chosen = np.sort(np.random.default_rng(0).permutation(len(plan.train.numbers))[:MOST_ROWS])
    return Landmarks.of(
        np.concatenate(
            [ensemble.infer(*piece, members=1)[0][1] for piece in _pieces(plan, plan.train, chosen)]
        )
    )


def _differences(plan: Plan, estimates: list[Estimate]) -> dict[str, dict[str, Difference]]:
    names, labels = (
        [target.name for target in plan.bundle.targets],
        plan.recipe.problem.labels[plan.val.numbers],
    )
    found: dict[str, dict[str, Difference]] = {}
    for one, other in combinations(range(len(estimates)), 2):
        if difference := Difference.fitted(estimates[one], estimates[other], labels[:, [one, other]]):
            found.setdefault(names[one], {})[names[other]] = difference
    return found


def calibrated(plan: Plan, members: Sequence[Weights]) -> Ensemble:
    bundle, classes = plan.bundle.model_copy(), plan.bundle.blueprint.classes
    ensemble = Ensemble(bundle, members, gpu=plan.recipe.config.run.device != "cpu")
    bundle.landmarks = _landmarks(plan, ensemble)
    outputs = validation_outputs(plan, ensemble)
    bundle.calibration = calibrate(outputs, plan.val.labels, classes)
    bundle.calibration = replace(
        bundle.calibration, differences=_differences(plan, ensemble.estimates(outputs))
    )
    variances = variance(outputs.members, classes) if len(members) > 1 else None
    val = pa.concat_arrays(list(_profiles(plan, plan.val)))
    bundle.domain = Domain.fitted(_profiles(plan, plan.train), val, outputs.distances, variances)
    return ensemble


def predict_test_rows(plan: Plan, ensemble: Ensemble, fold: int) -> pa.Table:
    """The columns of `predict`, with the labels, the plain guess and what each member answers."""
    problem, numbers = plan.recipe.problem, plan.test.numbers
    tables, outputs = [], []
    for rows, features in _pieces(plan, plan.test):
        outputs.append(ensemble.outputs(rows, features))
        tables.append(pa.table(ensemble.results(outputs[-1], rows, features)))
    table, answers = pa.concat_tables(tables), Outputs.joined(outputs).members
    known = problem.corpus.index.take(numbers)
    columns: dict[str, Any] = {
        "id": known["id"],
        "mofid": known["mofid"],
        "fold": np.full(len(numbers), fold),
    }
    quantities, logits = split(answers, ensemble.classes)
    each = [*np.moveaxis(quantities, -1, 0), *logits]
    for number, (target, own) in enumerate(zip(ensemble.bundle.targets, each, strict=True)):
        truth, seen = problem.labels[numbers, number], problem.labels[plan.train.numbers, number]
        blank = np.isnan(truth)
        if target.classes:
            names = np.array(target.classes)
            truth, guess = names[np.nan_to_num(truth).astype(int)], names[np.argmax(_counts(seen, names))]
            members = names[own.argmax(-1)]
        else:
            guess, members = np.nanmedian(seen), target.decode(own)
        columns[f"{target.name}_true"] = pa.array(truth, mask=blank)
        columns[f"{target.name}_guess"] = np.full(len(numbers), guess)
        columns[f"{target.name}_members"] = members.T.tolist()
    columns["variance"] = variance(answers, ensemble.classes)
    columns = {evaluation_column(name, ensemble.bundle.targets): cells for name, cells in columns.items()}
    return pa.table(columns | {name: table[name] for name in table.column_names})


def embed_test_rows(plan: Plan, ensemble: Ensemble) -> np.ndarray:
    """The first test rows' embeddings, on their main axes."""
    from sklearn.decomposition import PCA

    rows, _ = next(_pieces(plan, plan.test))
    embeddings = ensemble.embed(rows[:EMBEDDED_ROWS])
    width = min(EMBEDDING_WIDTH, *embeddings.shape)
    with np.errstate(all="ignore"):
        return PCA(width, random_state=0).fit_transform(embeddings).astype(np.float32)


def class_sizes(plan: Plan) -> dict[str, list[int]]:
    blueprint, targets = plan.bundle.blueprint, plan.bundle.targets
    parts = {
        "all": np.vstack([plan.train.labels, plan.val.labels, plan.test.labels]),
        "train": plan.train.labels,
    }
    return {
        name: [
            size
            for n in range(blueprint.numbers, len(targets))
            for size in _counts(labels[:, n], targets[n].classes)
        ]
        for name, labels in parts.items()
        if blueprint.classes
    }


def _counts(labels: np.ndarray, classes: Sized) -> list[int]:
    return np.bincount(labels[~np.isnan(labels)].astype(int), minlength=len(classes)).tolist()
