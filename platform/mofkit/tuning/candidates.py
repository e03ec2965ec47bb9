"""The models that a search across kinds may try: each kind, from each start that it has."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from json import dumps
from typing import Any

from mofkit.config.options import Tune
from mofkit.config.resolving import Flat, known_kind, overrides
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit.data.corpus.viewing import is_cached
from mofkit.data.labels.problem import Problem
from mofkit.runtime.console import say
from mofkit.tracking.finding import shipped_models
from mofkit.training.recipe import Recipe
from mofkit.training.setup import SCRATCH, TWINS, recipe_for
from mofkit_data.errors import InputError
from mofkit_data.view_spec import ViewSpec
from mofkit_models.registry import KINDS

AUTO, BASELINE = "auto", "pores-xgb"
TIMED_ROWS = 4


def named_kinds(options: Tune) -> list[str]:
    names = [name.strip() for given in options.model for name in given.split(",")]
    if AUTO not in map(str.lower, names):
        return list(dict.fromkeys(map(known_kind, names)))
    if len(names) > 1:
        raise InputError(f"--model {AUTO} already covers every model type, so give it alone")
    return [AUTO]


def of_one_model(options: Tune, kind: str | None, **changes: Any) -> Tune:
    """As `finetune` would take them. A sweep's `--folds` leave the test rows as they are."""
    own = copy(options)
    vars(own).update(model=kind, folds=None, **changes)
    return own


def candidate_recipes(problem: Problem, options: Tune) -> dict[str, Recipe]:
    """Each kind takes those of the user's settings that it has."""
    kinds, settings = named_kinds(options), overrides(options.config, options.set)
    recipes: dict[str, Recipe] = {}
    faults = dict.fromkeys(settings, "")
    for kind in KINDS if kinds == [AUTO] else kinds:
        try:
            if not can_read(plain := plain_recipe(problem, options, kind)):
                raise InputError(f"{kind} reads structures, which {_why_no_structures(problem)}")
        except InputError:
            if kinds != [AUTO]:
                raise
            continue
        own = dict(_taken(plain, settings, faults))
        pairs = [f"{key}={dumps(value)}" for key, value in own.items()]
        for start in _starts(problem, options):
            with suppress(InputError):  # The start has no encoder of this kind, or of these sizes.
                recipe = recipe_for(
                    problem, of_one_model(options, kind, pretrained=start, config=None, set=pairs)
                )
                recipes.setdefault(model_name(recipe), recipe)
    if fault := next(filter(None, faults.values()), None):
        raise InputError(fault)
    if options.pretrained and not any(recipe.pretrained for recipe in recipes.values()):
        recipe_for(problem, of_one_model(options, next(iter(recipes)), config=None, set=[]))  # It says why.
    return recipes


def plain_recipe(problem: Problem, options: Tune, kind: str) -> Recipe:
    return recipe_for(problem, of_one_model(options, kind, pretrained=SCRATCH, config=None, set=[]))


def model_name(recipe: Recipe) -> str:
    return next(iter(recipe.config.kinds)) + (f" from {recipe.pretrained.name}" if recipe.pretrained else "")


def can_read(recipe: Recipe) -> bool:
    """A MOFid can be found from a structure, so only the structures may be lacking."""
    problem = recipe.problem
    has_structures = 2 * problem.corpus.manifest["with_structure"] >= len(problem.corpus)
    needs_structures = any(reading.view.of_structure for reading in recipe.readings())
    return not needs_structures or (has_structures and not problem.predicts_net)


def _why_no_structures(problem: Problem) -> str:
    return "would reveal the net" if problem.predicts_net else "most rows of the corpus lack"


def _starts(problem: Problem, options: Tune) -> list[str | None]:
    if options.pretrained:
        return [options.pretrained, SCRATCH]
    # Other shipped models have seen labels, perhaps the user's. The twins have read the nets of public MOFs.
    return [None, *[TWINS] * (TWINS in shipped_models() and not problem.predicts_net), SCRATCH]


def _taken(recipe: Recipe, settings: Flat, faults: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """`faults` keeps the first cause for each setting that no kind has taken, and None for the others."""
    for key, value in settings.items():
        try:
            changed = recipe.with_settings({key: value})
            changed.config.require_use([key])
        except InputError as error:
            faults[key] = str(error) if faults[key] == "" else faults[key]
        else:
            recipe, faults[key] = changed, None
            yield key, value


def with_views(recipes: Sequence[Recipe], needed: int, seconds: float | None) -> list[str]:
    """Computes the views of the first few, and of as many others as take `seconds`. Gives their names."""
    ready: list[str] = []
    lacking: list[str] = []
    for number, recipe in enumerate(recipes):
        corpus = recipe.problem.corpus
        if seconds is not None and number >= needed:
            cost = sum(_seconds_to_view(corpus, reading) for reading in recipe.readings())
            if cost > seconds:
                lacking += recipe.config.kinds
                continue
            seconds -= cost
        for reading in recipe.readings():
            cached_view(corpus, reading)
        ready.append(model_name(recipe))
    if lacking:
        kinds = ", ".join(dict.fromkeys(lacking))
        say(f"Leaving out {kinds}: computing their inputs would take too much of --minutes.")
    return ready


def _seconds_to_view(corpus: Corpus, reading: ViewSpec) -> float:
    if is_cached(corpus, reading):
        return 0
    rows = corpus.shard(0, range(min(TIMED_ROWS + 1, corpus.shard_rows[0])))
    reading(rows[:1])  # It imports the view's libraries.
    started = time.monotonic()
    reading(rows[1:])
    return (time.monotonic() - started) / TIMED_ROWS * len(corpus)
