"""From trained members to the calibrated model that is registered, and its test predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median_high

import numpy as np
import pyarrow as pa

from mofkit.data.labels.problem import Problem
from mofkit.data.labels.splits import Split
from mofkit.inference.ensemble import Ensemble
from mofkit.runtime.console import counted, say
from mofkit.training.blending import Fit, Scale, blended
from mofkit.training.job import Job, best_epoch
from mofkit.training.recipe import Plan
from mofkit.training.scoring import (
    HeldOut,
    fit_uncertainty,
    held_out,
    predict_test_rows,
    profiles,
    with_landmarks,
)
from mofkit.training.session import Session

Folds = Sequence[Sequence[Fit]]
"""The members of each fold, in one order."""
Answers = Callable[[np.ndarray], np.ndarray]
"""From row numbers to (votes, rows, outputs)."""


@dataclass(frozen=True)
class Model:
    plan: Plan
    ensemble: Ensemble


@dataclass(frozen=True)
class Assembly:
    model: Model
    tested: list[Model]
    """The model itself or, if it has learnt every row, those of its folds."""

    def predictions(self) -> pa.Table:
        return pa.concat_tables(
            predict_test_rows(one.plan, one.ensemble, fold) for fold, one in enumerate(self.tested)
        )


def _model(fits: Sequence[Fit], scale: Scale, train: np.ndarray | None = None, folds: int = 1) -> Model:
    plan = blended(fits, scale, train, folds)
    return Model(plan, with_landmarks(plan, [fit.job.weights() for fit in fits]))


def assemble(problem: Problem, folds: Folds, answers: Answers | None = None) -> Assembly:
    """Each fold's members were trained on one of the problem's splits.

    If validation chose the members, `answers` gives those of a choice that did not see the rows.
    """
    scale = Scale.of(problem, problem.splits)
    if len(folds) == 1 and not answers:  # Members that differ only in their seeds keep their own scale.
        scale = replace(
            scale, targets=folds[0][0].plan.bundle.targets, features=folds[0][0].plan.bundle.features
        )
    models = [_model(fits, scale) for fits in folds]
    rotates_test = not np.array_equal(problem.splits[0].test, problem.splits[-1].test)
    plans = [replace(one.plan, val=one.plan.test) if rotates_test else one.plan for one in models]
    unseen = [held_out(plan, one.ensemble) for plan, one in zip(plans, models, strict=True)]
    if answers:
        unseen = [one._replace(outputs=one.outputs._replace(members=answers(one.numbers))) for one in unseen]
    whole = models[0]
    if len(folds) > 1:
        train = np.unique(np.concatenate([plan.train.numbers for plan in plans]))
        whole = _model([fit for fits in folds for fit in fits], scale, train, len(folds))
    fit_uncertainty(plans[0], whole.ensemble, HeldOut.joined(unseen))
    if len(folds) > 1:
        whole.ensemble.bundle.domain = whole.ensemble.bundle.domain.extended(profiles(whole.plan))
    if not rotates_test:
        return Assembly(whole, [whole])
    # A fold is scored with the intervals of the other folds' errors, so its coverage is a test of them.
    for fold, one in enumerate(models):
        fit_uncertainty(one.plan, one.ensemble, HeldOut.joined(unseen[:fold] + unseen[fold + 1 :]))
    return Assembly(whole, models)


def refitted(session: Session, problem: Problem, folds: Folds, scored: Model, folder: str) -> Model:
    """The members again, on every row, each for the epochs that validation found best.

    No row is left to calibrate on, so the model keeps the intervals of the one that was scored.
    """
    # The validation rows train too, so they choose the last epoch.
    split = Split(problem.rows, problem.splits[0].val, problem.rows[:0])
    fits = []
    for number, across_folds in enumerate(zip(*folds, strict=True)):
        first, epochs = across_folds[0], median_high(_best_epoch(fit.job) for fit in across_folds)
        recipe = first.plan.recipe
        recipe = replace(recipe, problem=replace(recipe.problem, splits=[split]), vocabularies=None)
        plan = recipe.ending_at(epochs).plan()
        job = replace(plan.job(session.folder / f"{folder}-member-{number}"), seed=first.job.seed)
        fits.append(Fit(plan, job, first.votes))
    say(f"Refitting on all {counted(fits[0].plan.bundle.training_rows, 'row')}.")
    jobs = {f"{folder}-member-{number}/": fit.job for number, fit in enumerate(fits)}
    session.train(jobs, fits[0].plan.recipe.allocation(len(jobs)))
    old = scored.ensemble.bundle
    model = _model(fits, replace(Scale.of(problem, [split]), targets=old.targets))
    new = model.ensemble.bundle
    new.calibration, new.domain = old.calibration, old.domain.extended(profiles(model.plan))
    return model


def _best_epoch(job: Job) -> int:
    history = job.history()
    return history.index(best_epoch(history)) + 1
