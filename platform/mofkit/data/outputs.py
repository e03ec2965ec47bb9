"""Results of the commands that give one row for each input."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.runtime import project
from mofkit.runtime.console import counted, progress, say
from mofkit.runtime.distributed.chunks import Chunk
from mofkit.runtime.distributed.parts import Part
from mofkit.runtime.distributed.rows import RowFunction, map_chunks, writing_in
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.io.results import check_destination, write_csv, write_results

if TYPE_CHECKING:
    import pandas as pd

Item = TypeVar("Item")
# A shortlist's tables have this column, of each row's place among all the results. It is never shown.
INPUT_ROW = "mofkit.row"


@dataclass(frozen=True)
class Results:
    """Not computed yet, so that Ray's workers can write them where they are wanted."""

    function: RowFunction
    chunks: Iterable[Chunk]
    on_ray: bool

    def __iter__(self) -> Iterator[pa.Table]:
        return map_chunks(self.function, self.chunks, self.on_ray)


def to_frame(tables: Iterable[pa.Table], inputs: Any = None) -> "pd.DataFrame":
    """Keeps the index of `inputs`, since pandas lines up rows by their index and not by their order."""
    import pandas as pd

    if not (results := list(tables)):
        raise InputError("the input holds no MOF")
    frame = pa.concat_tables(results).to_pandas()
    rows = frame.pop(INPUT_ROW).to_numpy(copy=True) if INPUT_ROW in frame else np.arange(len(frame))
    if not isinstance(inputs, pd.DataFrame | pd.Series):
        return frame
    crossed = rows >= len(inputs)  # `screen` adds the blocks that it crosses.
    added = pd.Index(frame["id"][crossed])
    rows[crossed] = len(inputs) + np.arange(len(added))
    return frame.set_axis((inputs.index.append(added) if len(added) else inputs.index).take(rows))


def write(results: Iterable[pa.Table], out: str | None) -> None:
    if not out:
        tables = _shown(results)
        write_csv(_for_reading(tables) if sys.stdout.isatty() else tables, sys.stdout)
        return
    if project.lasting(out).is_remote:
        raise InputError("results must be written to a local file, not to S3")
    check_destination(path := Path(out).expanduser())
    file = Location.of(path.resolve())
    if not (isinstance(results, Results) and results.on_ray):
        _write_file(_shown(results), file, path.suffix)
        return
    with writing_in(Location.of(path.resolve().parent), on_ray=True) as writers:
        saved = writers.parts(results.function, results.chunks, ("id", "error"))
        parts = [part for part, _ in checked(saved, itemgetter(1))]
        writers.run([partial(_write_parts, parts, file, path.suffix)])


def _for_reading(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """On a terminal, numbers are rounded, and the progress bar makes way for each table."""
    from tqdm import tqdm

    for table in tables:
        columns = [_rounded(one) if pa.types.is_floating(one.type) else one for one in table.columns]
        with tqdm.external_write_mode(file=sys.stderr):
            yield pa.table(columns, table.column_names)


def _rounded(column: pa.ChunkedArray) -> pa.Array:
    return pa.array([cell and float(f"{cell:.4g}") for cell in column.to_pylist()], pa.float64())


def _write_parts(parts: list[Part], file: Location, suffix: str) -> None:
    _write_file(map(Part.read, parts), file, suffix)


def _write_file(tables: Iterable[pa.Table], file: Location, suffix: str) -> None:
    with file.writing() as stream:
        write_results(tables, stream, suffix)


def _shown(results: Iterable[pa.Table]) -> Iterator[pa.Table]:
    return (table.drop_columns({INPUT_ROW} & {*table.column_names}) for table in checked(results))


def checked(
    results: Iterable[Item],
    table_of: Callable[[Any], pa.Table] = lambda table: table,
    shortlisted: bool = False,
) -> Iterator[Item]:
    """Fails in the end if no row worked, so that an older result file stays as it is."""
    rows = worked = 0
    first_failure, are_picked = "", False
    # Ray prints its warnings on standard output, where the results go.
    with progress("Working", position=0, leave=False) as bar, redirect_stdout(sys.stderr):
        for result in results:
            table = table_of(result)
            # A shortlist may be empty, and the rows that it was drawn from were checked.
            if are_picked := INPUT_ROW in table.column_names or "error" not in table.column_names:
                yield result
                continue
            if not first_failure and (row := pc.index(table["error"].is_valid(), True).as_py()) >= 0:
                first_failure = f"{table['id'][row]!s:.80}: {table['error'][row]}"
            rows += len(table)
            worked += table["error"].null_count
            bar.update(len(table))
            yield result
    if not (worked or are_picked):
        raise InputError(f"no row could be used; {first_failure}" if rows else "the input holds no MOF")
    if worked < rows:
        more = f" and are left out, such as {first_failure}" if shortlisted else "; see the error column"
        say(f"{rows - worked:,} of {counted(rows, 'row')} could not be used{more}.")
