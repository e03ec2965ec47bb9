"""The options of the commands that use a trained model."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import (
    MODEL_HELP,
    Argument,
    Batch,
    Option,
    Options,
    Shortlisted,
    Text,
    WithModel,
    many,
)


@dataclass(kw_only=True)
class Predict(Shortlisted, Batch, WithModel):
    """Predict with a model: one row out for each input, in the same order, or a shortlist."""

    property: Annotated[
        Text, Option(help="The column that --best ranks by, if there are several targets.")
    ] = None
    features: Annotated[Text, Option(help="A table of extra inputs, joined to the MOFs by id.")] = None
    feature: Annotated[list[str], Option(help="NAME=VALUE for an extra input that a row lacks.")] = many()


@dataclass(kw_only=True)
class Explain(Batch, WithModel):
    """Show what a prediction rests on: atoms, blocks, pores and the nearest training MOFs."""


@dataclass(kw_only=True)
class Evaluate(WithModel):
    """Score a model on a labelled corpus."""


@dataclass(kw_only=True)
class Report(Options):
    """Write one self-contained HTML page on a model, or compare several."""

    models: Annotated[list[str], Argument(help=MODEL_HELP)] = many()
    out: Annotated[str, Option(help="The HTML file to write.")] = "report.html"


@dataclass(kw_only=True)
class Models(Options):
    """List, export, alias or delete the models of this project."""

    action: Annotated[
        str, Argument(help="list [NAME], export MODEL FOLDER, alias MODEL ALIAS, or delete MODEL.")
    ] = "list"
    model: Annotated[Text, Argument(help="NAME, NAME/3 or NAME@alias.")] = None
    to: Annotated[Text, Argument(help="The folder to export to, or the alias to give.")] = None
    out: Annotated[Text, Option(help="A .csv or .parquet file for the list, or the folder to export to.")] = (
        None
    )
    all: Annotated[bool, Option("--all", help="Delete every version of the name.")] = False
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False
