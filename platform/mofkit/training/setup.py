"""The recipe that a command's options ask for. Faults in them show before Ray starts."""

import re
from collections.abc import Sequence

import numpy as np

from mofkit.config.options import Finetune, Training
from mofkit.config.resolving import finetuning_config, known_kind, overrides, pretraining_config
from mofkit.data.corpus.preparing import open_corpus
from mofkit.data.labels.problem import Problem, labelled_problem, pretraining_problem
from mofkit.runtime.console import counted, say
from mofkit.tracking.finding import find_bundle, shipped_models
from mofkit.training.pretrained import Pretrained
from mofkit.training.recipe import Recipe
from mofkit_data.errors import InputError
from mofkit_models.registry import ENCODERS

DEFAULT_KIND = "bondnet"
DEFAULT_PRESET = "cpu"
DEFAULT_TWINS = ("moformer", "cgcnn")
NAMED_OUTLIERS = 20


def finetuning_recipe(options: Finetune) -> Recipe:
    _check_name(options.name)
    pretrained = (
        Pretrained.read(options.pretrained, find_bundle(options.pretrained)) if options.pretrained else None
    )
    kind = known_kind(options.model or (pretrained.blueprint.kind if pretrained else DEFAULT_KIND))
    sizes = {f"model.{name}": size for name, size in pretrained.sizes(kind).items()} if pretrained else {}
    problem = labelled_problem(open_corpus(options.corpus, options.storage), options)
    preset = options.preset or DEFAULT_PRESET
    config = finetuning_config(kind, preset, pretrained is not None, problem.tasks).updated(sizes)
    recipe = Recipe(problem, config, preset, options.seed, options.workers, pretrained)
    settings = overrides(options.config, options.set)
    recipe = recipe.with_settings(settings)
    recipe.config.require_use(settings)
    _name_outliers(problem)
    return recipe


def pretraining_recipe(options: Training, models: Sequence[str]) -> Recipe:
    _check_name(options.name)
    kinds = [known_kind(name) for name in models or DEFAULT_TWINS]
    if len(kinds) != 2 or len(set(kinds) & set(ENCODERS)) != 2:
        raise InputError(f"--models takes two different ones of {', '.join(ENCODERS)}")
    preset = options.preset or DEFAULT_PRESET
    settings = overrides(options.config, options.set)
    config = pretraining_config(kinds, preset).updated(settings)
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
