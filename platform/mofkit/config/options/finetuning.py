"""The options of `finetune` and `tune`."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import Option, Text, many, number
from mofkit.config.options.training import Training
from mofkit_data.errors import InputError

# Not from the registry, whose search for plug-ins would slow `--help` down by a quarter.
MODELS = ("moformer", "cgcnn", "bondnet", "cg2nn", "pores-xgb", "soap-xgb", "stoich-xgb", "fingerprint-xgb")
SPLITS = ("random", "metal", "scaffold", "net")
TASKS = ("regression", "classification")


@dataclass(kw_only=True)
class Finetune(Training):
    """Train a model on labels, score it and register it."""

    target: Annotated[
        list[str], Option(help="The columns to predict, or net for the topology.", several=True)
    ] = many()
    model: Annotated[
        Text, Option(help=f"{', '.join(MODELS)}, or a plug-in's. Default: bondnet, or as pretrained.")
    ] = None
    pretrained: Annotated[Text, Option("--from", help="Pretrained encoders to start from.")] = None
    split_column: Annotated[Text, Option(help="A column of train, val and test.")] = None
    split: Annotated[Text, Option(help=f"Else split 70/15/15 by: {', '.join(SPLITS)}.")] = None
    folds: Annotated[
        int | None, number("Cross-validate, and register the folds' models as one.", least=2)
    ] = None
    ensemble: Annotated[int, number("The number of members.")] = 1
    features: Annotated[list[str], Option(help="Extra input columns, such as pressure.", several=True)] = (
        many()
    )
    task: Annotated[Text, Option(help="regression or classification. Default: words are classes.")] = None
    classes: Annotated[list[str], Option(help="Targets whose numbers, such as 0 and 1, are classes.")] = (
        many()
    )
    log: Annotated[bool, Option("--log", help="Learn the logarithm of the targets.")] = False
    minimum: Annotated[
        list[str],
        Option(help="Never predict below this, such as 0 for an uptake. Given as --unit is.", several=True),
    ] = many()
    unit: Annotated[
        list[str], Option(help="One unit for all targets, one for each, or TARGET=UNIT.", several=True)
    ] = many()
    rare_class: Annotated[int, number("Leave out classes with at most this many rows.", least=0)] = 0
    balance: Annotated[bool, Option("--balance", help="Weight rare classes up, so that all count alike.")] = (
        False
    )
    train_rows: Annotated[int | None, number("Use only this many training rows.")] = None
    refit: Annotated[bool, Option("--refit", help="After scoring, train again on every row.")] = False

    def __post_init__(self) -> None:
        """Python callers may give the minima as numbers."""
        if self.minimum is not None and not isinstance(self.minimum, dict):
            self.minimum = [
                *map(str, self.minimum if isinstance(self.minimum, list | tuple) else [self.minimum])
            ]
        super().__post_init__()
        for given in self.minimum:
            with suppress(ValueError):
                if math.isfinite(float(given.rpartition("=")[2])):
                    continue
            raise InputError(f"minimum must be a finite number, not {given!r}")


@dataclass(kw_only=True)
class Tune(Finetune):
    """Search the kinds of model and their settings, and register the best blend of the trials."""

    model: Annotated[
        list[str], Option(help="One kind as for finetune, several, or auto for all.", several=True)
    ] = many()  # type: ignore[assignment]
    folds: Annotated[int | None, number("Compare trials over this many folds. Default: 5 with few rows.")] = (
        None
    )
    ensemble: Annotated[int | None, number("The most trials in the blend. Default: 5.")] = None  # type: ignore[assignment]
    trials: Annotated[int | None, number("The trials that the sweep should have in all.")] = None
    minutes: Annotated[float | None, Option(help="The time for the search.", min=0)] = None
    space: Annotated[Text, Option(help="A YAML file that replaces the model's search space.")] = None
    early_stopping: Annotated[bool, Option(help="Stop trials that fall behind.")] = True
    pretraining: Annotated[bool, Option("--pretraining", help="Tune pretraining; no --target.")] = False
