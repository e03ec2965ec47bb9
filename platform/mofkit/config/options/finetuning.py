"""The options of `finetune` and `tune`."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import Option, Text, many, number
from mofkit.config.options.training import Training
from mofkit_data.errors import InputError

# Not from the registry, whose search for plug-ins would slow `--help` down by a quarter.
MODELS = (
    "moformer",
    "cgcnn",
    "bondnet",
    "cg2nn",
    "gp",
    "pores-xgb",
    "soap-xgb",
    "stoich-xgb",
    "fingerprint-xgb",
)
SPLITS = ("random", "metal", "scaffold", "net")
TASKS = ("regression", "classification")


@dataclass(kw_only=True)
class Finetune(Training):
    """Train a model on a labelled corpus, score it and register it."""

    target: Annotated[
        list[str], Option(help="The columns to predict, or net for the topology.", several=True)
    ] = many()
    model: Annotated[
        Text,
        Option(
            help=f"{', '.join(MODELS)}, or a plug-in. Default: that of --from, or else bondnet, "
            "blended with gp if there are few labels."
        ),
    ] = None
    pretrained: Annotated[
        Text,
        Option("--from", help="The model to start from, or none. Default for bondnet: mofkit-base."),
    ] = None
    split_column: Annotated[Text, Option(help="A column that marks each row as train, val or test.")] = None
    split: Annotated[Text, Option(help=f"How to make a 70/15/15 split: {', '.join(SPLITS)}.")] = None
    folds: Annotated[
        int | None, number("Cross-validate with this many folds, and register their ensemble.", least=2)
    ] = None
    ensemble: Annotated[int, number("The number of models in the ensemble.")] = 1
    features: Annotated[list[str], Option(help="Extra input columns, such as pressure.", several=True)] = (
        many()
    )
    task: Annotated[Text, Option(help="regression or classification. Default: text labels are classes.")] = (
        None
    )
    classes: Annotated[
        list[str], Option(help="A numeric target, such as 0/1, to treat as classes. Repeatable.")
    ] = many()
    log: Annotated[bool, Option("--log", help="Train on the logarithm of the targets.")] = False
    minimum: Annotated[
        list[str],
        Option(help="A lower bound, e.g. 0: one for all targets, one each, or TARGET=VALUE.", several=True),
    ] = many()
    unit: Annotated[
        list[str], Option(help="The unit: one for all targets, one each, or TARGET=UNIT.", several=True)
    ] = many()
    rare_class: Annotated[int, number("Leave out classes with at most this many rows.", least=0)] = 0
    balance: Annotated[bool, Option("--balance", help="Favour rare classes, to raise balanced accuracy.")] = (
        False
    )
    train_rows: Annotated[int | None, number("Use only this many training rows.")] = None
    refit: Annotated[bool, Option("--refit", help="After scoring, retrain on all rows.")] = False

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
    """Search model types and hyperparameters. Registers the best blend of the trials."""

    model: Annotated[
        list[str], Option(help="One or more model types as for finetune, or auto for all.", several=True)
    ] = many()  # type: ignore[assignment]
    folds: Annotated[
        int | None, number("Cross-validate trials with this many folds. Default: 5 on small data.")
    ] = None
    ensemble: Annotated[int | None, number("The maximum number of trials in the blend. Default: 5.")] = None  # type: ignore[assignment]
    trials: Annotated[int | None, number("The total number of trials, including those of earlier calls.")] = (
        None
    )
    minutes: Annotated[float | None, Option(help="The time budget of the search.", min=0)] = None
    space: Annotated[Text, Option(help="A YAML file that replaces the model's search space.")] = None
    early_stopping: Annotated[bool, Option(help="Stop trials that fall behind.")] = True
    pretraining: Annotated[bool, Option("--pretraining", help="Tune pretraining, with no --target.")] = False
