"""Join the rows of a table with the CIFs that carry their ids."""

import hashlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mofkit.inputs import CORE_MOF, cif_source
from mofkit_data import core_mof
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.records import Record
from mofkit_data.sources import CifFile, cif_files
from mofkit_data.table import has_ids, read_table, same_id

# Finding the nearest name costs a pass over all names.
SUGGESTIONS = 20
Waiting = dict[str, list[int]]
"""The table's rows that have no file yet, by id."""


class Sources:
    """`records` gives each MOF with its `row` in `labels`, or with none."""

    def __init__(
        self, table: str | None, cifs: Sequence[str], id_column: str | None, mofid_column: str | None
    ) -> None:
        if table is None and not cifs:
            raise InputError("give a --table, --cifs, or both")
        if table is None and (id_column or mofid_column):
            raise InputError("--id-column and --mofid-column name columns of a --table, and none is given")
        self.paths = [cif_source(name) for name in cifs]
        self.table = (
            read_table(Path(table), id_column=id_column, mofid_column=mofid_column) if table else None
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
            for file in cif_files(path):
                row = rows.get(same_id(file.id)) if path == core_mof.archive() else None
                yield {"id": file.id, "row": row, "cif": file.content, "error": file.error}

    def _matched_files(self, table: pa.Table) -> Iterator[Record]:
        waiting: Waiting = defaultdict(list)
        for row, key in enumerate(_keys(table)):
            waiting[key].append(row)
        unused = yield from self._take_files(table, waiting)
        if respelt := _in_other_case(waiting, unused):
            yield from self._take_files(table, respelt)
        missing = [row for rows in waiting.values() for row in rows]
        for number, row in enumerate(missing):
            record = _table_record(table, row)
            cause = f"no CIF named {record['id']!r}" if record["id"] else "the id is blank"
            if record["id"] and unused and number < SUGGESTIONS:
                cause = str(unknown_name("CIF named", record["id"], unused))
            if len(missing) == len(table):
                raise InputError(f"no id in the table matches a file: {cause}")
            yield record | {"error": cause}

    def _take_files(self, table: pa.Table, waiting: Waiting) -> Generator[Record, None, list[str]]:
        """The rows that find their file leave `waiting`. Returns the names of the other files."""
        used: dict[str, bytes] = {}
        unused = []
        for file in (file for path in self.paths for file in cif_files(path)):
            key = same_id(file.id)
            if key in waiting:
                used[key] = _digest(file)
                for row in waiting.pop(key):
                    yield _table_record(table, row) | {"cif": file.content, "error": file.error}
            elif key not in used:
                unused.append(file.id)
            elif used[key] != _digest(file):
                raise InputError(
                    f"two different CIFs are named {file.id}, so its row fits either; rename one"
                )
        return unused


def _in_other_case(waiting: Waiting, unused: list[str]) -> Waiting:
    """Takes from `waiting` the rows whose id is one file's name in another letter case."""
    spellings = defaultdict(set)
    for name in map(same_id, unused):
        spellings[name.casefold()].add(name)
    respelt: Waiting = defaultdict(list)
    for key in [key for key in waiting if len(spellings[key.casefold()]) == 1]:
        respelt[min(spellings[key.casefold()])] += waiting.pop(key)
    return respelt


def _keys(table: pa.Table) -> list[str]:
    return [same_id(text or "") for text in table["id"].to_pylist()]


def _digest(file: CifFile) -> bytes:
    return hashlib.sha256(file.content).digest()


def _table_record(table: pa.Table, row: int) -> Record:
    names = [name for name in ("id", "mofid", "cif") if name in table.column_names]
    return {"row": row} | {name: table[name][row].as_py() for name in names}
