"""`mofkit tune`"""

import time
from dataclasses import replace

from mofkit.config.options import Tune
from mofkit.data.corpus.viewing import is_cached
from mofkit.runtime.console import counted, say
from mofkit.training.finishing import Trained
from mofkit.training.session import Session, open_session
from mofkit.tuning.candidates import AUTO, BASELINE, can_read, named_kinds, plain_recipe, with_views
from mofkit.tuning.chooser import Chooser
from mofkit.tuning.measure import ERROR, RETRIEVAL
from mofkit.tuning.outcome import conclude, train_entrants
from mofkit.tuning.preparing import Setup, set_up
from mofkit.tuning.search import StudySearch
from mofkit.tuning.space import WEIGHT_DECAY
from mofkit.tuning.study import ENDED, open_study
from mofkit.tuning.sweep import MODEL, Entrant, Sweep
from mofkit.tuning.tuner import run_trials

# With only a time budget, the cluster is shared as if there were this many trials.
MANY = 1_000
# `auto` always reads the corpus for its first two models, and for the others in this share of its time.
NEEDED_MODELS, VIEWING_SHARE = 2, 0.1


def run(options: Tune) -> Trained:
    started, setup = time.monotonic(), set_up(options)
    optional = [] if options.space else [f"space.{WEIGHT_DECAY}"]
    with open_session(options, setup.recipe, setup.facts, options.trials or MANY, True, optional) as session:
        identity, recipes = session.identity, {"": session.recipe} if "" in setup.recipes else setup.recipes
        sweep = Sweep(session.recipe.problem, recipes, session.folder)
        study = open_study(f"{options.name}-{identity.key}", RETRIEVAL if options.pretraining else ERROR)
        if ended := [trial.number for trial in study.get_trials(states=ENDED)]:
            say(f"Continuing the sweep, which has {counted(len(ended), 'finished trial')}.")
        if session.is_outdated:
            session.update(finished=False, outdated_trials=ended, retrained_by=identity.revision)
        chooser = _chooser(session, setup, options)
        baseline = _baseline(session, sweep, chooser, options)
        minutes = options.minutes and options.minutes - (time.monotonic() - started) / 60
        search = StudySearch(study, chooser, session.run, options.seed, options.trials, minutes, sweep.folds)
        if search.has_work():
            at_once = counted(session.allocation.side_by_side, "trial")
            each = f", each in {sweep.folds} folds" * (sweep.folds > 1)
            say(f"Running {at_once} at a time{each}. To watch them: mofkit ui")
            run_trials(search, sweep, session.allocation, options.early_stopping)
        return conclude(session, sweep, study, options, baseline)


def _chooser(session: Session, setup: Setup, options: Tune) -> Chooser:
    """It computes the views, once for all trials."""
    if space := setup.spaces.get(""):
        session.recipe.plan()  # It also finds faults in the data.
        space = space.only([key for key in space.ranges if f"space.{key}" in session.identity.facts])
        return Chooser({"": space}, setup.known)
    is_auto = named_kinds(options) == [AUTO]
    names = dict.fromkeys(point[MODEL] for point in setup.known[: options.trials])
    seconds = 60 * VIEWING_SHARE * options.minutes if is_auto and options.minutes is not None else None
    ready = with_views([setup.recipes[name] for name in names], NEEDED_MODELS, seconds)
    say(f"Searching among {', '.join(ready)}.")
    return Chooser({name: setup.spaces[name] for name in ready}, setup.known)


def _baseline(session: Session, sweep: Sweep, chooser: Chooser, options: Tune) -> float | None:
    """The validation error of trees on the pores, where the first trial is not that. They join no blend."""
    if options.pretraining or BASELINE in sweep.recipe(chooser.known[0]).config.kinds:
        return None
    recipe = plain_recipe(sweep.problem, options, BASELINE)
    is_at_hand = all(is_cached(sweep.problem.corpus, reading) for reading in recipe.readings())
    if not can_read(recipe) or not (is_at_hand or sweep.is_mixed):
        return None
    recipe = replace(recipe, workers=None).with_settings({"run.threads": session.recipe.config.run.threads})
    own = Sweep(sweep.problem, {"": recipe}, sweep.folder)
    entrant = Entrant(0, {}, prefix=f"baseline-{session.identity.revision}/")
    if not own.is_trained(entrant):
        say(f"First {BASELINE}, as a baseline.")
    train_entrants(session, own, [entrant])
    return own.error(entrant)
