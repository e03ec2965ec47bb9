"""The options of `prepare`."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import FRAME, IdColumn, MofidColumn, Option, Options, Sheet, Text, many


@dataclass(kw_only=True)
class Prepare(Options):
    """Make a corpus, the data set for training. Takes CIFs, a table, or both joined by id."""

    out: Annotated[str, Option(help="The corpus to write or update: a folder, or s3://BUCKET/PATH.")]
    table: Annotated[
        Text, Option(help="A table of ids or MOFids, and labels. Only its rows are used.", objects=FRAME)
    ] = None
    cifs: Annotated[
        list[str], Option(help="Structure files, folders, archives, or core-mof.", several=True)
    ] = many()
    id_column: IdColumn = None
    mofid_column: MofidColumn = None
    sheet: Sheet = None
    identify: Annotated[bool, Option(help="Compute missing MOFids from the CIFs.")] = True
    update: Annotated[
        bool, Option("--update", help="Add labels or MOFs to the existing corpus at --out.")
    ] = False
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Replace the corpus at --out. With --update, replace only labels and MOFs that differ.",
        ),
    ] = False
    ray: Annotated[bool, Option("--ray", help="Use Ray even for a small input.")] = False
