"""The rows and files that an update brings, and which of the corpus's MOFs each one is."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mofkit.data.corpus.joining import SUGGESTIONS
from mofkit.data.corpus.naming import Names
from mofkit.data.corpus.parsing import checksum, checksums, parse
from mofkit.data.corpus.store import DUPLICATES, Corpus
from mofkit_data.chem.mofid import VERSION_2
from mofkit_data.errors import unknown_name
from mofkit_data.io.table import same_id
from mofkit_data.records import RECORD, Record

_ONLY_LABELS = "the row has no MOFid, and no new CIF"
Rows = tuple[int, ...]
"""The rows of one id: one, or its replicates, or the points of its isotherm."""


class Arrival(NamedTuple):
    id: str | None
    mofid: str | None
    row: int | None
    """In the table of labels."""
    checksum: int | None
    atoms: int | None
    """A checksum of the structure, if one was parsed."""
    error: str | None


def parse_unknown(known: Collection[int], identify: bool, records: pa.Table) -> pa.Table:
    """As `parse`, but blind to the files whose checksums are `known`."""
    sums = checksums(records)
    rows = records.select([name for name in RECORD.names if name in records.column_names]).to_pylist()
    for record, own in zip(rows, sums.to_pylist(), strict=True):
        if own in known:
            record["cif"] = None
        if VERSION_2.search(record.get("mofid") or ""):
            record["mofid"] = None
        if not any(map(record.get, ("cif", "mofid", "numbers", "error"))):
            record["error"] = _ONLY_LABELS
    parsed = parse(pa.Table.from_pylist(rows, RECORD), identify).drop_columns("checksum")
    return parsed.append_column("checksum", sums).append_column("atoms", atom_checksums(parsed))


def atom_checksums(records: pa.Table) -> pa.Array:
    def of(*arrays: pa.ListScalar) -> int:
        cell, fractional, numbers = (np.rint(array.values.to_numpy() * 1e5).astype(int) for array in arrays)
        return checksum(np.concatenate([cell, fractional % 10**5, numbers]).tobytes())

    structures = zip(*records.select(["cell", "fractional", "numbers"]).columns, strict=True)
    return pa.array([of(*arrays) if arrays[0].is_valid else None for arrays in structures], pa.int64())


@dataclass
class Matches:
    """Arrivals, by their numbers."""

    known: dict[Rows, list[int]] = field(default_factory=lambda: defaultdict(list))
    new: list[int] = field(default_factory=list)
    duplicates: dict[int, int] = field(default_factory=dict)
    """Those that `prepare` once removed as duplicates, each with the row that stayed in its place."""
    rejected: list[Record] = field(default_factory=list)


class Directory:
    """The corpus's rows, by whatever a later table or file may call them."""

    def __init__(self, corpus: Corpus) -> None:
        index = corpus.index
        if "checksum" not in index.column_names:
            index = index.append_column("checksum", pa.nulls(len(index), pa.int64()))
        self.corpus, self.index = corpus, index
        self.by_id = _rows_by(id and same_id(id) for id in index["id"].to_pylist())
        self.by_checksum = _rows_by(index["checksum"].to_pylist())
        self.originals = {same_id(row["id"]): same_id(row["same_as"]) for row in corpus.listed(DUPLICATES)}

    def __contains__(self, id: str | None) -> bool:
        return bool(id and (same_id(id) in self.by_id or same_id(id) in self.originals or self._fitting(id)))

    def matches(self, arrivals: list[Arrival], have_ids: bool) -> Matches:
        matches = Matches()
        for number, arrival in enumerate(arrivals):
            id, only_labels = arrival.id if have_ids else None, arrival.error == _ONLY_LABELS
            if rows := self._rows_of(arrival, id):
                matches.known[rows].append(number)
            elif not arrival.error:
                matches.new.append(number)
            elif only_labels and (original := self.by_id.get(self.originals.get(same_id(id or "")))):
                matches.duplicates[number] = original[0]
            elif only_labels:
                cause = self._why_unknown(id, len(matches.rejected) < SUGGESTIONS)
                matches.rejected.append({"id": arrival.id, "error": cause})
            if arrival.error and not only_labels:
                matches.rejected.append({"id": arrival.id, "error": arrival.error})
        return matches

    def _rows_of(self, arrival: Arrival, id: str | None) -> Rows | None:
        if rows := self.by_id.get(same_id(id or "")) or self.by_checksum.get(arrival.checksum):
            return rows
        if not id:
            return self._by_mofid.get(arrival.mofid) if arrival.atoms is None else None
        # A file or a MOFid under another spelling of an id may well be another MOF.
        if arrival.error == _ONLY_LABELS and same_id(id) not in self.originals:
            return self._fitting(id)
        return None

    def _fitting(self, id: str) -> Rows | None:
        fitting = self._names.fitting(same_id(id))
        return self.by_id.get(fitting[0]) if len(fitting) == 1 else None

    def _why_unknown(self, id: str | None, suggests: bool) -> str:
        if not id:
            return "the id is blank"
        if suggests:
            return str(unknown_name("MOF in the corpus named", id, self.by_id))
        return f"no MOF in the corpus named {id!r}"

    @cached_property
    def _names(self) -> Names:
        return Names(self.by_id)

    @cached_property
    def _by_mofid(self) -> dict[Any, Rows]:
        return _rows_by(self.index["mofid"].to_pylist())


def _rows_by(keys: Iterable[Hashable]) -> dict[Any, Rows]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        if key:
            rows[key].append(row)
    return {key: tuple(own) for key, own in rows.items()}
