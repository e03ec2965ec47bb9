"""Calibrate trained members on the validation rows, and predict the test rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mofkit.evaluation.calibration import Outputs, calibrate, variance
from mofkit.evaluation.landmarks import MOST_ROWS, Landmarks
from mofkit.prediction.ensemble import Ensemble
from mofkit.training.job import Rows
from mofkit.training.recipe import Plan
from mofkit_data.reading import as_rows
from mofkit_models.blueprint import Weights

PIECE_ROWS = 2_048
EMBEDDED_ROWS = 2_000
EMBEDDING_WIDTH = 32


def _pieces(
    plan: Plan, rows: Rows, chosen: np.ndarray | None = None
) -> Iterator[tuple[pa.StructArray, np.ndarray]]:
    view = replace(plan.views[0], fields=[*plan.views[0].fields, "traits", "note"])
    places = np.arange(len(rows.numbers)) if chosen is None else chosen
    for start in range(0, len(places), PIECE_ROWS):
        part = places[start : start + PIECE_ROWS]
        yield as_rows(view.read(rows.numbers[part])), rows.features[part]


def validation_outputs(plan: Plan, ensemble: Ensemble) -> Outputs:
    return Outputs.joined(ensemble.outputs(*piece) for piece in _pieces(plan, plan.val))


def _landmarks(plan: Plan, first: Weights) -> Landmarks:
    [member] = Ensemble(plan.bundle, [first]).members
    chosen = np.sort(np.random.default_rng(0).permutation(len(plan.train.numbers))[:MOST_ROWS])
    return Landmarks.of(np.concatenate([member.embed(rows) for rows, _ in _pieces(plan, plan.train, chosen)]))


def calibrated(plan: Plan, members: Sequence[Weights]) -> Ensemble:
    classes = plan.bundle.blueprint.task == "classification"
    bundle = plan.bundle.model_copy()
    if not classes and not bundle.blueprint.is_trees:
        bundle.landmarks = _landmarks(plan, members[0])
    bundle.calibration = calibrate(
        validation_outputs(plan, Ensemble(bundle, members)), plan.val.labels, classes
    )
    if not bundle.calibration.needs_landmarks:
        bundle.landmarks = None
    return Ensemble(bundle, members)


def predict_test_rows(plan: Plan, ensemble: Ensemble, fold: int) -> pa.Table:
    """The columns of `predict`, with the labels, the plain guess and what each member said."""
    problem, numbers = plan.recipe.problem, plan.test.numbers
    tables, outputs = [], []
    for rows, features in _pieces(plan, plan.test):
        outputs.append(ensemble.outputs(rows, features))
        tables.append(pa.table(ensemble.results(outputs[-1], rows, features)))
    table, said = pa.concat_tables(tables), Outputs.joined(outputs).members
    known = problem.corpus.index.take(numbers)
    columns: dict[str, Any] = {
        "id": known["id"],
        "mofid": known["mofid"],
        "fold": np.full(len(numbers), fold),
    }
    for number, target in enumerate(ensemble.bundle.targets):
        truth, seen = problem.labels[numbers, number], problem.labels[plan.train.numbers, number]
        if target.classes:
            names = np.array(target.classes)
            truth, guess = names[truth.astype(int)], names[np.bincount(seen.astype(int)).argmax()]
            members = names[said.argmax(-1)]
        else:
            guess, members = np.nanmedian(seen), target.decode(said[..., number])
        columns[f"{target.name}_true"] = pa.array(truth, from_pandas=True)
        columns[f"{target.name}_guess"] = np.full(len(numbers), guess)
        columns[f"{target.name}_members"] = members.T.tolist()
    columns["variance"] = variance(said, ensemble.classifies)
    return pa.table(columns | {name: table[name] for name in table.column_names})


def embed_test_rows(plan: Plan, ensemble: Ensemble) -> np.ndarray:
    """The first test rows' embeddings, on their main axes."""
    from sklearn.decomposition import PCA

    rows, _ = next(_pieces(plan, plan.test))
    embeddings = ensemble.members[0].embed(rows[:EMBEDDED_ROWS])
    width = min(EMBEDDING_WIDTH, *embeddings.shape)
    with np.errstate(all="ignore"):
        return PCA(width, random_state=0).fit_transform(embeddings).astype(np.float32)


def class_sizes(plan: Plan) -> dict[str, list[int]]:
    if not (classes := plan.bundle.targets[0].classes):
        return {}
    parts = {"all": [plan.train, plan.val, plan.test], "train": [plan.train]}
    labels = {name: np.concatenate([rows.labels[:, 0] for rows in part]) for name, part in parts.items()}
    return {name: np.bincount(labels[name].astype(int), minlength=len(classes)).tolist() for name in parts}
