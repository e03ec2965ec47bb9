"""Calibrate trained members on the validation rows, and predict the test rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.linalg import eigh

from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.labels.columns import RANKS, evaluation_column
from mofkit.inference.calibration import Outputs, calibrate, variance
from mofkit.inference.differences import Difference, Estimate
from mofkit.inference.domain import Domain, target_ranges
from mofkit.inference.ensemble import Ensemble
from mofkit.inference.evaluation import with_labels
from mofkit.inference.landmarks import MOST_ROWS, Landmarks
from mofkit.inference.nets.pooling import Pooling
from mofkit.training.job import Rows
from mofkit.training.recipe import Plan
from mofkit_data.view_spec import ViewSpec, as_rows
from mofkit_data.views.profile import PROFILE_FIELDS
from mofkit_models.blueprint import Weights
from mofkit_models.outputs import split

PIECE_ROWS = 2_048
EMBEDDED_ROWS = 2_000
EMBEDDING_WIDTH = 32


class HeldOut(NamedTuple):
    """Rows with the outputs of members that did not learn from them."""

    numbers: np.ndarray
    labels: np.ndarray
    outputs: Outputs
    ranked: np.ndarray
    """(rows, classes) from the ranker of a model of nets. Other models have no columns."""

    @classmethod
    def joined(cls, parts: Iterable["HeldOut"]) -> "HeldOut":
        numbers, labels, outputs, ranked = zip(*parts, strict=True)
        return cls(
            np.concatenate(numbers), np.concatenate(labels), Outputs.joined(outputs), np.vstack(ranked)
        )


def _pieces(
    plan: Plan, rows: Rows, chosen: np.ndarray | None = None
) -> Iterator[tuple[pa.StructArray, np.ndarray]]:
    def read(numbers: np.ndarray, reading: ViewSpec) -> pa.Table:
        view = cached_view(plan.recipe.problem.corpus, reading)
        fields = [*view.fields, *reading.own_fields, *PROFILE_FIELDS, "traits", "note", "doubt", "error"]
        return replace(view, fields=fields).read(numbers)

    places = np.arange(len(rows.numbers)) if chosen is None else chosen
    for start in range(0, len(places), PIECE_ROWS):
        part = places[start : start + PIECE_ROWS]
        yield as_rows(plan.bundle.joined(partial(read, rows.numbers[part]))), rows.features[part]


def profiles(plan: Plan, rows: Rows | None = None) -> Iterator[pa.StructArray]:
    """By default, of the training rows."""
    view, numbers = replace(plan.views[0], fields=list(PROFILE_FIELDS)), (rows or plan.train).numbers
    for start in range(0, len(numbers), PIECE_ROWS):
        yield as_rows(view.read(numbers[start : start + PIECE_ROWS]))


def validation_outputs(plan: Plan, ensemble: Ensemble) -> Outputs:
    return Outputs.joined(ensemble.outputs(*piece) for piece in _pieces(plan, plan.val))


def held_out(plan: Plan, ensemble: Ensemble) -> HeldOut:
    ranked = np.zeros((len(plan.val.numbers), 0))
    if ensemble.bundle.ranker:
        from mofkit.training.net_ranker import ranked_classes

        ranked = ranked_classes(plan, ensemble)
    return HeldOut(plan.val.numbers, plan.val.labels, validation_outputs(plan, ensemble), ranked)


def with_landmarks(plan: Plan, members: Sequence[Weights]) -> Ensemble:
    """Of a copy of the plan's bundle, still without calibration."""
    bundle = plan.bundle.model_copy(update={"members": len(members)})
    ensemble = Ensemble(bundle, members, gpu=plan.recipe.config.run.device != "cpu")
    chosen = np.sort(np.random.default_rng(0).permutation(len(plan.train.numbers))[:MOST_ROWS])
    bundle.landmarks = Landmarks.of(np.concatenate([*_embeddings(plan, ensemble, plan.train, chosen)]))
    bundle.target_ranges = target_ranges(
        bundle.targets, bundle.features, plan.train.labels, plan.train.features
    )
    if bundle.predicts_net:
        from mofkit.training.net_ranker import trained_ranker  # Other models do without its libraries.

        bundle.ranker = trained_ranker(plan)
    return ensemble


