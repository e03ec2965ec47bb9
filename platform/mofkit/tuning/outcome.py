"""The end of a sweep: its counts, its leaderboard, and the blend that is registered."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from mofkit.config.options import Tune
from mofkit.runtime.console import counted, say
from mofkit.training.finishing import Ending, Trained, finish
from mofkit.training.session import Session
from mofkit.tuning.blend import Blend
from mofkit.tuning.candidates import BASELINE, model_name
from mofkit.tuning.leaderboard import Entry, as_table, as_text, set_text, trial_name
from mofkit.tuning.measure import RETRIEVAL, Measure
from mofkit.tuning.study import ENDED, measure_of
from mofkit.tuning.sweep import MODEL, Entrant, Sweep
from mofkit_data.errors import InputError
from mofkit_data.io.results import csv_bytes

MOST_MEMBERS = 5


def conclude(
    session: Session, sweep: Sweep, study: optuna.Study, options: Tune, baseline: float | None
) -> Trained:
    """`baseline` is its validation error, unless a trial stands for it."""
    _count_trials(session, sweep, study)
    measure, values = _final_values(sweep, study)
    trials = study.trials
    winner = trials[measure.best(values)]
    session.run.log({"best_trial": winner.number})
    first = f", against {values[0]:.4g} for trial 0" if winner.number and 0 in values else ""
    name = f" ({trial_name(winner.user_attrs['settings'], '')})" * sweep.is_mixed
    say(f"Trial {winner.number}{name} wins, with {measure.label} {values[winner.number]:.4g}{first}:")
    say(f"  --set {set_text(winner.user_attrs['settings'])}")

    entrants = _entrants(session, sweep, winner, [trials[number] for number in values], options)
    advice = "Trust the leaderboard, which uses more rows, or label more MOFs." * (sweep.folds > 1)
    ending, votes = Ending(scores={measure.metric: values[winner.number]}, advice=advice), {0: 1}
    if sweep.problem.targets:
        answers = np.stack([sweep.answers(entrant) for entrant in entrants])
        blend = Blend.chosen(sweep.validation, answers, options.ensemble or MOST_MEMBERS)
        votes = _leader_first(sweep, entrants, answers, blend.votes)
        entries = _entries(sweep, [trials[number] for number in values], entrants, blend, baseline)
        _show(session, sweep, entries)
        members = [f"trial {one.trial}: {one.model} ({one.share:.0%})" for one in entries if one.share]
        facts = {"log": options.log, "blend": "; ".join(members)}
        scores = ending.scores | {"blend_val_error": blend.error}
        ending = replace(ending, answers=blend.answers, scores=scores, facts=facts)
    return _register(
        session, sweep, [(entrants[n], count) for n, count in votes.items()], ending, options.refit
    )


def _count_trials(session: Session, sweep: Sweep, study: optuna.Study) -> None:
    trials = study.get_trials(states=ENDED)
    states = Counter(trial.state for trial in trials)
    if not states[TrialState.COMPLETE]:
        causes = Counter(trial.user_attrs["failure"] for trial in trials if trial.state == TrialState.FAIL)
        raise InputError(f"no trial finished: {causes.most_common(1)[0][0]}")
    worked = [trial.user_attrs for trial in trials if trial.state != TrialState.FAIL]
    steps = "folds" if sweep.folds > 1 else "epochs"
    run, in_full = (
        sum(one["epochs"] for one in worked),
        sum(sweep.steps(one.get(MODEL, "")) for one in worked),
    )
    stopped, failed = states[TrialState.PRUNED], states[TrialState.FAIL]
    facts = {"trials": len(trials), "stopped_early": stopped, "failed": failed}
    session.run.log(facts | {f"{steps}_run": run, f"{steps}_in_full": in_full})
    counts = f"{stopped} stopped early, {failed} failed, {run:,} of {in_full:,} {steps} run"
    say(f"{counted(len(trials), 'trial')}: {counts}.")
    if unfinished := len(study.trials) - len(trials):
        say(f"The time ran out for {counted(unfinished, 'more trial')}, which the same command resumes.")


def _final_values(sweep: Sweep, study: optuna.Study) -> tuple[Measure, dict[int, float]]:
    """Of the trials that ran to their end, by their numbers."""
    values = {trial.number: trial.values[0] for trial in study.get_trials(states=[TrialState.COMPLETE])}
    if sweep.problem.task == "twins" and measure_of(study) != RETRIEVAL:
        # A study of mofkit 0.4.0 goes on searching by the loss, but its trials' curves have the retrieval.
        plan = sweep.recipe({}).plan()
        curves = {n: plan.job(sweep.place(Entrant(n, {}), 0)).history() for n in values}
        if all(curves.values()):
            return RETRIEVAL, {number: RETRIEVAL.of(history) for number, history in curves.items()}
    return measure_of(study), values


def _entrants(
    session: Session, sweep: Sweep, winner: FrozenTrial, finished: Sequence[FrozenTrial], options: Tune
) -> list[Entrant]:
    """The winner with as many seeds as fill an `--ensemble`, and then the other trials of this code."""
    outdated, prefix = session.record.get("outdated_trials", ()), ""
    if winner.number in outdated:
        prefix = f"retrained-{session.record['retrained_by']}/"
    seeds = -(-options.ensemble // sweep.folds) if options.ensemble and options.minutes is None else 1
    own = [Entrant(winner.number, winner.user_attrs["settings"], member, prefix) for member in range(seeds)]
    if prefix and not sweep.is_trained(own[0]):
        say("Another version of mofkit trained the winner: training it again.")
    train_entrants(session, sweep, own)
    others = [
        Entrant(one.number, one.user_attrs["settings"]) for one in finished if one.number != winner.number
    ]
    return own + [one for one in others if one.number not in outdated and sweep.is_trained(one)]


def train_entrants(session: Session, sweep: Sweep, entrants: Sequence[Entrant]) -> None:
    """Of one recipe."""
    waiting = [entrant for entrant in entrants if not sweep.is_trained(entrant)]
    jobs = [sweep.fit(entrant, fold).job for entrant in waiting for fold in range(sweep.folds)]
    if jobs:
        named = {f"{job.folder.uri.removeprefix(sweep.folder.uri + '/')}/": job for job in jobs}
        session.train(named, sweep.recipe(entrants[0].settings).allocation(len(jobs)))


def _leader_first(
    sweep: Sweep, entrants: Sequence[Entrant], answers: np.ndarray, votes: dict[int, int]
) -> dict[int, int]:
    """The first member decides which rows the blend can read, and a network's embeddings are the better."""

    def rank(number: int) -> tuple[int, bool, int]:
        is_network = sweep.recipe(entrants[number].settings).config.train is not None
        return np.isnan(answers[number]).sum(), not is_network, -votes[number]

    return {number: votes[number] for number in sorted(votes, key=rank)}


