"""The options of `pretrain`, and those of every command that trains."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import Option, Options, Text, many, number

PRESETS = ("tiny", "cpu", "paper")


@dataclass(kw_only=True)
class Training(Options):
    corpus: Annotated[str, Option(help="A prepared corpus, or core-mof.")]
    name: Annotated[str, Option(help="The name under which the model is registered.")]
    preset: Annotated[Text, Option(help=f"{', '.join(PRESETS)}. Default: cpu, on any hardware.")] = None
    config: Annotated[Text, Option(help="A YAML file of settings that override the preset.")] = None
    set: Annotated[
        list[str], Option(help="Settings as KEY=VALUE, such as train.epochs=20.", several=True)
    ] = many()
    workers: Annotated[int | None, number("Workers for each model. Default: every GPU, or one.")] = None
    seed: Annotated[int, number("Seeds the split, the weights and the order of rows.", least=0)] = 0
    storage: Annotated[Text, Option(help="Where checkpoints go. Default: MOFKIT_STORAGE, or runs.")] = None


@dataclass(kw_only=True)
class Pretrain(Training):
    """Pretrain two encoders against each other with Barlow Twins. No label is read."""

    corpus: Annotated[str, Option(help="A prepared corpus, or core-mof.")] = "core-mof"
    name: Annotated[str, Option(help="The name under which both encoders are registered.")] = "twins"
    models: Annotated[
        list[str], Option(help="The two kinds of encoder. Default: moformer cgcnn.", several=True)
    ] = many()
    base: Annotated[
        bool, Option("--base", help="Make a base like mofkit-base: the default model for either input.")
    ] = False
