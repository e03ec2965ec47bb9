"""The options of `prepare`."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import FRAME, IdColumn, MofidColumn, Option, Options, Sheet, Text, many


@dataclass(kw_only=True)
class Prepare(Options):
    """Turn a table, CIFs, or both joined by id, into a corpus."""

    out: Annotated[str, Option(help="The corpus to write or update: a folder, or s3://BUCKET/PATH.")]
    table: Annotated[
        Text, Option(help="Ids, MOFids and labels. Its rows decide what is in the corpus.", objects=FRAME)
    ] = None
    cifs: Annotated[
        list[str], Option(help="Structure files, folders, archives, or core-mof.", several=True)
    ] = many()
    id_column: IdColumn = None
    mofid_column: MofidColumn = None
    sheet: Sheet = None
    identify: Annotated[bool, Option(help="Find the MOFids that the table does not give.")] = True
    update: Annotated[
        bool, Option("--update", help="Add labels or MOFs to the corpus at --out, and keep its views.")
    ] = False
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Replace the corpus at --out; with --update, only labels and MOFs that differ.",
        ),
    ] = False
    ray: Annotated[bool, Option("--ray", help="Start Ray even for a few rows.")] = False
