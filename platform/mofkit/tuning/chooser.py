"""Which trial comes next: first those known to be good, then draws that favour the best models so far."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np
import optuna
import yaml
from optuna.trial import FrozenTrial, TrialState

from mofkit.config.resolving import Flat
from mofkit.training.recipe import Recipe
from mofkit.tuning.space import Space
from mofkit.tuning.sweep import LOG, MODEL

PORTFOLIO = Path(__file__).with_name("portfolio.yaml")
# Each model is drawn this many times as often as the next best.
FAVOUR = 2.0


@dataclass(frozen=True)
class Chooser:
    spaces: Mapping[str, Space]
    """By the names of the sweep's recipes."""
    known: Sequence[Flat] = field(default_factory=lambda: [{}])
    """Each has what it changes of the defaults."""

    def enqueue(self, study: optuna.Study, seed: int, seconds: float) -> bool:
        """The next trial that may end within `seconds`, if there is one."""
        trials = study.get_trials(deepcopy=False)
        costs = _costs(trials)
        models = [name for name in self.spaces if costs.get(name, 0) <= seconds]
        tried = [trial.user_attrs.get("known", {}) for trial in trials]
        for point in self.known:
            if point not in tried and (name := point.get(MODEL, "")) in models:
                params = {_prefix(name) + key: value for key, value in self.spaces[name].point(point).items()}
                study.enqueue_trial(params, {"known": point, MODEL: name})
                return True
        best = dict.fromkeys(_model(trial) for trial in sorted(_complete(trials), key=lambda one: one.values))
        if not (ranked := [name for name in best or self.spaces if name in models]):
            return False
        chances = FAVOUR ** -np.arange(len(ranked))
        name = ranked[
            np.random.default_rng([seed, len(trials)]).choice(len(ranked), p=chances / chances.sum())
        ]
        study.enqueue_trial({}, {MODEL: name})
        return True

    def draw(self, trial: optuna.Trial) -> Flat:
        """A trial that has drawn its settings gives the same ones again."""
        if "settings" in trial.user_attrs:
            return trial.user_attrs["settings"]
        name = trial.user_attrs.get(MODEL, "")
        settings = self.spaces[name].suggest(trial, _prefix(name)) | trial.user_attrs.get("known", {})
        return ({MODEL: name} if name else {}) | settings


def _prefix(model: str) -> str:
    """Optuna learns each model's settings apart."""
    return model and f"{model}: "


def _model(trial: FrozenTrial) -> str:
    return trial.user_attrs.get(MODEL, "")


def _complete(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    return [trial for trial in trials if trial.state == TrialState.COMPLETE]


def _costs(trials: Sequence[FrozenTrial]) -> dict[str, float]:
    """The usual training time of each model's trials."""
    seconds: dict[str, list[float]] = {}
    for trial in _complete(trials):
        seconds.setdefault(_model(trial), []).append(trial.user_attrs.get("seconds", 0))
    return {name: median(own) for name, own in seconds.items()}


def known_points(recipes: Mapping[str, Recipe], may_log: bool, fixed: Collection[str]) -> list[Flat]:
    """The portfolio's entries that apply, and then each recipe's defaults. The user has set `fixed`."""
    defaults = [{MODEL: name} if name else {} for name in recipes]
    points = [*_portfolio(recipes, may_log, {key.rpartition(".")[2] for key in fixed}), *defaults]
    points = points if "" not in recipes else [{}, *points]
    return [point for number, point in enumerate(points) if point not in points[:number]]


def _portfolio(recipes: Mapping[str, Recipe], may_log: bool, fixed: Collection[str]) -> Iterator[Flat]:
    for entry in yaml.safe_load(PORTFOLIO.read_bytes()):
        kind, from_scratch, log = entry.pop("kind"), entry.pop("from", None), entry.pop(LOG, False)
        own = (name for name, recipe in recipes.items() if kind in recipe.config.kinds)
        if (
            name := next((one for one in own if not (from_scratch and recipes[one].pretrained)), None)
        ) is None:
            continue
        config = recipes[name].config
        defaults = config.flat()
        settings = {
            key: value
            for key, value in entry.items()
            if key in defaults and key not in config.unused() and key.rpartition(".")[2] not in fixed
            if value != defaults[key]
        }
        yield ({MODEL: name} if name else {}) | ({LOG: True} if log and may_log else {}) | settings
