"""The recipe that a command's options ask for. Faults in them show before Ray starts."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mofkit.config.options import Finetune, Training, Tune
from mofkit.config.resolving import (
    Flat,
    base_config,
    finetuning_config,
    flatten,
    for_both_encoders,
    known_kind,
    overrides,
    pretraining_config,
    read_yaml,
)
from mofkit.data.corpus.preparing import open_corpus
from mofkit.data.labels.problem import Problem, labelled_problem, pretraining_problem
from mofkit.data.migrations import migrated_facts
from mofkit.runtime.console import counted, say
from mofkit.tracking.finding import SHIPPED, bundles_in, find_bundle, shipped_models
from mofkit.training.earlier import from_twins_of_0_4_0, is_begun_by_0_4_0
from mofkit.training.few_labels import require_few_labels
from mofkit.training.pretrained import Pretrained, fitting_encoder
from mofkit.training.recipe import Recipe, has_structures
from mofkit_data.errors import InputError
from mofkit_models.registry import ENCODERS, GAUSSIAN_PROCESS

DEFAULT_KIND = "bondnet"
DEFAULT_PRESET = "cpu"
DEFAULT_TWINS = ("moformer", "cgcnn")
BASE, TWINS, SCRATCH = "mofkit-base", "mofkit-twins", "none"
NAMED_OUTLIERS = 20


def finetuning_recipe(options: Finetune) -> Recipe:
    _check_name(options.name)
    problem = labelled_problem(open_corpus(options.corpus, options.storage), options)
    recipe = recipe_for(problem, options)
    if (old := _as_in_0_4_0(recipe, options)) and is_begun_by_0_4_0(old, options):
        say(f"mofkit 0.4.0 began {options.name}, so it keeps that release's defaults.")
        recipe = old
    else:
        _name_start(recipe, options)
    _name_outliers(problem)
    return recipe


def recipe_for(problem: Problem, options: Finetune) -> Recipe:
    """It prints nothing. The default model starts from the base, if that has its size."""
    kind, name = known_kind(options.model) if options.model else None, options.pretrained
    settings = overrides(options.config, options.set)
    source = next((str(value) for key, value in settings.items() if key.split(".")[-1] == "source"), "auto")
    structures = has_structures(problem) if source == "auto" else source == "structure"

    def recipe(kind: str, start: Pretrained | None) -> Recipe:
        preset, rows = options.preset or DEFAULT_PRESET, len(problem.splits[0].train)
        defaults = finetuning_config(kind, preset, bool(start and start.is_whole), problem.tasks, rows)
        own = Recipe(problem, defaults, preset, options.seed, options.workers, start)
        is_default = not options.model and (kind, preset) == (DEFAULT_KIND, DEFAULT_PRESET)
        return _as_set(replace(own, may_blend=is_default), settings)

    def started(kind: str, start: Pretrained) -> Recipe:
        whole = recipe(kind, start)
        return recipe(kind, start.beside_pores()) if _reads_pores(whole, DEFAULT_KIND) else whole

    if is_process := kind == GAUSSIAN_PROCESS:
        require_few_labels(problem)
    if name and name.lower() != SCRATCH:
        encoder = DEFAULT_KIND if is_process else kind
        start = fitting_encoder(name, bundles_in(find_bundle(name)), problem, encoder, structures)
        return started(kind or start.blueprint.kind, start)
    scratch = recipe(kind or DEFAULT_KIND, None)
    # The base has read the nets of the public MOFs, so a score on their nets would be too good.
    if _wants_base(scratch, options) and not problem.predicts_net:
        base = fitting_encoder(BASE, [SHIPPED / BASE], problem, DEFAULT_KIND, structures)
        [(kind, model)] = scratch.config.models.items()
        sizes = base.sizes(kind)
        if sizes.items() <= vars(model).items() and not sizes.keys() & _searched(options):
            return started(kind, base)
    return scratch


def _as_set(recipe: Recipe, settings: Flat) -> Recipe:
    """With the sizes of its pretrained encoder, and then the user's settings."""
    [kind] = recipe.config.kinds
    sizes = recipe.pretrained.sizes(kind) if recipe.pretrained else {}
    config = recipe.config.updated({f"model.{name}": size for name, size in sizes.items()})
    recipe = replace(recipe, config=config).with_settings(settings)
    recipe.config.require_use(settings)
    if recipe.config.flat().get("train.increasing") and not recipe.problem.feature_names:
        raise InputError("the setting train.increasing has no effect without --features")
    return recipe


