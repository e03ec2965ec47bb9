"""Whatever a user gives as INPUT, as chunks of records in the same order."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mofkit.data.corpus.chunks import Entry, corpus_chunks, file_entries, file_record, gathered, records_of
from mofkit.data.corpus.store import Corpus, is_corpus
from mofkit.data.input_columns import carried
from mofkit.runtime.distributed.chunks import Chunk, read_here
from mofkit.runtime.storage import S3, Location
from mofkit_data import core_mof
from mofkit_data.chem.block_names import names_a_block
from mofkit_data.chem.mofid import TAIL_MARK
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.io.file_formats.conversion import atoms_cif, is_atoms
from mofkit_data.io.table import is_table, read_table
from mofkit_data.io.table.columns import ROLES
from mofkit_data.io.table.frames import is_frame, read_frame
from mofkit_data.records import Record, chunked, slices, structure_record
from mofkit_data.sources import is_cif_source, is_source_name, structures_in

if TYPE_CHECKING:
    from mofkit_data.view_spec import ViewSpec

CORE_MOF = "core-mof"
TABLE_CHUNK_ROWS = 1_024


def cif_source(name: str) -> Path:
    if name == CORE_MOF:
        return core_mof.archive()
    if not Path(name).exists():
        raise _missing(Path(name))
    return Path(name)


def _missing(path: Path) -> InputError:
    beside = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
    return unknown_name("file or folder", str(path), beside)


def items_of(inputs: Any) -> list[Any]:
    single = isinstance(inputs, str | bytes | os.PathLike) or is_frame(inputs) or _is_structure(inputs)
    return [inputs] if single or not isinstance(inputs, Iterable) else list(inputs)


def read_inputs(inputs: Any, columns: Sequence[str] = (), *options: Any, **named: Any) -> Iterator[pa.Table]:
    """`input_chunks`, read by this process."""
    return read_here(input_chunks(inputs, columns, *options, **named))


def input_chunks(inputs: Any, columns: Sequence[str] = (), *options: Any, **named: Any) -> Iterator[Chunk]:
    return Inputs(inputs, *options, **named).chunks(columns)


class Inputs:
    """Every name is checked here, before the first row is worked on."""

    def __init__(
        self,
        inputs: Any,
        id_column: str | None = None,
        mofid_column: str | None = None,
        sheet: str | None = None,
        readings: Sequence["ViewSpec"] = (),
    ) -> None:
        """A corpus gives its cached rows of the `readings` too."""
        reader = _Reader(id_column, mofid_column, sheet, readings)
        self.sources: list[_Rows | Iterable[Entry | Chunk]]
        if hasattr(inputs, "iloc") and not is_frame(inputs):
            self.sources = [chunked(reader.cell(cell, number) for number, cell in enumerate(inputs, 1))]
        else:
            self.sources = [reader.source(item, number) for number, item in enumerate(items_of(inputs), 1)]

    @property
    def tables(self) -> Iterator[pa.Table]:
        """The user's own columns, as text, of each table and corpus."""
        return (source.table() for source in self.sources if isinstance(source, _Rows))

    def chunks(self, columns: Sequence[str] = ()) -> Iterator[Chunk]:
        """`columns` are carried along, as text, from the tables and corpora that have them."""
        each = [
            source.chunks(carried(source.table(), columns) if columns else {})
            if isinstance(source, _Rows)
            else source
            for source in self.sources
        ]
        return gathered(chain.from_iterable(each))


def frame_table(
    frame: Any, id_column: str | None, mofid_column: str | None
) -> tuple[pa.Table, Iterator[pa.Table] | None]:
    """The frame as a file's table, and its records if some cells hold structures as objects."""
    table, structures = read_frame(frame, _is_structure, id_column, mofid_column)
    if structures is None:
        return table, None
    rows = (row for chunk in slices(roles(table)) for row in chunk.to_pylist())
    return table, chunked(
        row | _structure(cell) if _is_structure(cell) else row
        for row, cell in zip(rows, structures, strict=True)
    )


@dataclass(frozen=True)
class _Rows:
    """Those of a table or a corpus."""

    table: Callable[[], pa.Table]
    chunks: Callable[[dict[str, pa.ChunkedArray]], Iterable[Chunk]]
    """With the given columns of `table`."""


