"""The options of the commands that use a trained model."""

from dataclasses import dataclass, field
from typing import Annotated

from mofkit.config.options.base import (
    CORPUS_HELP,
    MODEL_HELP,
    Argument,
    Batch,
    Features,
    OnRay,
    Option,
    Options,
    ResultsFile,
    Shortlisted,
    Text,
    WithModel,
    in_a_ray_job,
    is_page,
    many,
    number,
)


@dataclass(kw_only=True)
class Predict(Shortlisted, Batch, WithModel):
    """Predict with a model. Gives one row for each input, or a ranked shortlist."""

    property: Annotated[
        Text, Option(help="The column that --best ranks by, if there are several targets.")
    ] = None
    features: Annotated[Text, Option(help="A table of extra inputs, joined to the MOFs by id.")] = None
    feature: Features = many()


@dataclass(kw_only=True)
class Explain(Batch, WithModel):
    """Attribute a prediction to atoms, blocks and pores. Also lists the nearest training MOFs."""

    out: Annotated[
        Text, Option(help="The .html, .csv or .parquet file to write. Default: standard output.")
    ] = None
    property: Annotated[Text, Option(help="The target to explain. Default: the first.")] = None
    nearest: Annotated[int, number("The number of nearest training MOFs to list.", least=0)] = 3
    feature: Features = many()


@dataclass(kw_only=True)
class Evaluate(WithModel):
    """Score a model on a labelled corpus. Gives scores overall, in domain and out of domain."""

    corpus: Annotated[str, Option(help=CORPUS_HELP)]
    target: Annotated[
        list[str],
        Option(help="The targets to score, as TARGET=COLUMN if the names differ.", several=True),
    ] = many()
    split_column: Annotated[Text, Option(help="Score only the rows that this column marks as test.")] = None
    feature: Features = many()
    out: ResultsFile = None
    report: Annotated[Text, Option(help="Also write a report to this HTML file.")] = None
    ray: OnRay = field(default_factory=in_a_ray_job)

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_page(self.out) and not self.report:  # As `report` and `explain` take it.
            self.out, self.report = None, self.out


@dataclass(kw_only=True)
class Report(Options):
    """Write an HTML report on one model, or a comparison of several."""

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
