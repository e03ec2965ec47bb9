"""The end of a run: calibrate, score once on test, register, and say what comes next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mofkit.data.labels.scaling import Target
from mofkit.inference.evaluation import Evaluation
from mofkit.inference.scores import LABELS, Scores, all_scores, described
from mofkit.runtime.console import counted, say
from mofkit.tracking.run import Run
from mofkit.training.job import Job, best_epoch
from mofkit.training.recipe import Plan
from mofkit.training.scoring import calibrated, class_sizes, embed_test_rows, predict_test_rows
from mofkit.training.session import Session

DOUBTFUL = {"copies": "Copies of a training MOF", "outliers": "Outliers"}


@dataclass(frozen=True)
class Trained:
    """What `pretrain`, `finetune` and `tune` return."""

    model: str
    """NAME/VERSION, as `mofkit.load` takes it."""
    run_id: str
    scores: Scores
    """`val_error`, and the test scores by `<target>/<score>`."""


def finish(session: Session, folds: Sequence[tuple[Plan, Sequence[Job]]], run: Run | None = None) -> Trained:
    """Every fold is scored, and the first one's members are registered."""
    plan, jobs = folds[0]
    histories = [job.history() for job in jobs]
    members = [job.weights() for job in jobs]
    scores = {name: score for name, score in best_epoch(histories[0]).items() if name.startswith("val_")}
    scores = {f"best_{name}": score for name, score in scores.items()}
    scores["training_seconds"] = sum(epoch["seconds"] for history in histories for epoch in history)
    bundle, evaluation = plan.bundle, Evaluation(histories)
    if bundle.targets:
        ensemble = calibrated(plan, members)
        bundle = ensemble.bundle
        if len(plan.test.numbers):
            tables = [predict_test_rows(plan, ensemble, 0)]
            for number, (other, its_jobs) in enumerate(folds[1:], 1):
                tables.append(
                    predict_test_rows(other, calibrated(other, [job.weights() for job in its_jobs]), number)
                )
            predictions = pa.concat_tables(tables)
            scores |= all_scores(predictions, bundle.targets)
            scores |= _scores_without_doubtful_rows([plan for plan, _ in folds], predictions)
            evaluation = Evaluation(
                histories, predictions, embed_test_rows(plan, ensemble), class_sizes(plan)
            )
    model = session.register(bundle.model_copy(update={"scores": scores}), members, evaluation, run)
    _summarise(plan, scores, model, len(folds))
    return Trained(model, (run or session.run).id, scores)


def _scores_without_doubtful_rows(plans: Sequence[Plan], predictions: pa.Table) -> Scores:
    """`<target>/copies` counts such test rows, and `<target>/without_copies/<score>` leaves them out."""
    problem, targets = plans[0].recipe.problem, plans[0].bundle.targets
    tested = np.concatenate([plan.test.numbers for plan in plans])
    copies = np.concatenate([problem.copies(plan.train.numbers, plan.test.numbers) for plan in plans])
    outliers = np.concatenate(
        [
            problem.outliers(split)[plan.test.numbers]
            for split, plan in zip(problem.splits, plans, strict=True)
        ]
    )
    scores: Scores = {}
    for column, target in enumerate(targets):
        labelled = ~np.isnan(problem.labels[tested, column])
        for kind, doubtful in {"copies": copies & labelled, "outliers": outliers[:, column]}.items():
            if doubtful.any():
                scores[f"{target.name}/{kind}"] = float(doubtful.sum())
                rest = all_scores(predictions.filter(~doubtful), targets)
                for name in LABELS:
                    if (score := rest.get(f"{target.name}/{name}")) is not None:
                        scores[f"{target.name}/without_{kind}/{name}"] = score
    return scores


def _summarise(plan: Plan, scores: Scores, model: str, folds: int) -> None:
    if not plan.bundle.targets:
        say(
            f"Validation loss {scores['best_val_loss']:.3g}; {scores['best_val_retrieval']:.0%} of "
            f"{len(plan.val.numbers):,} held-out MOFs retrieve their own twin.\nRegistered {model}.\n"
            f"Next: mofkit finetune --corpus CORPUS --target COLUMN --model {plan.bundle.blueprint.kind} "
            f"--from {model} --name NAME"
        )
        return
    for target in plan.bundle.targets:
        rows = counted(int(scores.get(f"{target.name}/rows", 0)), "test row")
        say(f"{target.name}, on {rows}" + (f" in {folds} folds:" if folds > 1 else ":"))
        _say_scores(scores, target)
        for kind, which in DOUBTFUL.items():
            if count := int(scores.get(f"{target.name}/{kind}", 0)):
                rest = replace(target, name=f"{target.name}/without_{kind}")
                say(f"{which}: {count:,} of those rows." + " Without them:" * bool(described(scores, rest)))
                _say_scores(scores, rest)
    say(f"Registered {model}{', the model of the first fold' if folds > 1 else ''}.")
    say(f"Next: mofkit predict {model} INPUT, or mofkit report {model}")


def _say_scores(scores: Scores, target: Target) -> None:
    for label, text in described(scores, target).items():
        say(f"  {label:<36}{text}")
