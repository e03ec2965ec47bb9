"""What the trials of a sweep share: the recipes, the folds, and the rows on which all are compared."""

import io
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from safetensors import numpy as safetensors

from mofkit.config.resolving import Flat
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.labels.problem import Problem
from mofkit.inference.ensemble import Ensemble
from mofkit.runtime.storage import Location
from mofkit.training.blending import Fit, Scale, blended
from mofkit.training.recipe import Recipe
from mofkit.training.scoring import validation_outputs
from mofkit.tuning.validation import Validation

MODEL, LOG = "model", "log"
"""Among a trial's settings in a search across models: its recipe's name, and whether it learns logarithms."""
WEIGHTS_FILE, HELD_OUT_FILE = "weights.safetensors", "held_out.safetensors"


class Entrant(NamedTuple):
    """A trial's model, or one with the same settings and another seed. It is trained once for each fold."""

    number: int
    settings: Flat
    member: int = 0
    prefix: str = ""
    """Of its folder's name."""

    @property
    def name(self) -> str:
        return f"{self.prefix}trial-{self.number}-member-{self.member}"


@dataclass(frozen=True)
class Sweep:
    problem: Problem
    """It has one split, or one for each fold of the cross-validation. All have the same test rows."""
    recipes: dict[str, Recipe]
    """By the names of their kinds and starts. A sweep of one kind has only the name ''."""
    folder: Location

    @property
    def folds(self) -> int:
        return len(self.problem.splits)

    @property
    def is_mixed(self) -> bool:
        return "" not in self.recipes

    @cached_property
    def validation(self) -> Validation:
        return Validation(Scale.of(self.problem, self.problem.splits))

    def recipe(self, settings: Flat) -> Recipe:
        problem = self.problem.with_logarithms() if settings.get(LOG) else self.problem
        own = {key: value for key, value in settings.items() if key not in (MODEL, LOG)}
        recipe = replace(self.recipes[settings.get(MODEL, "")], problem=problem).with_settings(own)
        if self.is_mixed and recipe.config.train is None:  # The GPUs and workers are for the networks.
            return replace(recipe, workers=None).with_settings({"run.device": "cpu"})
        return recipe

    def steps(self, model: str = "") -> int:
        """How often a trial reports: after each fold, or else after each epoch."""
        config = self.recipes[model].config
        return self.folds if self.folds > 1 else (config.train or config.sections["model"]).epochs

    def place(self, entrant: Entrant, fold: int) -> Location:
        return self.folder / (entrant.name + f"-fold-{fold}" * (self.folds > 1))

    def fit(self, entrant: Entrant, fold: int) -> Fit:
        """Its job may still have to run."""
        recipe, seed = self.recipe(entrant.settings), entrant.member
        for reading in recipe.readings():
            cached_view(self.problem.corpus, reading)
        with redirect_stderr(
            io.StringIO()
        ):  # Each fold of each trial would name the rows that it leaves out.
            plan = recipe.plan(fold)
        if self.folds > 1:  # Members that start from different weights err in different ways.
            seed = int(np.random.SeedSequence([entrant.number, entrant.member, fold]).generate_state(1)[0])
        return Fit(plan, plan.job(self.place(entrant, fold), seed))

    def is_trained(self, entrant: Entrant) -> bool:
        return all((self.place(entrant, fold) / WEIGHTS_FILE).exists() for fold in range(self.folds))

    def error(self, entrant: Entrant, folds: int | None = None) -> float:
        return self.validation.error(self.validation.means(self.answers(entrant, folds)))

    def answers(self, entrant: Entrant, folds: int | None = None) -> np.ndarray:
        """(rows, outputs) for the validation rows of all folds, or of the first few. NaN if unread."""
        return np.concatenate([self._held_out(entrant, fold) for fold in range(folds or self.folds)])

    def keep_answers(self, entrant: Entrant, fold: int, fit: Fit) -> None:
        plan, rows = blended([fit], self.validation.scale), self.problem.splits[fold].val
        [outputs] = validation_outputs(plan, Ensemble(plan.bundle, [fit.job.weights()])).members
        answers = np.full((len(rows), outputs.shape[1]), np.nan)
        answers[np.searchsorted(rows, plan.val.numbers)] = outputs
        (self.place(entrant, fold) / HELD_OUT_FILE).write(safetensors.save({"answers": answers}))

    def _held_out(self, entrant: Entrant, fold: int) -> np.ndarray:
        if not (file := self.place(entrant, fold) / HELD_OUT_FILE).exists():
            self.keep_answers(entrant, fold, self.fit(entrant, fold))
        return safetensors.load(file.read())["answers"]
