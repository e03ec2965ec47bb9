"""The options of `suggest`."""

from dataclasses import dataclass, field
from typing import Annotated

from mofkit.config.options.base import (
    CORPUS_HELP,
    Lowest,
    OnRay,
    Option,
    Options,
    ResultsFile,
    Where,
    in_a_ray_job,
    many,
    number,
)


@dataclass(kw_only=True)
class Suggest(Options):
    """Pick the MOFs of a corpus to label next."""

    corpus: Annotated[str, Option(help=CORPUS_HELP)]
    target: Annotated[str, Option(help="The label column. Rows where it is blank are the candidates.")]
    count: Annotated[int, number("The number of MOFs to pick.")] = 20
    lowest: Lowest = False
    where: Where = None
    skip: Annotated[
        list[str],
        Option(help="Tables of ids to exclude, such as failed or running simulations.", several=True),
    ] = many()
    features: Annotated[list[str], Option(help="Extra input columns, such as pressure.", several=True)] = (
        many()
    )
    out: ResultsFile = None
    seed: Annotated[int, number("The random seed for the first picks and the folds.", least=0)] = 0
    ray: OnRay = field(default_factory=in_a_ray_job)
