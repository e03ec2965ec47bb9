"""The end of a run: calibrate, score once on test, register, and say what comes next."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from mofkit.data.labels.problem import Problem
from mofkit.inference.bundle import Bundle
from mofkit.inference.evaluation import Evaluation
from mofkit.inference.scores import Scores, all_scores, part_scores
from mofkit.inference.summary import say_scores
from mofkit.runtime.console import counted, say
from mofkit.tracking.run import Run
from mofkit.training.assembly import Answers, Folds, assemble, refitted
from mofkit.training.job import best_epoch
from mofkit.training.recipe import Plan
from mofkit.training.scoring import class_sizes, embed_test_rows, placed_rows
from mofkit.training.session import Session


@dataclass(frozen=True)
class Trained:
    """What `pretrain`, `finetune` and `tune` return."""

    model: str
    """NAME/VERSION, as `mofkit.load` takes it."""
    run_id: str
    scores: Scores
    """`val_error`, and the test scores by `<target>/<score>`."""


@dataclass(frozen=True)
class Ending:
    """What a command adds to its members."""

    run: Run | None = None
    """The one that registers them, if it is not the session's."""
    refit: str | None = None
    """The name under which the members are trained again on every row."""
    answers: Answers | None = None
    scores: Scores = field(default_factory=dict)
    facts: dict[str, object] = field(default_factory=dict)
    advice: str = ""
    """What to do if there are too few test rows."""


def finish(session: Session, problem: Problem, folds: Folds, ending: Ending) -> Trained:
    """The members of all folds, one for each of the problem's splits, are registered as one model."""
    first, fits = folds[0][0].plan, [fit for own in folds for fit in own]
    histories = [fit.job.history() for fit in fits if fit.plan.recipe.config == first.recipe.config]
    scores = {f"best_{name}": score for name, score in best_epoch(histories[0]).items() if name[:4] == "val_"}
    scores["training_seconds"] = sum(epoch["seconds"] for fit in fits for epoch in fit.job.history())
    scores |= ending.scores
    bundle, members, evaluation = first.bundle, [fits[0].job.weights()], Evaluation(histories)
    if bundle.targets:
        assembly = assemble(problem, folds, ending.answers)
        model, tested = assembly.model, assembly.tested
        if ending.refit:
            model = refitted(session, problem, folds, model, ending.refit)
        bundle, members = model.ensemble.bundle, [*model.ensemble.weights]
        if len(tested[0].plan.test.numbers):
            predictions = assembly.predictions()
            scores |= all_scores(predictions, bundle.targets)
            scores |= _scores_without_doubtful_rows(problem, [one.plan for one in tested], predictions)
            embeddings = embed_test_rows(tested[0].plan, tested[0].ensemble)
            evaluation = Evaluation(histories, predictions, embeddings, class_sizes(model.plan))
        seen = [model.plan.train, model.plan.val, *[model.plan.test] * (len(tested) > 1)]
        evaluation = replace(evaluation, training=placed_rows(model.plan, model.ensemble, seen))
    made_from = bundle.made_from | ending.facts | ({"refit": True} if ending.refit else {})
    bundle = bundle.model_copy(update={"scores": scores, "made_from": made_from})
    name = session.register(bundle, members, evaluation, ending.run)
    if bundle.targets:
        _summarise(bundle, name, len(tested), ending)
    else:
        _summarise_pretraining(first, scores, name)
    return Trained(name, (ending.run or session.run).id, scores)


def _scores_without_doubtful_rows(problem: Problem, plans: Sequence[Plan], predictions: pa.Table) -> Scores:
    """`<target>/copies` counts such test rows, and `<target>/without_copies/<score>` leaves them out."""
    targets = plans[0].bundle.targets
    tested = np.concatenate([plan.test.numbers for plan in plans])
    copies = np.concatenate([problem.copies(plan.train.numbers, plan.test.numbers) for plan in plans])
    outliers = np.concatenate(
        [
            problem.outliers(split)[plan.test.numbers]
            for split, plan in zip(problem.splits, plans, strict=False)
        ]
    )
    scores: Scores = {}
    for column, target in enumerate(targets):
        labelled = ~np.isnan(problem.labels[tested, column])
        for kind, doubtful in {"copies": copies & labelled, "outliers": outliers[:, column]}.items():
            if doubtful.any():
                scores[f"{target.name}/{kind}"] = float(doubtful.sum())
                scores |= part_scores(predictions.filter(~doubtful), target, targets, f"without_{kind}")
    return scores


def _summarise(bundle: Bundle, name: str, tested_folds: int, ending: Ending) -> None:
    advice = ending.advice
    say_scores(bundle.scores, bundle.targets, advice, tested_folds)
    if bundle.calibration and any(one.width is None for one in bundle.calibration.intervals):
        say(f"Too few rows were held out for the predictions to have intervals. {advice}")
    what = ""
    if bundle.made_from.get("refit"):
        what = f", refitted on all {counted(bundle.training_rows, 'row')}; the scores are from before that"
    elif ending.facts.get("blend") and bundle.members > bundle.folds:
        what = (
            f", a blend of {bundle.members // bundle.folds} members"
            + f", each in {bundle.folds} folds" * (bundle.folds > 1)
        )
    elif bundle.folds > 1:
        what = f", an ensemble of the {len(bundle.blend)} models of its {bundle.folds} folds"
    say(f"Registered {name}{what}.\nNext: mofkit predict {name} INPUT, or mofkit report {name}")


def _summarise_pretraining(plan: Plan, scores: Scores, name: str) -> None:
    say(
        f"Validation loss {scores['best_val_loss']:.3g}; {scores['best_val_retrieval']:.0%} of "
        f"{len(plan.val.numbers):,} held-out MOFids retrieve their structure.\nRegistered {name}.\n"
        f"Next: mofkit finetune --corpus CORPUS --target COLUMN --model {plan.bundle.blueprint.kind} "
        f"--from {name} --name NAME"
    )
