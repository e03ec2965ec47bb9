"""The recipe that a command's options ask for. Faults in them show before Ray starts."""

import re
from collections.abc import Callable, Sequence

from mofkit.commands.prepare import open_corpus
from mofkit.config import finetuning_config, known_kind, overrides, pretraining_config
from mofkit.console import say
from mofkit.distributed.connection import connect
from mofkit.labels.problem import labelled_problem, pretraining_problem
from mofkit.options import Finetune, Training
from mofkit.prediction.bundle import Pretrained
from mofkit.prediction.finding import find_bundle, shipped_models
from mofkit.training.recipe import Recipe
from mofkit_data.errors import InputError
from mofkit_models.registry import ENCODERS

DEFAULT_KIND = "bondnet"
DEFAULT_TWINS = ("moformer", "cgcnn")


def finetuning_recipe(options: Finetune) -> Recipe:
    _check_name(options.name)
    pretrained = (
        Pretrained.read(options.pretrained, find_bundle(options.pretrained)) if options.pretrained else None
    )
    kind = known_kind(options.model or (pretrained.blueprint.kind if pretrained else DEFAULT_KIND))
    sizes = {f"model.{name}": size for name, size in pretrained.sizes(kind).items()} if pretrained else {}
    problem = labelled_problem(open_corpus(options.corpus, options.storage), options)

    def recipe(preset: str) -> Recipe:
        config = finetuning_config(kind, preset, pretrained is not None).updated(sizes)
        chosen = Recipe(problem, config, preset, options.seed, options.workers, pretrained)
        return chosen.with_settings(overrides(options.config, options.set))

    return _for_hardware(recipe, options.preset)


def pretraining_recipe(options: Training, models: Sequence[str]) -> Recipe:
    _check_name(options.name)
    kinds = [known_kind(name) for name in models or DEFAULT_TWINS]
    if len(kinds) != 2 or len(set(kinds) & set(ENCODERS)) != 2:
        raise InputError(f"--models takes two different ones of {', '.join(ENCODERS)}")
    settings = overrides(options.config, options.set)
    pretraining_config(kinds, options.preset or "cpu").updated(settings)
    corpus = open_corpus(options.corpus, options.storage)

    def recipe(preset: str) -> Recipe:
        config = pretraining_config(kinds, preset).updated(settings)
        problem = pretraining_problem(corpus, config.train.validation_share, options.seed)
        return Recipe(problem, config, preset, options.seed, options.workers).with_settings({})

    return _for_hardware(recipe, options.preset)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise InputError(f"the name {name!r} may hold only letters, digits, '_', '-' and '.', 100 at most")
    if name in shipped_models():
        raise InputError(f"{name} is the name of a shipped model; choose another --name")


def _for_hardware(recipe: Callable[[str], Recipe], preset: str | None) -> Recipe:
    chosen = recipe(preset or "cpu")
    connect()
    if preset:
        return chosen
    if chosen.allocation(1).gpu:
        chosen = recipe("paper")
    say(f"Using the {chosen.preset} preset, as this run has {'no' if chosen.preset == 'cpu' else 'a'} GPU.")
    return chosen
