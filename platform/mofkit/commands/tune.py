"""`mofkit tune`"""

from collections import Counter
from dataclasses import fields
from statistics import geometric_mean, mean
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from mofkit.config.options import Finetune, Training, Tune
from mofkit.inference.ensemble import Ensemble
from mofkit.runtime.console import counted, say
from mofkit.tracking.run import Run
from mofkit.training.finishing import Ending, Trained, finish
from mofkit.training.job import Job
from mofkit.training.recipe import Plan, Recipe
from mofkit.training.scoring import validation_outputs
from mofkit.training.session import Session, open_session
from mofkit.training.setup import finetuning_recipe, pretraining_recipe
from mofkit.tuning.measure import ERROR, RETRIEVAL, Measure
from mofkit.tuning.search import StudySearch
from mofkit.tuning.sizes import size_curve, smallest_good_size
from mofkit.tuning.space import WEIGHT_DECAY, search_space
from mofkit.tuning.study import ENDED, measure_of, open_study
from mofkit.tuning.trial import member_folder
from mofkit.tuning.tuner import run_trials
from mofkit_data.errors import InputError

# With only a time budget, the cluster is shared as if there were this many trials.
MANY = 1_000


def run(options: Tune) -> Trained:
    recipe = _recipe(options)
    space = search_space(recipe, options.space)
    facts = {f"space.{key}": span.model_dump(exclude_defaults=True) for key, span in space.ranges.items()}
    optional = [] if options.space else [f"space.{WEIGHT_DECAY}"]
    with open_session(options, recipe, facts, options.trials or MANY, True, optional) as session:
        recipe, allocation, identity = session.recipe, session.allocation, session.identity
        space = space.only([key for key in space.ranges if f"space.{key}" in identity.facts])
        epochs = (recipe.config.train or recipe.config.sections["model"]).epochs
        measure = RETRIEVAL if options.pretraining else ERROR
        study = open_study(f"{options.name}-{identity.key}", measure)
        recipe.plan()  # Computes the views, and finds faults in the data, once for all trials.
        search = StudySearch(study, space, session.run, options.seed, options.trials, options.minutes)
        if ended := [trial.number for trial in study.get_trials(states=ENDED)]:
            say(f"Continuing the sweep, which has {counted(len(ended), 'finished trial')}.")
        if session.is_outdated:
            session.update(finished=False, outdated_trials=ended, retrained_by=identity.revision)
        if search.has_work():
            say(f"Running {counted(allocation.side_by_side, 'trial')} at a time. To watch them: mofkit ui")
            run_trials(search, recipe, session.folder, allocation, epochs if options.early_stopping else None)
        return _register(session, _winner(session, study, epochs), options.ensemble)


def _recipe(options: Tune) -> Recipe:
    if options.trials is None and options.minutes is None:
        raise InputError("give the sweep a budget: --trials, --minutes, or both")
    if options.folds:
        raise InputError("a sweep uses one split; cross-validate its winning settings with finetune --folds")
    if not options.pretraining:
        return finetuning_recipe(options)
    plain = Finetune(corpus="", name="")
    for name in {field.name for field in fields(Finetune)} - {field.name for field in fields(Training)}:
        if getattr(options, name) != getattr(plain, name):
            option = {"pretrained": "from"}.get(name, name).replace("_", "-")
            raise InputError(f"--{option} does not apply to --pretraining")
    return pretraining_recipe(options, [])


