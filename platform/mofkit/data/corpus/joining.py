"""Join the rows of a table with the CIFs that carry their ids."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.config.options import Prepare
from mofkit.data.corpus.chunks import count_structures, file_entries, gathered
from mofkit.data.corpus.naming import Names
from mofkit.data.inputs import CORE_MOF, cif_source, frame_table, roles, with_columns
from mofkit.runtime.console import counted, progress, say
from mofkit.runtime.distributed.chunks import Chunk
from mofkit.runtime.distributed.connection import ray_at_hand
from mofkit.runtime.distributed.parts import Part
from mofkit.runtime.distributed.rows import FEW_STRUCTURES, RowFunction, Writers, needs_ray
from mofkit_data import core_mof
from mofkit_data.chem.mofid import VERSION_2
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.io.file_formats.recognition import file_format
from mofkit_data.io.table import has_ids, read_table, same_id, with_decimal_points
from mofkit_data.io.table.frames import is_frame
from mofkit_data.records import RECORD, Record, slices

# Finding the nearest name costs a pass over all names.
SUGGESTIONS = 20
Finder = Callable[[Record], Sequence[int]]
"""The table's rows that a file's record belongs to."""
_CLAIM = pa.schema({"id": pa.string()} | dict.fromkeys(("place", "row", "digest"), pa.int64()))


class Sources:
    """`parts` gives each MOF with its `row` in `labels`, or with none."""

    def __init__(self, options: Prepare, in_corpus: Callable[[str | None], bool] = lambda _: False) -> None:
        """A row whose id is `in_corpus` needs no CIF."""
        self.in_corpus, self.updating = in_corpus, options.update
        table, cifs = options.table, options.cifs
        id_column, mofid_column = options.id_column, options.mofid_column
        if table is None and not cifs:
            raise InputError("give a --table, --cifs, or both")
        if table is None and (id_column or mofid_column):
            raise InputError("--id-column and --mofid-column name columns of a --table, and none is given")
        self.paths, self.out = [cif_source(name) for name in cifs], Path(options.out).expanduser()
        self.table = self.objects = None
        if is_frame(table):
            self.table, self.objects = frame_table(table, id_column, mofid_column)
            self.table, table = with_decimal_points(self.table), "the data frame"
        elif table:
            self.table = read_table(
                Path(table), id_column=id_column, mofid_column=mofid_column, sheet=options.sheet
            )
        if self.table is None:
            self.labels = (
                core_mof.labels() if CORE_MOF in cifs else pa.table({"id": pa.array([], pa.string())})
            )
            return
        if cifs and self.objects:
            raise InputError("the data frame holds its structures already; leave out cifs")
        if cifs and not has_ids(self.table):
            raise InputError(f"{table} has no id column to match the CIFs by; name it with --id-column")
        names_mofs = {"mofid", "cif"} & set(self.table.column_names)
        if options.update and not names_mofs and not has_ids(self.table):
            raise InputError(f"{table} has no id column to match the corpus by; name it with --id-column")
        if not (cifs or names_mofs or options.update):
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

    def need_ray(self) -> bool:
        return ray_at_hand() or needs_ray(*self._size(FEW_STRUCTURES + 1))

    def _size(self, enough: int) -> tuple[int, int]:
        """The numbers of new structures and of new rows. Files are counted only up to `enough`."""
        if self.table is None:
            count = count_structures(self.paths, enough, self.in_corpus)
            return count, count
        count = sum(not self.in_corpus(id) for id in self.table["id"].to_pylist())
        return count if self.paths or "cif" in self.table.column_names else 0, count

    def parsed(self, parse: RowFunction, writers: Writers) -> Iterator[Part]:
        with progress("Preparing", len(self.table) if self.table else None) as bar:
            for part in self.parts(parse, writers):
                bar.update(len(part))
                yield part

    def parts(self, parse: RowFunction, writers: Writers) -> Iterator[Part]:
        if self.table is None:
            return self._every_file(parse, writers)
        if self.paths:
            return self._matched_files(roles(self.table), parse, writers)
        rows = {"row": pa.chunked_array([np.arange(len(self.table))])}
        chunks = with_columns(self.objects or slices(roles(self.table)), rows)
        return (part for part, _ in writers.parts(partial(_keeping_rows, parse), chunks, ()))

    def _files(self, paths: Sequence[Path], silent: bool = False) -> Iterator[Chunk]:
        return gathered(chain.from_iterable(file_entries(path, silent, self.out) for path in paths))

    def _every_file(self, parse: RowFunction, writers: Writers) -> Iterator[Part]:
        core = core_mof.archive() if len(self.labels) else None
        for is_core, paths in groupby(self.paths, lambda path: path == core):
            rows = {key: row for row, key in enumerate(_keys(self.labels))} if is_core else {}
            for part, _ in writers.parts(partial(_with_rows, parse, rows), self._files([*paths]), ()):
                yield part

    def _matched_files(self, table: pa.Table, parse: RowFunction, writers: Writers) -> Iterator[Part]:
        digests = np.zeros(len(table), np.int64)

        def take(find: Finder, silent: bool = False) -> Generator[Part, None, list[str]]:
            join, files = partial(_joined, parse, table, find), self._files(self.paths, silent)
            return _first_claims(writers.parts(join, files, ("id", "row", "digest")), digests)

        unused = yield from take(_cif_finder(table))
        fits = _other_fits(table, np.flatnonzero(digests == 0).tolist(), unused)
        rows_by_name = defaultdict(list)
        for row, names in fits.items():
            if len(names) == 1:
                rows_by_name[names[0]].append(row)
        if rows_by_name:
            yield from take(lambda file: rows_by_name.get(same_id(file["id"]), []), silent=True)
            unused = [name for name in unused if same_id(name) not in rows_by_name]
        missing = np.flatnonzero(digests == 0).tolist()
        unused = [name for name in unused if not self.in_corpus(name)]
        if unused and (self.updating or len(missing) < len(table)):
            say(f"Skipped {counted(len(unused), 'structure')} not in the table, such as {unused[0]}.")
        if known := [row for row in missing if self.in_corpus(table["id"][row].as_py())]:
            records = table.take(known).append_column("row", pa.array(known))
            yield from (part for part, _ in writers.parts(partial(_keeping_rows, parse), slices(records), ()))
            missing = sorted({*missing} - {*known})
        if missing:
            ids = table["id"].take(missing)
            causes = [
                _why_missing(id, fits[row], unused if number < SUGGESTIONS else [])
                for number, (id, row) in enumerate(zip(ids.to_pylist(), missing, strict=True))
            ]
            if len(missing) == len(table):
                raise InputError(f"no id in the table matches a file: {causes[0]}")
            rejected = _keeping_rows(parse, pa.table({"id": ids, "error": causes, "row": missing}))
            yield writers.scratch.save(rejected, ())[0]


def _why_missing(id: str | None, fitting: list[str], unused: list[str]) -> str:
    if fitting:
        return f"{id!r} fits {len(fitting):,} structures; write one id, such as {fitting[0]!r}"
    if not id:
        return "the id is blank"
    return str(unknown_name("CIF named", id, unused)) if unused else f"no CIF named {id!r}"


def _keeping_rows(parse: RowFunction, records: pa.Table) -> pa.Table:
    return parse(records).append_column("row", records["row"])


def _with_rows(parse: RowFunction, rows: dict[str, int], files: pa.Table) -> pa.Table:
    return parse(files).append_column("row", pa.array(map(rows.get, _keys(files)), pa.int64()))


def _joined(parse: RowFunction, table: pa.Table, find: Finder, files: pa.Table) -> pa.Table:
    """A record for each row that a file belongs to, or one without a row. Rows that agree are parsed once."""
    distinct: list[Record] = []
    claims: list[Record] = []
    for file in files.select(["id", "cif", "error"]).to_pylist():
        if not (rows := find(file)):
            claims.append({"id": file["id"], "place": len(distinct)})
            distinct.append({"id": file["id"], "error": "no row names it"})
        places: dict[str | None, int] = {}
        for row in rows:
            mofid = table["mofid"][row].as_py() if "mofid" in table.column_names else None
            if mofid not in places:
                places[mofid] = len(distinct)
                # A MOFid v2 cannot be read, but the structure gives the row a MOFid v1.
                distinct.append(file | {"mofid": None if VERSION_2.search(mofid or "") else mofid})
            digest = zlib.crc32(file["cif"]) + 1
            claims.append(
                {"id": table["id"][row].as_py(), "place": places[mofid], "row": row, "digest": digest}
            )
    found = pa.Table.from_pylist(claims, _CLAIM)
    parsed = (
        parse(pa.Table.from_pylist(distinct, RECORD)).take(found["place"]).set_column(0, "id", found["id"])
    )
    return parsed.append_column("row", found["row"]).append_column("digest", found["digest"])


def _first_claims(
    parts: Iterator[tuple[Part, pa.Table]], digests: np.ndarray
) -> Generator[Part, None, list[str]]:
    """Each row once, from its first file, whose digest is noted. Returns the ids of files with no row."""
    unused = []
    for part, claims in parts:
        first = np.zeros(len(part), bool)
        for place, (id, row, digest) in enumerate(zip(*claims.to_pydict().values(), strict=True)):
            if row is None:
                unused.append(id)
            elif not digests[row]:
                digests[row], first[place] = digest, True
            elif digests[row] != digest:
                raise InputError(
                    f"two different CIFs are named {same_id(id)}, so its row fits either; rename one"
                )
        yield part[first]
    return unused


def _cif_finder(table: pa.Table) -> Finder:
    """By sorted hashes, since a dict takes hundreds of bytes for each row, and is slow to send to workers."""
    hashes = np.fromiter((zlib.crc32(key.encode()) for key in _keys(table)), np.int64)
    order = hashes.argsort(kind="stable")

    def find(file: Record) -> list[int]:
        if "/" in file["id"] or file_format(file["cif"]) not in ("CIF", None):
            return []  # It waits until all names are known: a CIF of exactly the row's name comes first.
        wanted = zlib.crc32((key := same_id(file["id"])).encode())
        start, stop = hashes.searchsorted([wanted, wanted + 1], sorter=order)
        return [row for row in order[start:stop].tolist() if _key(table["id"][row]) == key]

    return find


def _other_fits(table: pa.Table, waiting: list[int], unused: list[str]) -> dict[int, list[str]]:
    names = Names(unused if waiting else [])
    return {row: names.fitting(_key(table["id"][row])) for row in waiting}


def _key(cell: pa.Scalar) -> str:
    return same_id(cell.as_py() or "")


def _keys(table: pa.Table) -> Iterator[str]:
    return map(_key, table["id"])
