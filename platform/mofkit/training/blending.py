"""Trained models of any kinds, scales and training rows, as the members of one bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.labels.problem import Problem
from mofkit.data.labels.scaling import Feature, Target, encoded
from mofkit.data.labels.splits import Split
from mofkit.inference.bundle import Member
from mofkit.training.job import Job, Rows
from mofkit.training.recipe import Plan


class Fit(NamedTuple):
    """A job that is done."""

    plan: Plan
    job: Job
    votes: int = 1


@dataclass(frozen=True)
class Scale:
    """The common one, on which members are compared and averaged."""

    problem: Problem
    """Its outliers are blank."""
    targets: list[Target]
    features: list[Feature]

    @classmethod
    def of(cls, problem: Problem, splits: Sequence[Split]) -> "Scale":
        """From the rows on which any of the splits trains."""
        train = np.unique(np.concatenate([split.train for split in splits]))
        val, test = (np.setdiff1d(rows, train) for rows in (splits[0].val, splits[0].test))
        problem, split = problem.without_outliers(Split(train, val, test))
        labels, inputs = problem.labels[split.train].T, problem.features[split.train].T
        targets = [target.fitted(own) for target, own in zip(problem.targets, labels, strict=True)]
        return cls(problem, targets, [*map(Feature.fitted, problem.feature_names, inputs)])

    def rows(self, numbers: np.ndarray) -> Rows:
        labels, features = self.problem.labels[numbers], self.problem.features[numbers]
        return Rows(
            numbers, np.ones(len(numbers)), encoded(self.targets, labels), encoded(self.features, features)
        )


def blended(fits: Sequence[Fit], scale: Scale, train: np.ndarray | None = None, folds: int = 1) -> Plan:
    """The plan of the first, for a bundle of them all. `train` has the rows that any of them learnt."""
    plan = fits[0].plan
    members = [Member.of(fit.plan.bundle, fit.votes) for fit in fits]
    bundle = plan.bundle.model_copy(update={"targets": scale.targets, "features": scale.features})
    if any(member != Member.of(bundle) for member in members):
        bundle.blend, bundle.folds = members, folds
        bundle.revisions = {reading.name: reading.view.revision for reading in bundle.all_readings}
    if train is not None:
        views = [cached_view(scale.problem.corpus, reading) for reading in bundle.readings]
        counts = [view.count("traits", train) for view in views]
        bundle.traits, bundle.training_rows = sum(counts[1:], counts[0]), len(train)
    parts = [plan.train.numbers if train is None else train, plan.val.numbers, plan.test.numbers]
    parts[1:] = [np.setdiff1d(rows, parts[0]) for rows in parts[1:]]
    train_rows, val_rows, test_rows = map(scale.rows, parts)
    return replace(plan, bundle=bundle, train=train_rows, val=val_rows, test=test_rows)
