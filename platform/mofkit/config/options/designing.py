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

Top = Annotated[int, number("The number of most likely nets to use for each candidate.")]
Topology = Annotated[str, Option(help="The model that predicts the nets.")]
_CATENATION = "The number of additional interpenetrating frameworks."


@dataclass(kw_only=True)
class Build(Batch):
    """Assemble building blocks into crystals. Writes a CIF for each net."""

    inputs: Annotated[
        list[str], Argument(help="Blocks joined by dots (Zn4O.BDC), MOFids or tables.", objects=MOFS)
    ]
    out: Annotated[str, Option(help="The folder for the CIFs. Existing files are kept.")] = field()
    net: Annotated[
        list[str], Option(help="The nets to build. Default: the MOFid's, or else predicted.", several=True)
    ] = many()
    top: Top = 3
    catenation: Annotated[int | None, number(f"{_CATENATION} Default: the MOFid's, or 0.", least=0)] = None
    topology: Topology = "topology"


@dataclass(kw_only=True)
class Screen(Shortlisted, Batch):
    """Rank combinations of nodes and linkers by a property. Tries each net that they are likely to form."""

    inputs: Annotated[
        list[str], Argument(help="Blocks joined by dots (Zn4O.BDC), MOFids or tables.", objects=MOFS)
    ] = many()
    model: Annotated[str, Option(help=f"The model that predicts the property. {MODEL_HELP}")]
    property: Annotated[Text, Option(help="The target to rank by, if the model has several.")] = None
    minus: Annotated[Text, Option(help="A target to subtract from it, e.g. for a working capacity.")] = None
    nodes: Annotated[
        list[str], Option(help="Node names or SMILES, or files that list them.", several=True)
    ] = many()
    linkers: Annotated[
        list[str], Option(help="Linkers, given likewise. Each is paired with each node.", several=True)
    ] = many()
    top: Top = 3
    nets: Annotated[list[str], Option(help="Use these nets instead of predicted ones.", several=True)] = (
        many()
    )
    min_probability: Annotated[
        float,
        number("Do not pick a net below this probability as best, unless it is the most likely.", least=0),
    ] = 0.05
    catenation: Annotated[int, number(_CATENATION, least=0)] = 0
    build: Annotated[
        bool, Option("--build", help="Build each polymorph, even for a model that reads MOFids.")
    ] = False
    keep_cifs: Annotated[
        Text, Option(help="Write the CIF of each result's best polymorph to this folder.")
    ] = None
    topology: Topology = "topology"
    feature: Features = many()
    plot: Annotated[Text, Option(help="Compare the two most common nets in a .png, .svg or .pdf plot.")] = (
        None
    )
