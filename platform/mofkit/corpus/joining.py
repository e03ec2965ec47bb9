"""Join the rows of a table with the CIFs that carry their ids."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.console import counted, say
from mofkit.corpus.naming import Names
from mofkit.inputs import CORE_MOF, cif_source
from mofkit.options import Prepare
from mofkit_data import core_mof
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.file_formats.recognition import file_format
from mofkit_data.mofid import VERSION_2
from mofkit_data.records import Record
from mofkit_data.sources import CifFile, cif_files
from mofkit_data.table import has_ids, read_table, same_id

# Finding the nearest name costs a pass over all names.
SUGGESTIONS = 20
Finder = Callable[[CifFile], list[int] | None]
"""The table's rows that a structure belongs to."""


class Sources:
    """`records` gives each MOF with its `row` in `labels`, or with none."""

    def __init__(self, options: Prepare) -> None:
        table, cifs = options.table, options.cifs
        id_column, mofid_column = options.id_column, options.mofid_column
        if table is None and not cifs:
            raise InputError("give a --table, --cifs, or both")
        if table is None and (id_column or mofid_column):
            raise InputError("--id-column and --mofid-column name columns of a --table, and none is given")
        self.paths = [cif_source(name) for name in cifs]
        self.table = (
            read_table(Path(table), id_column=id_column, mofid_column=mofid_column, sheet=options.sheet)
            if table
            else None
        )
        if self.table is None:
            self.labels = (
                core_mof.labels() if CORE_MOF in cifs else pa.table({"id": pa.array([], pa.string())})
            )
            return
        if cifs and not has_ids(self.table):
            raise InputError(f"{table} has no id column to match the CIFs by; name it with --id-column")
        if not cifs and not {"mofid", "cif"} & set(self.table.column_names):
            raise InputError(f"{table} has no MOFid column; name it with --mofid-column, or give --cifs")
        self.labels = self.table.select(
            [name for name in self.table.column_names if name not in ("mofid", "cif")]
        )
        if CORE_MOF in cifs:
            self._add_core_labels()

    def _add_core_labels(self) -> None:
        core = core_mof.labels()
        own, known = (pa.array(map(str.casefold, _keys(one)), pa.string()) for one in (self.labels, core))
        rows = pc.index_in(own, known)
        taken = {name.casefold() for name in self.labels.column_names}
        for name in core.column_names:
            if name not in taken:
                self.labels = self.labels.append_column(name, core[name].take(rows))

    def size(self, enough: int) -> tuple[int, int]:
        """The numbers of structures and of rows. Files are counted only up to `enough`."""
        if self.table is None:
            files = (file for path in self.paths for file in cif_files(path))
            return (count := sum(1 for _ in islice(files, enough))), count
        return len(self.table) if self.paths or "cif" in self.table.column_names else 0, len(self.table)

    def records(self) -> Iterator[Record]:
        if self.table is None:
            yield from self._every_file()
        elif self.paths:
            yield from self._matched_files(self.table)
        else:
            yield from (_table_record(self.table, row) for row in range(len(self.table)))

    def _every_file(self) -> Iterator[Record]:
        rows = {key: row for row, key in enumerate(_keys(self.labels))}
        for path in self.paths:
            for file in cif_files(path, say):
                row = rows.get(same_id(file.id)) if path == core_mof.archive() else None
                yield {"id": file.id, "row": row, "cif": file.content, "error": file.error}

    def _matched_files(self, table: pa.Table) -> Iterator[Record]:
        digests = np.zeros(len(table), np.int64)
        unused = yield from self._take_files(table, _cif_finder(table), digests, say)
        fits = _other_fits(table, np.flatnonzero(digests == 0).tolist(), unused)
        rows_by_name = defaultdict(list)
        for row, names in fits.items():
            if len(names) == 1:
                rows_by_name[names[0]].append(row)
        if rows_by_name:
            yield from self._take_files(table, lambda file: rows_by_name.get(same_id(file.id)), digests)
            unused = [name for name in unused if same_id(name) not in rows_by_name]
        missing = np.flatnonzero(digests == 0).tolist()
        if unused and len(missing) < len(table):
            say(f"Passed over {counted(len(unused), 'structure')} that no row names, such as {unused[0]}.")
        for number, row in enumerate(missing):
            record = _table_record(table, row)
            cause = f"no CIF named {record['id']!r}" if record["id"] else "the id is blank"
            if names := fits[row]:
                cause = f"{record['id']!r} fits {len(names):,} structures; write one id, such as {names[0]!r}"
            elif record["id"] and unused and number < SUGGESTIONS:
                cause = str(unknown_name("CIF named", record["id"], unused))
            if len(missing) == len(table):
                raise InputError(f"no id in the table matches a file: {cause}")
            yield record | {"error": cause}

    def _take_files(
        self, table: pa.Table, find: Finder, digests: np.ndarray, report: Callable[[str], None] | None = None
    ) -> Generator[Record, None, list[str]]:
        """A row that finds its file gets the file's digest, never 0. Returns the names of the other files."""
        unused = []
        for file in (file for path in self.paths for file in cif_files(path, report)):
            rows, digest = find(file), hash(file.content) | 1
            if not rows:
                unused.append(file.id)
            elif not digests[rows[0]]:
                digests[rows] = digest
                for row in rows:
                    yield _with_file(_table_record(table, row), file)
            elif digests[rows[0]] != digest:
                raise InputError(
                    f"two different CIFs are named {file.id}, so its row fits either; rename one"
                )
        return unused


def _cif_finder(table: pa.Table) -> Finder:
    """By sorted hashes, since a dict takes hundreds of bytes for each row."""
    hashes = np.fromiter(map(hash, _keys(table)), np.int64)
    order = hashes.argsort(kind="stable")

    def find(file: CifFile) -> list[int]:
        if "/" in file.id or file_format(file.content) not in ("CIF", None):
            return []  # It waits until all names are known: a CIF of exactly the row's name comes first.
        key = same_id(file.id)
        start, stop = hashes.searchsorted([hash(key), hash(key) + 1], sorter=order)
        return [row for row in order[start:stop].tolist() if _key(table["id"][row]) == key]

    return find


def _other_fits(table: pa.Table, waiting: list[int], unused: list[str]) -> dict[int, list[str]]:
    names = Names(unused if waiting else [])
    return {row: names.fitting(_key(table["id"][row])) for row in waiting}


def _key(cell: pa.Scalar) -> str:
    return same_id(cell.as_py() or "")


def _keys(table: pa.Table) -> Iterator[str]:
    return map(_key, table["id"])


def _with_file(record: Record, file: CifFile) -> Record:
    if VERSION_2.search(record.get("mofid") or ""):
        record["mofid"] = None  # It cannot be read, but the structure gives the row a MOFid v1.
    return record | {"cif": file.content, "error": file.error}


def _table_record(table: pa.Table, row: int) -> Record:
    names = [name for name in ("id", "mofid", "cif") if name in table.column_names]
    return {"row": row} | {name: table[name][row].as_py() for name in names}