def _entries(
    sweep: Sweep,
    finished: Sequence[FrozenTrial],
    entrants: Sequence[Entrant],
    blend: Blend,
    baseline: float | None,
) -> list[Entry]:
    votes: Counter[int] = Counter()
    for number, count in blend.votes.items():
        votes[entrants[number].number] += count
    kind = model_name(next(iter(sweep.recipes.values())))
    entries = [
        Entry(
            trial_name(settings, kind),
            trial.values[0],
            trial.number,
            trial.user_attrs.get("seconds"),
            votes[trial.number] / votes.total(),
            set_text(settings),
            is_baseline=baseline is None and not trial.number and settings.get(MODEL, kind) == BASELINE,
        )
        for trial in finished
        for settings in [trial.user_attrs["settings"]]
    ]
    guess = "the commonest class" if all(one.classes for one in sweep.problem.targets) else "the median"
    entries.append(Entry(f"guess {guess}", sweep.validation.error(sweep.validation.guess), is_baseline=True))
    if baseline is not None:
        entries.append(Entry(BASELINE, baseline, is_baseline=True))
    if len(blend.votes) > 1:
        entries.append(Entry(f"blend of {len(blend.votes)}", blend.error))
    return entries


def _show(session: Session, sweep: Sweep, entries: Sequence[Entry]) -> None:
    [first, *others] = sweep.problem.targets
    measure = "error" if others else "Brier score" if first.classes else "MAE of log" if first.log else "MAE"
    where = f"in {sweep.folds} folds" if sweep.folds > 1 else "on one split"
    say(f"\nLeaderboard, on {counted(len(sweep.validation.numbers), 'validation row')} {where}:")
    say(as_text(entries, measure) + "\n")
    session.run.store.log_text(session.run.id, csv_bytes(as_table(entries)).decode(), "leaderboard.csv")


def _register(
    session: Session, sweep: Sweep, members: Sequence[tuple[Entrant, int]], ending: Ending, refit: bool
) -> Trained:
    folds = [
        [sweep.fit(entrant, fold)._replace(votes=votes) for entrant, votes in members]
        for fold in range(sweep.folds)
    ]
    if sweep.is_mixed:
        folds[0][0].plan.recipe.plan()  # It names the rows that the blend cannot read, which are not scored.
    # A sweep that is extended registers a new version only if it has a new blend.
    listed = (f"{one.number}{f'.{one.member}' * bool(one.member)}x{votes}" for one, votes in members)
    retrained = "".join({f"-{one.prefix.rstrip('/')}" for one, _ in members if one.prefix})
    name = f"blend-{'-'.join(listed)}"[:150] + retrained + "-refit" * refit
    child = session.run.child(
        name, folds[0][0].plan.recipe.facts() | ending.facts | {"ensemble": len(members)}
    )
    with child.active():
        ending = replace(ending, run=child, refit=name if refit else None)
        trained = finish(session, sweep.problem, folds, ending)
    session.run.log(trained.scores)
    return trained
