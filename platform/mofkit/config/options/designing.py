"""The options of the commands that start from building blocks."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import MODEL_HELP, MOFS, Argument, Batch, Option, Text, many, number


@dataclass(kw_only=True)
class Build(Batch):
    """Assemble building blocks into crystals, and write a CIF for each net."""


@dataclass(kw_only=True)
class Screen(Batch):
    """Rank combinations of building blocks by a property, in each of the nets that they may form."""

    inputs: Annotated[
        list[str], Argument(help="Combinations of blocks, or any input of predict.", objects=MOFS)
    ] = many()
    model: Annotated[str, Option(help=f"The property's model, which reads MOFids. {MODEL_HELP}")]
    property: Annotated[Text, Option(help="The target to rank by, if the model has several.")] = None
    minus: Annotated[Text, Option(help="Another target to take from it, as for a working capacity.")] = None
    lowest: Annotated[bool, Option("--lowest", help="Less is better.")] = False
    nodes: Annotated[
        list[str], Option(help="Names, SMILES, or files with a column of them.", several=True)
    ] = many()
    linkers: Annotated[
        list[str], Option(help="The same for linkers. Each meets each node.", several=True)
    ] = many()
    top: Annotated[int, number("How many of its likeliest nets each candidate takes.")] = 3
    nets: Annotated[list[str], Option(help="Give every candidate these nets instead.", several=True)] = many()
    catenation: Annotated[int, number("The number of further, interwoven frameworks.", least=0)] = 0
    topology: Annotated[str, Option(help="The model that predicts the nets.")] = "topology"
    feature: Annotated[list[str], Option(help="NAME=VALUE for an extra input that a row lacks.")] = many()
    plot: Annotated[Text, Option(help="Plot net against net in this .png, .svg or .pdf file.")] = None
