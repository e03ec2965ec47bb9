"""Results of the commands that give one row for each input."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mofkit import project
from mofkit.console import counted, progress, say
from mofkit_data.errors import InputError
from mofkit_data.results import write_results

if TYPE_CHECKING:
    import pandas as pd


def to_frame(tables: Iterable[pa.Table], inputs: Any = None) -> "pd.DataFrame":
    """Keeps the index of `inputs`, since pandas lines up rows by their index and not by their order."""
    import pandas as pd

    if not (results := list(tables)):
        raise InputError("the input holds no MOF")
    frame = pa.concat_tables(results).to_pandas()
    if not isinstance(inputs, pd.DataFrame | pd.Series):
        return frame
    added = pd.Index(frame["id"].iloc[len(inputs) :])  # `screen` adds the blocks that it crosses.
    return frame.set_axis(inputs.index.append(added) if len(added) else inputs.index.copy())


def write(tables: Iterable[pa.Table], out: str | None) -> None:
    if out and project.lasting(out).is_remote:
        raise InputError("results go to a file on the machine that runs the command, not to S3")
    write_results(_checked(tables), Path(out).expanduser() if out else None)


def _checked(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Fails in the end if no row worked, so that an older result file stays as it is."""
    rows = worked = 0
    first_failure = ""
    # Ray prints its warnings on standard output, where the results go.
    with progress("Working") as bar, redirect_stdout(sys.stderr):
        for table in tables:
            if not rows:
                first_failure = f"{table['id'][0]!s:.80}: {table['error'][0]}"
            rows += len(table)
            worked += table["error"].null_count
            bar.update(len(table))
            yield table
    if not worked:
        raise InputError(f"no row could be used; {first_failure}" if rows else "the input holds no MOF")
    if worked < rows:
        say(f"{rows - worked:,} of {counted(rows, 'row')} could not be used; see the error column.")
