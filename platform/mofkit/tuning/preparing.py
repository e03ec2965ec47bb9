"""From `tune`'s options to its recipes, their spaces and their folds. Faults show before Ray starts."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace

from mofkit.config.options import Finetune, Training, Tune
from mofkit.config.resolving import Flat, overrides
from mofkit.data.labels.problem import Problem
from mofkit.runtime.console import say
from mofkit.training.few_labels import process_beside
from mofkit.training.identity import digest
from mofkit.training.recipe import Recipe
from mofkit.training.setup import SCRATCH, finetuning_recipe, pretraining_recipe
from mofkit.tuning.candidates import AUTO, candidate_recipes, named_kinds, of_one_model
from mofkit.tuning.chooser import known_points
from mofkit.tuning.space import Range, Space, search_space
from mofkit.tuning.sweep import LOG
from mofkit_data.errors import InputError

# Up to this many rows in training and validation, one split's error is too noisy to rank trials by.
FEW_ROWS, FOLDS = 1_500, 5
PORES = "model.pores"


@dataclass(frozen=True)
class Setup:
    recipes: dict[str, Recipe]
    spaces: dict[str, Space]
    known: list[Flat]
    facts: Flat
    """What tells this sweep from others, beyond the facts of `recipe`."""

    @property
    def recipe(self) -> Recipe:
        """The one that stands for all. A network needs more of the machine than trees do."""
        return max(self.recipes.values(), key=lambda recipe: recipe.config.train is not None)


def set_up(options: Tune) -> Setup:
    if options.trials is None and options.minutes is None:
        raise InputError("give the sweep a budget: --trials, --minutes, or both")
    if options.pretraining:
        _refuse_label_options(options)
        return _of_one_kind(pretraining_recipe(options, []), options, [{}])
    kinds, fixed = named_kinds(options), overrides(options.config, options.set)
    if len(kinds) > 1 or kinds == [AUTO]:
        return _across_kinds(options, fixed)
    recipe = finetuning_recipe(of_one_model(options, kinds[0] if kinds else None))
    if not options.space and process_beside(recipe):
        say("This tunes bondnet alone. With so few labels, --model auto usually finds a better model.")
    known = [{}] if options.space else known_points({"": recipe}, False, fixed)
    return _of_one_kind(replace(recipe, problem=_folded(recipe.problem, options)), options, known)


def _of_one_kind(recipe: Recipe, options: Tune, known: list[Flat]) -> Setup:
    space = search_space(recipe, options.space)
    facts = {f"space.{key}": span for key, span in _ranges(space).items()}
    return Setup({"": recipe}, {"": space}, known, facts | _shared_facts(recipe.problem, options))


def _across_kinds(options: Tune, fixed: Flat) -> Setup:
    if options.space:
        raise InputError("--space is for one kind of model, as each kind has its own settings")
    problem = finetuning_recipe(of_one_model(options, None, pretrained=SCRATCH, config=None, set=[])).problem
    folded = _folded(problem, options)
    recipes = {
        name: replace(one, problem=folded) for name, one in candidate_recipes(problem, options).items()
    }
    may_log = folded.with_logarithms().targets != folded.targets
    spaces = {name: _wide_space(recipe, may_log, fixed) for name, recipe in recipes.items()}
    known = known_points(recipes, may_log, fixed)
    if (kinds := named_kinds(options)) != [AUTO]:  # A short sweep should still try each that was asked for.
        firsts = [next(one for one in known if kind in recipes[one["model"]].config.kinds) for kind in kinds]
        known = firsts + [point for point in known if point not in firsts]
    content = {name: [recipe.facts(), _ranges(spaces[name])] for name, recipe in recipes.items()}
    facts = {"model": ", ".join(recipes), "models_hash": digest(content)}
    return Setup(recipes, spaces, known, facts | _shared_facts(problem, options))


def _wide_space(recipe: Recipe, may_log: bool, fixed: Mapping[str, object]) -> Space:
    """A kind's own, with the pore view and the logarithm, and without what the user has set."""
    space, either = search_space(recipe, None), Range(choices=[False, True])
    ranges = space.ranges | ({LOG: either} if may_log else {})
    if space.defaults.get(PORES) and PORES not in recipe.config.unused():
        ranges[PORES] = either
    names = {key.rpartition(".")[2] for key in fixed}
    ranges = {key: span for key, span in ranges.items() if key.rpartition(".")[2] not in names}
    return Space(ranges, space.defaults | {LOG: False})


def _ranges(space: Space) -> Flat:
    return {key: span.model_dump(exclude_defaults=True) for key, span in space.ranges.items()}


def _shared_facts(problem: Problem, options: Tune) -> Flat:
    return problem.target_facts() | ({"folds": options.folds} if options.folds else {})


def _folded(problem: Problem, options: Tune) -> Problem:
    [split] = problem.splits
    rows = split.train if options.train_rows else split.seen
    if options.folds:
        return problem.cross_validated(rows, options.folds) if options.folds > 1 else problem
    if len(rows) <= FEW_ROWS:
        with suppress(InputError):  # Too few different MOFs, or too few labels of one target.
            return problem.cross_validated(rows, FOLDS)
    return problem


def _refuse_label_options(options: Tune) -> None:
    plain = Tune(corpus="", name="")
    for name in {field.name for field in fields(Finetune)} - {field.name for field in fields(Training)}:
        if getattr(options, name) != getattr(plain, name):
            option = {"pretrained": "from"}.get(name, name).replace("_", "-")
            raise InputError(f"--{option} does not apply to --pretraining")