def _winner(session: Session, study: optuna.Study, epochs: int) -> FrozenTrial:
    trials = study.get_trials(states=ENDED)
    states = Counter(trial.state for trial in trials)
    if not states[TrialState.COMPLETE]:
        causes = Counter(trial.user_attrs["failure"] for trial in trials if trial.state == TrialState.FAIL)
        raise InputError(f"no trial finished: {causes.most_common(1)[0][0]}")
    measure, values = _final_values(session, study)
    winner = study.trials[measure.best(values)]
    worked = [trial for trial in trials if trial.state != TrialState.FAIL]
    facts = {
        "trials": len(trials),
        "stopped_early": states[TrialState.PRUNED],
        "failed": states[TrialState.FAIL],
    }
    facts |= {
        "epochs_run": sum(trial.user_attrs["epochs"] for trial in worked),
        "epochs_in_full": epochs * len(worked),
    }
    session.run.log(facts | {"best_trial": winner.number})
    first = f", against {values[0]:.4g} for trial 0" if winner.number and 0 in values else ""
    settings = " ".join(f"{key}={_short(value)}" for key, value in winner.params.items())
    say(
        f"{counted(len(trials), 'trial')}: {facts['stopped_early']} stopped early, {facts['failed']} failed, "
        f"{facts['epochs_run']:,} of {facts['epochs_in_full']:,} epochs run.\n"
        f"Trial {winner.number} wins, with {measure.label} {values[winner.number]:.4g}{first}:\n"
        f"  --set {settings}"
    )
    return winner


def _final_values(session: Session, study: optuna.Study) -> tuple[Measure, dict[int, Any]]:
    """Of the trials that ran to their end, by their numbers."""
    values = {trial.number: trial.value for trial in study.get_trials(states=[TrialState.COMPLETE])}
    if session.recipe.problem.task == "twins" and measure_of(study) != RETRIEVAL:
        # A study of mofkit 0.4.0 goes on searching by the loss, but its trials' curves have the retrieval.
        plan = session.recipe.plan()
        curves = {n: plan.job(member_folder(session.folder, n, 0)).history() for n in values}
        if all(curves.values()):
            return RETRIEVAL, {number: RETRIEVAL.of(history) for number, history in curves.items()}
    return measure_of(study), values


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).replace(" ", "")


def _register(session: Session, winner: FrozenTrial, most_members: int) -> Trained:
    recipe = session.recipe.with_settings(winner.user_attrs["settings"])
    plan = recipe.plan()
    folder, suffix = session.folder, ""
    if winner.number in session.record.get("outdated_trials", ()):
        suffix = f"-{session.record['retrained_by']}"
        folder /= f"retrained{suffix}"
    jobs = [plan.job(member_folder(folder, winner.number, n), n) for n in range(most_members)]
    if suffix and not jobs[0].weights_file.exists():
        say("Another version of mofkit trained the winner: training it again.")
    if waiting := sum(not job.weights_file.exists() for job in jobs):
        named = {f"trial-{winner.number}{suffix}-member-{n}/": job for n, job in enumerate(jobs)}
        session.train(named, recipe.allocation(waiting))
    if most_members > 1:
        jobs = jobs[: _ensemble_size(session.run, plan, jobs)]
    # A sweep that is extended registers a new version only if it has a new winner.
    name = f"winner-trial-{winner.number}-size-{len(jobs)}{suffix}"
    child = session.run.child(name, recipe.facts() | {"ensemble": len(jobs)})
    with child.active():
        trained = finish(session, [(plan, jobs)], Ending(child))
    session.run.log(trained.scores)
    return trained


def _ensemble_size(run: Run, plan: Plan, jobs: list[Job]) -> int:
    outputs = validation_outputs(plan, Ensemble(plan.bundle, [job.weights() for job in jobs]))
    seconds = mean(sum(epoch["seconds"] for epoch in job.history()) for job in jobs)
    classes = plan.bundle.blueprint.classes
    sizes = size_curve(outputs, plan.val.labels, classes, geometric_mean(jobs[0].scales), seconds)
    chosen = smallest_good_size(sizes)
    say("members  validation error  calibrated log loss  training seconds")
    for size in sizes:
        run.log(
            {"size/error": size.error, "size/log_loss": size.log_loss, "size/seconds": size.seconds},
            size.members,
        )
        mark = "  <- the smallest within noise of the best" if size.members == chosen else ""
        say(f"{size.members:>7}{size.error:>18.4g}{size.log_loss:>21.4g}{size.seconds:>18,.0f}{mark}")
    return chosen
