"""The options of the commands that start from building blocks."""

from dataclasses import dataclass, field
from typing import Annotated

from mofkit.config.options.base import (
    MODEL_HELP,
    MOFS,
    Argument,
    Batch,
    Features,
    Option,
    Shortlisted,
    Text,
    many,
    number,
)

Top = Annotated[int, number("How many of its likeliest nets each candidate takes.")]
Topology = Annotated[str, Option(help="The model that predicts the nets.")]
_CATENATION = "The number of further, interpenetrating frameworks."


@dataclass(kw_only=True)
class Build(Batch):
    """Assemble building blocks into crystals, and write a CIF for each net."""

    inputs: Annotated[
        list[str], Argument(help="Blocks joined by dots, MOFids, or any input of predict.", objects=MOFS)
    ]
    out: Annotated[str, Option(help="The folder for the CIFs. No file in it is replaced.")] = field()
    net: Annotated[
        list[str], Option(help="The nets to build. Default: the MOFid's, or the likeliest.", several=True)
    ] = many()
    top: Top = 3
    catenation: Annotated[int | None, number(f"{_CATENATION} Default: the MOFid's, or 0.", least=0)] = None
    topology: Topology = "topology"


@dataclass(kw_only=True)
class Screen(Shortlisted, Batch):
    """Rank combinations of building blocks by a property, in each of the nets that they may form."""

    inputs: Annotated[
        list[str], Argument(help="Combinations of blocks, or any input of predict.", objects=MOFS)
    ] = many()
    model: Annotated[str, Option(help=f"The property's model. {MODEL_HELP}")]
    property: Annotated[Text, Option(help="The target to rank by, if the model has several.")] = None
    minus: Annotated[Text, Option(help="Another target to take from it, as for a working capacity.")] = None
    nodes: Annotated[
        list[str], Option(help="Names, SMILES, or files with a column of them.", several=True)
    ] = many()
    linkers: Annotated[
        list[str], Option(help="The same for linkers. Each meets each node.", several=True)
    ] = many()
    top: Top = 3
    nets: Annotated[list[str], Option(help="Give every candidate these nets instead.", several=True)] = many()
    min_probability: Annotated[
        float, number("A less likely net is never the best polymorph, unless it is the likeliest.", least=0)
    ] = 0.05
    catenation: Annotated[int, number(_CATENATION, least=0)] = 0
    build: Annotated[
        bool, Option("--build", help="Build each polymorph, even for a model that reads MOFids.")
    ] = False
    keep_cifs: Annotated[
        Text, Option(help="Write the best polymorph of each row of the results to this folder.")
    ] = None
    topology: Topology = "topology"
    feature: Features = many()
    plot: Annotated[Text, Option(help="Plot net against net in this .png, .svg or .pdf file.")] = None