def _embeddings(
    plan: Plan, ensemble: Ensemble, rows: Rows, chosen: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    return (ensemble.infer(*piece, members=1)[0][1] for piece in _pieces(plan, rows, chosen))


def placed_rows(plan: Plan, ensemble: Ensemble, parts: Sequence[Rows]) -> pa.Table:
    """With their labels, and their places among the ensemble's landmarks."""
    problem, targets, landmarks = plan.recipe.problem, ensemble.bundle.targets, ensemble.bundle.landmarks
    assert landmarks
    places = np.concatenate(
        [landmarks.places(own) for rows in parts for own in _embeddings(plan, ensemble, rows)]
    )
    numbers = np.concatenate([rows.numbers for rows in parts])
    known = problem.corpus.index.take(numbers)
    table = with_labels(known.select(["id", "mofid"]), targets, problem.labels[numbers], known["group"])
    cells = pa.FixedSizeListArray.from_arrays(places.astype(np.float16).ravel(), places.shape[1])
    return table.append_column("place", cells)


def _differences(plan: Plan, estimates: list[Estimate], rows: np.ndarray) -> dict[str, dict[str, Difference]]:
    names, labels = [target.name for target in plan.bundle.targets], plan.recipe.problem.labels[rows]
    found: dict[str, dict[str, Difference]] = {}
    for one, other in combinations(range(len(estimates)), 2):
        if difference := Difference.fitted(estimates[one], estimates[other], labels[:, [one, other]]):
            found.setdefault(names[one], {})[names[other]] = difference
    return found


def fit_uncertainty(plan: Plan, ensemble: Ensemble, unseen: HeldOut) -> None:
    """Gives the ensemble's bundle its calibration and its domain."""
    bundle, outputs = ensemble.bundle, unseen.outputs
    bundle.calibration = calibrate(outputs, unseen.labels, ensemble.classes)
    differences = _differences(plan, ensemble.estimates(outputs), unseen.numbers)
    bundle.calibration = replace(bundle.calibration, differences=differences)
    if bundle.ranker and unseen.ranked.size:
        pooling = Pooling.fitted(ensemble.probabilities(outputs)[0], unseen.ranked, unseen.labels[:, 0])
        bundle.calibration = replace(bundle.calibration, pooling=pooling)
    variances = variance(outputs, ensemble.classes) if bundle.members > bundle.folds else None
    val = pa.concat_arrays(list(profiles(plan, plan.val)))
    bundle.domain = Domain.fitted(profiles(plan), val, outputs.distances, variances)


def calibrated(plan: Plan, members: Sequence[Weights]) -> Ensemble:
    ensemble = with_landmarks(plan, members)
    fit_uncertainty(plan, ensemble, held_out(plan, ensemble))
    return ensemble


def predict_test_rows(plan: Plan, ensemble: Ensemble, fold: int) -> pa.Table:
    """The columns of `predict`, with the labels, the plain guess and what each member answers."""
    problem, numbers, targets = plan.recipe.problem, plan.test.numbers, ensemble.bundle.targets
    tables, parts = [], []
    for rows, features in _pieces(plan, plan.test):
        parts.append(ensemble.outputs(rows, features))
        tables.append(pa.table(ensemble.results(parts[-1], rows, features)))
    outputs, known = Outputs.joined(parts), problem.corpus.index.take(numbers)
    labels, seen = problem.labels[numbers], problem.labels[plan.train.numbers]
    table = with_labels(pa.concat_tables(tables), targets, labels, known["group"], seen, fold)
    columns: dict[str, Any] = {"id": known["id"], "mofid": known["mofid"]}
    each_once = np.cumsum([part.votes for part in ensemble.parts]) - 1
    quantities, logits = split(outputs.members[each_once], ensemble.classes)
    for target, own in zip(targets, [*np.moveaxis(quantities, -1, 0), *logits], strict=True):
        members = np.array(target.classes)[own.argmax(-1)] if target.classes else target.decode(own)
        columns[f"{target.name}_members"] = members.T.tolist()
    if ensemble.bundle.predicts_net:  # What the members say before the fit and the ranker.
        chances = ensemble.probabilities(outputs)[0]
        likeliest = np.argsort(-chances, axis=1, kind="stable")[:, : len(RANKS)]
        columns["classified"] = np.array(targets[0].classes)[likeliest].tolist()
        columns["classified_probability"] = chances.max(1)
    columns["variance"] = variance(outputs, ensemble.classes)
    columns = {evaluation_column(name, targets): cells for name, cells in columns.items()}
    return pa.table(columns | {name: table[name] for name in table.column_names})


def embed_test_rows(plan: Plan, ensemble: Ensemble) -> np.ndarray:
    """The first test rows' embeddings, on their main axes."""
    rows, _ = next(_pieces(plan, plan.test))
    embeddings = ensemble.embed(rows[:EMBEDDED_ROWS])
    centred, count = np.nan_to_num(embeddings - embeddings.mean(0)), len(embeddings)
    # From the rows' products, as a descriptor may have far more columns than there are rows.
    kept = [count - min(EMBEDDING_WIDTH, *centred.shape), count - 1]
    squares, places = eigh(centred @ centred.T, subset_by_index=kept)
    return (places * np.sqrt(squares.clip(0)))[:, ::-1].astype(np.float32)


def class_sizes(plan: Plan) -> dict[str, list[int]]:
    blueprint, targets = plan.bundle.blueprint, plan.bundle.targets
    parts = {
        "all": np.vstack([plan.train.labels, plan.val.labels, plan.test.labels]),
        "train": plan.train.labels,
    }
    return {
        name: [
            size
            for n, target in enumerate(targets)
            if target.classes
            for size in target.class_sizes(labels[:, n])
        ]
        for name, labels in parts.items()
        if blueprint.classes
    }
