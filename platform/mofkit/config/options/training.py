"""The options of `pretrain`, and those of every command that trains."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import CORPUS_HELP, Option, Options, Text, many, number

PRESETS = ("tiny", "cpu", "paper")


@dataclass(kw_only=True)
class Training(Options):
    corpus: Annotated[str, Option(help=CORPUS_HELP)]
    name: Annotated[str, Option(help="The name under which the model is registered.")]
    preset: Annotated[
        Text, Option(help=f"Model size and schedule: {', '.join(PRESETS)}. Default: cpu, even on a GPU.")
    ] = None
    config: Annotated[Text, Option(help="A YAML file of settings that override the preset.")] = None
    set: Annotated[
        list[str], Option(help="Settings as KEY=VALUE, such as train.epochs=20.", several=True)
    ] = many()
    workers: Annotated[
        int | None, number("Data-parallel workers for each model. Default: one for each GPU, or one.")
    ] = None
    seed: Annotated[int, number("The random seed for the split, the weights and the row order.", least=0)] = 0
    storage: Annotated[
        Text, Option(help="The checkpoint folder or S3 path. Default: $MOFKIT_STORAGE, or runs.")
    ] = None


@dataclass(kw_only=True)
class Pretrain(Training):
    """Pretrain a pair of encoders without labels, using Barlow Twins."""

    corpus: Annotated[str, Option(help=CORPUS_HELP)] = "core-mof"
    name: Annotated[str, Option(help="The name under which both encoders are registered.")] = "twins"
    models: Annotated[
        list[str], Option(help="The two encoder types. Default: moformer cgcnn.", several=True)
    ] = many()
    base: Annotated[
        bool, Option("--base", help="Pretrain BondNet for structures and for MOFids, like mofkit-base.")
    ] = False