def _as_in_0_4_0(recipe: Recipe, options: Finetune) -> Recipe | None:
    """There the twins were others, and the default model had no base, no blend and one schedule."""
    if options.pretrained == TWINS:
        return from_twins_of_0_4_0(recipe, TWINS)
    if DEFAULT_KIND not in recipe.config.kinds:
        return None
    defaults = finetuning_config(DEFAULT_KIND, recipe.preset, False, recipe.problem.tasks)
    defaults = defaults.updated(migrated_facts({}, defaults))
    start = recipe.pretrained if options.pretrained else None
    old = replace(recipe, config=defaults, pretrained=start, may_blend=False)
    return _as_set(old, overrides(options.config, options.set))


def _wants_base(recipe: Recipe, options: Finetune) -> bool:
    """The base's embedding tells a Gaussian process nothing that the pores do not."""
    has_use = {DEFAULT_KIND, GAUSSIAN_PROCESS} & recipe.config.kinds.keys()
    return bool(has_use) and not options.pretrained and not _reads_pores(recipe, GAUSSIAN_PROCESS)


def _reads_pores(recipe: Recipe, kind: str) -> bool:
    return kind in recipe.config.kinds and recipe.config.models[kind].reads_pores


def _searched(options: Finetune) -> set[str]:
    """The words in the keys of a sweep's own space."""
    space = read_yaml(options.space) if isinstance(options, Tune) and options.space else {}
    return {word for key, _ in flatten(space) for word in key.split(".")}


def _name_start(recipe: Recipe, options: Finetune) -> None:
    if start := recipe.pretrained:
        seen = f"the labels {', '.join(start.labels)}" if start.labels else "no labels"
        say(
            f"Starting from the {start.blueprint.kind} of {start.name}, "
            f"which reads {start.reads} and has seen {seen}."
            + " Scores on the MOFs that it was trained on may be optimistic." * bool(start.labels)
            + f" --from {SCRATCH} starts from scratch." * (not options.pretrained)
        )
    elif _wants_base(recipe, options):
        is_net = recipe.problem.predicts_net
        cause = "has read the nets of public MOFs" if is_net else "has no encoder of this size"
        say(f"Starting from scratch, since {BASE} {cause}.")


def pretraining_recipe(options: Training, models: Sequence[str], base: bool = False) -> Recipe:
    _check_name(options.name)
    if base and models:
        raise InputError("--base pretrains the default model's two encoders, so it takes no --models")
    kinds = [known_kind(name) for name in models or DEFAULT_TWINS]
    if len(kinds) != 2 or len(set(kinds) & set(ENCODERS)) != 2:
        raise InputError(
            f"--models takes two different ones of {', '.join(ENCODERS)}; "
            f"--base pairs {DEFAULT_KIND} with itself"
        )
    preset = options.preset or DEFAULT_PRESET
    settings = overrides(options.config, options.set)
    if base:
        config, settings = base_config(preset), for_both_encoders(settings)
    else:
        config = pretraining_config(kinds, preset)
    config = config.updated(settings)
    corpus = open_corpus(options.corpus, options.storage)
    problem = pretraining_problem(corpus, config.train.validation_share, options.seed)
    recipe = Recipe(problem, config, preset, options.seed, options.workers).with_settings({})
    recipe.config.require_use(settings)
    return recipe


def _name_outliers(problem: Problem) -> None:
    found = np.any([problem.outliers(split) for split in problem.splits], axis=0)
    for target, values, mask in zip(problem.targets, problem.labels.T, found.T, strict=True):
        if len(rows := np.flatnonzero(mask)):
            named = [f"{problem.corpus.index['id'][row]} ({values[row]:g})" for row in rows[:NAMED_OUTLIERS]]
            say(
                f"{target.name} has {counted(len(rows), 'outlier')}, far beyond its other labels: "
                f"{', '.join(named)}{', ...' if len(rows) > len(named) else ''}. Training leaves them out. "
                "Correct them in the table; if they are right, try --log."
            )


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise InputError(f"the name {name!r} may hold only letters, digits, '_', '-' and '.', 100 at most")
    if name in shipped_models():
        raise InputError(f"{name} is the name of a shipped model; choose another --name")