@dataclass(frozen=True)
class _Reader:
    id_column: str | None
    mofid_column: str | None
    sheet: str | None
    readings: Sequence["ViewSpec"]

    def source(self, item: Any, number: int) -> _Rows | Iterable[Entry | Chunk]:
        if is_frame(item):
            return self._frame(item)
        if _is_structure(item):
            return [{"id": str(number)} | _structure(item)]
        if isinstance(item, bytes) or (isinstance(item, str) and "\n" in item.strip()):
            content = item if isinstance(item, bytes) else item.encode(errors="replace")
            return map(file_record, structures_in(str(number), content))
        if not isinstance(item, str | os.PathLike):
            return [{"id": str(number), "error": f"{item!r:.60} is not a MOFid, CIF, path or structure"}]
        # Unlike pathlib, os.path takes a MOFid that is too long for a file name.
        text = os.path.expanduser(item)  # noqa: PTH111
        if text.startswith(S3) or (os.path.isdir(text) and is_corpus(Location.of(text))):  # noqa: PTH112
            return self._corpus(Corpus(text))
        is_file = text == CORE_MOF or os.path.exists(text)  # noqa: PTH110
        if not is_file and isinstance(item, str) and not _is_meant_as_file(text):
            return [{"id": text, "mofid": text}]
        if is_cif_source(path := cif_source(text)):
            return file_entries(path)
        if not is_table(path):
            raise InputError(f"{text} is not a CIF or other structure file, folder, archive, table or corpus")
        table = read_table(path, id_column=self.id_column, mofid_column=self.mofid_column, sheet=self.sheet)
        return self._table(table, text)

    def cell(self, item: Any, number: int) -> Record:
        """A cell of a Series gives one row, whatever it holds, or the rows would not fit its index."""
        try:
            source: Any = self.source(item, number)
            found = () if isinstance(source, _Rows) else chain.from_iterable(map(records_of, source))
            if len(records := list(islice(found, 2))) == 1:
                return records[0]
            cause = "the cell does not hold exactly one MOF; give it in a list, not in a Series"
        except InputError as error:
            cause = str(error)
        return {"id": str(number), "error": cause}

    def _frame(self, item: Any) -> _Rows:
        table, records = frame_table(item, self.id_column, self.mofid_column)
        if records is None:
            return self._table(table, "the data frame")
        return _Rows(lambda: table, partial(with_columns, records))

    def _table(self, table: pa.Table, name: str) -> _Rows:
        if (records := roles(table)).num_columns == 1:
            raise InputError(
                f"{name} has neither a mofid nor a cif column; name the first with --mofid-column"
            )
        return _Rows(lambda: table, partial(with_columns, slices(records, TABLE_CHUNK_ROWS)))

    def _corpus(self, corpus: Corpus) -> _Rows:
        return _Rows(
            lambda: corpus.labels.add_column(1, "mofid", corpus.index["mofid"]),
            partial(corpus_chunks, corpus, readings=self.readings),
        )


def roles(table: pa.Table) -> pa.Table:
    return table.select([name for name in ROLES if name in table.column_names])


def with_columns(chunks: Iterable[pa.Table], columns: dict[str, pa.ChunkedArray]) -> Iterator[pa.Table]:
    start = 0
    for chunk in chunks:
        for name, column in columns.items():
            chunk = chunk.append_column(name, column.slice(start, len(chunk)))
        start += len(chunk)
        yield chunk


def _is_meant_as_file(text: str) -> bool:
    """A MOFid or building blocks hold a bracket, or a dot beside a named block."""
    if TAIL_MARK.search(text) or names_a_block(text) or not text.strip():
        return False
    name = Path(text[-200:])
    return is_source_name(name.name) or is_table(name) or not any(mark in text for mark in "[(=#")


def _is_structure(item: Any) -> bool:
    """mofkit's own, ASE's `Atoms`, or pymatgen's `Structure` or `Molecule`."""
    return isinstance(item, Structure) or is_atoms(item) or hasattr(item, "cart_coords")


def _structure(item: Any) -> Record:
    from mofkit_data.crystal.cif import from_pymatgen

    try:
        if is_atoms(item):
            return {"cif": atoms_cif(item)}
        if isinstance(item, Structure):
            return structure_record(item)
        if not hasattr(item, "lattice"):
            raise InputError("a pymatgen Molecule has no unit cell, so it is not a crystal")
        return structure_record(from_pymatgen(item))
    except InputError as error:
        return {"error": str(error)}
