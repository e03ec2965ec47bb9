"""Whatever a user gives as INPUT, as chunks of records in the same order."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from mofkit.corpus.store import Corpus, is_corpus
from mofkit.storage import S3, Location
from mofkit_data import core_mof
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.mofid import TAIL_MARK, names_a_node
from mofkit_data.records import Record, chunked, slices, structure_record
from mofkit_data.sources import cif_files, is_cif_source
from mofkit_data.structure import Structure
from mofkit_data.table import find_column, is_table, read_table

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
    single = isinstance(inputs, str | os.PathLike) or _is_frame(inputs) or _is_structure(inputs)
    return [inputs] if single or not isinstance(inputs, Iterable) else list(inputs)


def read_inputs(
    inputs: Any,
    columns: Sequence[str] = (),
    id_column: str | None = None,
    mofid_column: str | None = None,
    sheet: str | None = None,
) -> Iterator[pa.Table]:
    """`columns` are carried along, as text, from the tables and corpora that have them."""
    items = items_of(inputs)
    # Every name is checked before the first row is worked on.
    sources = [
        _source(item, number, columns, id_column, mofid_column, sheet) for number, item in enumerate(items, 1)
    ]
    for is_record, run in groupby(sources, lambda source: isinstance(source, dict)):
        if is_record:
            yield from chunked(run)  # type: ignore[arg-type]
        else:
            yield from (chunk for chunks in run for chunk in chunks)


def _source(
    item: Any,
    number: int,
    columns: Sequence[str],
    id_column: str | None,
    mofid_column: str | None,
    sheet: str | None,
) -> Record | Iterable[pa.Table]:
    if _is_frame(item):
        return _table_chunks(frame_table(item, id_column, mofid_column), columns, "the data frame")
    if _is_structure(item):
        return {"id": str(number)} | _structure(item)
    if not isinstance(item, str | os.PathLike):
        return {"id": str(number), "error": f"{item!r:.60} is no MOFid, CIF, path or structure"}
    text = os.fspath(item)
    if "\n" in text.strip():
        return {"id": str(number), "cif": text.encode(errors="replace")}
    if text.startswith(S3) or (os.path.isdir(text) and is_corpus(Location.of(text))):  # noqa: PTH112
        return _corpus_chunks(Corpus(text), columns)
    # Unlike pathlib, os.path takes a MOFid that is too long for a file name.
    is_file = text == CORE_MOF or os.path.exists(text)  # noqa: PTH110
    if not is_file and isinstance(item, str) and not _is_meant_as_file(text):
        return {"id": text, "mofid": text}
    path = cif_source(text)
    if is_table(path) and not path.is_dir():
        return _table_chunks(
            read_table(path, id_column=id_column, mofid_column=mofid_column, sheet=sheet), columns, text
        )
    if not is_cif_source(path):
        raise InputError(f"{text} is no CIF, folder, archive, table or corpus")
    return chunked({"id": file.id, "cif": file.content, "error": file.error} for file in cif_files(path))


def _is_meant_as_file(text: str) -> bool:
    """A MOFid or building blocks hold a bracket, or a named node and then a dot."""
    if TAIL_MARK.search(text) or names_a_node(text) or not text.strip():
        return False
    name = Path(text[-200:])
    return name.suffix.lower() == ".cif" or is_table(name) or not any(mark in text for mark in "[(=#")


def _is_frame(item: Any) -> bool:
    return isinstance(item, pa.Table) or hasattr(item, "columns")


def _is_structure(item: Any) -> bool:
    return isinstance(item, Structure) or hasattr(item, "lattice")


def _structure(item: Any) -> Record:
    from mofkit_data.cif import from_pymatgen

    try:
        return structure_record(item if isinstance(item, Structure) else from_pymatgen(item))
    except InputError as error:
        return {"error": str(error)}


def frame_table(frame: Any, id_column: str | None = None, mofid_column: str | None = None) -> pa.Table:
    """A pandas or Arrow table with every column as text. No cell is ever taken for a path."""
    table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame.astype("string"))
    names = {name: name.lower() for name in table.column_names if name.lower() in ("id", "mofid", "cif")}
    for given, role in ((id_column, "id"), (mofid_column, "mofid")):
        if given:
            names = {name: to for name, to in names.items() if to != role}
            names[find_column(table.column_names, given)] = role
    columns = {name: table[name] for name in table.column_names} | {
        to: table[name] for name, to in names.items()
    }
    columns.setdefault("id", pa.array(range(1, len(table) + 1), pa.int64()))
    return pa.table({name: column.cast(pa.string()) for name, column in columns.items()})


def _carried(table: pa.Table, columns: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    present = {name.casefold(): name for name in table.column_names}
    return {name: table[present[name.casefold()]] for name in columns if name.casefold() in present}


def _table_chunks(table: pa.Table, columns: Sequence[str], name: str) -> Iterable[pa.Table]:
    used = {column: table[column] for column in ("id", "mofid", "cif") if column in table.column_names}
    if len(used) == 1:
        raise InputError(f"{name} has neither a mofid nor a cif column; name the first with --mofid-column")
    return slices(pa.table(used | _carried(table, columns)), TABLE_CHUNK_ROWS)


def _corpus_chunks(corpus: Corpus, columns: Sequence[str]) -> Iterator[pa.Table]:
    carried, start = _carried(corpus.labels, columns) if columns else {}, 0
    for chunk in corpus.records():
        for name, column in carried.items():
            chunk = chunk.append_column(name, column.slice(start, len(chunk)))
        start += len(chunk)
        yield chunk
