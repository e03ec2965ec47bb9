"""One update, from its sources to the files that it stages."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.config.options import Prepare
from mofkit.data.corpus.copies import copy_groups, originals, structure_groups
from mofkit.data.corpus.destination import Manifest, Writer, updated_corpus
from mofkit.data.corpus.joining import Sources
from mofkit.data.corpus.parsing import SIGNATURE, STORED
from mofkit.data.corpus.store import DUPLICATES, INDEX, LABELS, REJECTED, REPLACED, Corpus, views_of
from mofkit.data.corpus.updating import shards
from mofkit.data.corpus.updating.arrivals import Arrival, Directory, parse_unknown
from mofkit.data.corpus.updating.changes import Change, changes
from mofkit.data.corpus.updating.merging import Merge, aligned, filled
from mofkit.data.corpus.updating.predictions import without_predictions
from mofkit.data.corpus.writing import index_of
from mofkit.runtime import project
from mofkit.runtime.console import counted, say
from mofkit.runtime.distributed.parts import Part, joined
from mofkit.runtime.distributed.rows import Writers
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.io.results import csv_bytes
from mofkit_data.io.table import has_ids
from mofkit_data.records import Record

_SUMMARY = pa.schema(
    [("id", pa.string()), ("mofid", pa.string()), ("group", pa.int32()), ("checksum", pa.int64()), *SIGNATURE]
)


def update(options: Prepare) -> Corpus:
    out = project.lasting(options.out)
    messages: list[str] = []

    def plan(corpus: Corpus) -> tuple[Writer, bool]:
        directory = Directory(corpus)
        sources = Sources(options, directory.__contains__)

        def write(folder: Location, writers: Writers) -> Manifest:
            manifest = (one := _Update(options, directory, sources, writers)).write(folder)
            messages.extend(one.messages(manifest))
            return manifest

        return write, options.ray or sources.need_ray()

    updated_corpus(out, plan)
    say("\n".join(messages))
    return Corpus(out.uri)


class _Update:
    """The rows become: the corpus's own, then `copies` of some of them, then the new MOFs."""

    def __init__(self, options: Prepare, directory: Directory, sources: Sources, writers: Writers) -> None:
        self.options, self.corpus, self.index, self.writers = (
            options,
            directory.corpus,
            directory.index,
            writers,
        )
        table = aligned(without_predictions(sources.labels), self.corpus.labels)
        self.columns = list(dict.fromkeys([*self.corpus.labels.column_names, *table.column_names]))
        parse = partial(parse_unknown, frozenset(directory.by_checksum), options.identify)
        self.parts = [*filter(len, sources.parsed(parse, writers))]
        self.arrivals = [
            Arrival(**one) for part in self.parts for one in part.read(Arrival._fields).to_pylist()
        ]
        self.have_ids = sources.table is None or has_ids(sources.table)
        self.matches = matches = directory.matches(self.arrivals, self.have_ids)
        if not self.arrivals:
            raise InputError("no MOF was found")
        if not (matches.known or matches.new or matches.duplicates):
            raise InputError("no row can be used; {id}: {error}".format(**matches.rejected[0]))

        lines = table.to_pylist()
        self.cells = [{} if one.row is None else filled(lines[one.row]) for one in self.arrivals]
        self.merge = Merge(self.corpus.labels, options.overwrite)
        known = {rows: [self.cells[one] for one in own] for rows, own in matches.known.items()}
        self.merge.take(known, table.column_names[1:])
        self.copies = self.merge.replicates + [
            (row, {"id": self.arrivals[one].id} | self.cells[one])
            for one, row in matches.duplicates.items()
            if self.cells[one]
        ]
        self.changes = [
            *changes(self.corpus, matches.known, self.arrivals, self._given_mofids(sources.table))
        ]
        for change in self.changes:
            self._check(change)

    def _given_mofids(self, table: pa.Table | None) -> list[bool]:
        if table is None or "mofid" not in table.column_names:
            return [False] * len(self.arrivals)
        return table["mofid"].is_valid().take([one.row for one in self.arrivals]).to_pylist()

    def _check(self, change: Change) -> None:
        """Labels must not pass to another MOF because two files have the same name."""
        labels = self.corpus.labels.take(change.rows).to_pylist()
        kept = any(
            filled(own) and row not in self.merge.repeated
            for row, own in zip(change.rows, labels, strict=True)
        )
        if change.replaces and kept and not self.options.overwrite:
            raise InputError(
                f"{labels[0]['id']!r} has labels in the corpus, and another {change.replaces} there; "
                "rename the new MOF, or add --overwrite to give it those labels"
            )

    def write(self, out: Location) -> Manifest:
        corpus, new = self.corpus, self._parts(self.matches.new)
        new = [*map(self._numbered, new, np.cumsum([0, *map(len, new)]))]
        summary, labels = self._summary(new), self._labels(new)
        structures = structure_groups(summary)
        original, first_new = originals(structures, labels), len(corpus) + len(self.copies)
        kept = (original == np.arange(len(summary))) | (np.arange(len(summary)) < first_new)
        masks = np.split(kept[first_new:], np.cumsum([*map(len, new)], dtype=int))
        new = [part[mask] for part, mask in zip(new, masks, strict=False)]

        changed = self._changed_records()
        stored = shards.stored_records(corpus, {row for row, _ in self.copies}) | changed
        copies = [stored[row] | {"id": cells["id"]} for row, cells in self.copies]
        appended = [shards.saved(copies, self.writers), *new]
        manifest = corpus.manifest | shards.write_shards(corpus, changed, appended, out, self.writers)

        index = index_of(summary, copy_groups(summary, structures, summary["group"])).filter(kept)
        (out / INDEX).write_table(index)
        (out / LABELS).write_table(labels := labels.filter(kept))
        duplicates = pa.table({"id": summary["id"], "same_as": summary["id"].take(original)}).filter(~kept)
        self.duplicates = len(duplicates)
        gained = sum(len(one.rows) for one in self.changes if one.has_new_structure and not one.had_structure)
        gained += sum(record["numbers"] is not None for record in copies)
        gained += pc.count(summary["key"][first_new:].filter(kept[first_new:])).as_py()
        manifest |= self._write_lists(out, duplicates.to_pylist()) | {
            "rows": len(labels),
            "with_structure": manifest["with_structure"] + gained,
            "with_mofid": pc.count(index["mofid"]).as_py(),
            "columns": self.columns[1:],
            "views": views_of(corpus.manifest),
        }
        if changed or not labels.equals(corpus.labels):
            shape = json.dumps([manifest["views"], manifest["revisions"]]).encode()
            manifest["hash"] = hashlib.sha256(shape + csv_bytes(labels)).hexdigest()
        return manifest

    def _parts(self, numbers: Iterable[int]) -> list[Part]:
        """Those arrivals, in the order in which they came."""
        chosen = np.isin(np.arange(len(self.arrivals)), list(numbers))
        masks = np.split(chosen, np.cumsum([*map(len, self.parts)]))
        return [part[mask] for part, mask in zip(self.parts, masks, strict=False) if mask.any()]

    def _numbered(self, part: Part, before: int) -> Part:
        """A table without ids numbers its rows, and here the count goes on from the corpus's last."""
        if self.have_ids:
            return part
        numbers = self.index["id"].filter(pc.match_substring_regex(self.index["id"], r"^[0-9]{1,18}$"))
        first = (pc.max(numbers.cast(pa.int64())).as_py() or 0) + 1 + before
        ids = pa.array(np.arange(first, first + len(part))).cast(pa.string())
        return self.writers.scratch.save(part.read().set_column(0, "id", ids), ())[0]

    def _changed_records(self) -> dict[int, Record]:
        numbers = sorted(change.arrival for change in self.changes)
        parsed = dict(zip(numbers, joined(self._parts(numbers), STORED).to_pylist(), strict=True))
        stored = shards.stored_records(self.corpus, {row for change in self.changes for row in change.rows})
        return {
            row: (parsed[change.arrival] if change.has_new_structure else stored[row])
            | {"id": stored[row]["id"], "mofid": change.mofid}
            for change in self.changes
            for row in change.rows
        }

    def _summary(self, new: list[Part]) -> pa.Table:
        """What tells copies, for every row. Only the rows that may be a new one's copy have a signature."""
        rows = self.index.to_pylist()
        moved = {one.arrival: one.rows for one in self.changes if one.has_new_structure}
        parts = self._parts(moved)
        wanted = {own for part in [*new, *parts] for own in shards.compositions(part.read(["numbers"])[0])}
        for row, signature in shards.signatures(self.corpus, {*filter(None, wanted)}, self.writers).items():
            rows[row] |= signature
        for number, signature in zip(sorted(moved), joined(parts, SIGNATURE).to_pylist(), strict=True):
            for row in moved[number]:
                rows[row] |= signature
        for change in self.changes:
            for row in change.rows:
                rows[row]["mofid"] = change.mofid
        for own, numbers in self.matches.known.items():
            files = [self.arrivals[one].checksum for one in numbers if self.arrivals[one].atoms]
            for row in own if len({*files}) == 1 else ():
                rows[row]["checksum"] = files[0]
        rows += [rows[row] | {"id": cells["id"]} for row, cells in self.copies]
        arrived = joined(new, _SUMMARY.remove(2))
        arrived = arrived.add_column(2, "group", pa.nulls(len(arrived), pa.int32()))
        return pa.concat_tables([pa.Table.from_pylist(rows, _SUMMARY), arrived])

    def _labels(self, new: list[Part]) -> pa.Table:
        old, ids = self.corpus.labels, [id for part in new for id in part.read(["id"])[0].to_pylist()]
        rows = [*self.merge.rows.values(), *(cells for _, cells in self.copies)]
        rows += [{"id": id} | self.cells[one] for id, one in zip(ids, self.matches.new, strict=True)]
        order = np.arange(len(old) + len(self.merge.rows), len(old) + len(rows))
        order = np.concatenate([np.arange(len(old)), order])
        order[list(self.merge.rows)] = len(old) + np.arange(len(self.merge.rows))
        return pa.concat_tables([old, _texts(rows, self.columns)], promote_options="default").take(order)

    def _write_lists(self, out: Location, duplicates: list[Record]) -> Manifest:
        """What was said before of an id that has come again no longer holds."""
        came = {one.id for one in self.arrivals} if self.have_ids else set()
        unlabelled = {self.arrivals[one].id for one in self.matches.duplicates if not self.cells[one]}
        rejected = [row for row in self.corpus.listed(REJECTED) if row["id"] not in came]
        earlier = [
            row for row in self.corpus.listed(DUPLICATES) if row["id"] not in came or row["id"] in unlabelled
        ]
        (out / REJECTED).write(
            csv_bytes(_texts(rejected := rejected + self.matches.rejected, ["id", "error"]))
        )
        (out / DUPLICATES).write(csv_bytes(_texts(duplicates := earlier + duplicates, ["id", "same_as"])))
        replaced = [*self.corpus.listed(REPLACED), *self.merge.replaced, *self._replaced_mofs()]
        (out / REPLACED).write(csv_bytes(_texts(replaced, ["id", "column", "old", "new"])))
        return {"rejected": len(rejected), "duplicates": len(duplicates)}

    def _replaced_mofs(self) -> list[Record]:
        return [
            {"id": old["id"], "column": change.replaces, "old": old["mofid"], "new": change.mofid}
            for change in self.changes
            if change.replaces
            for old in self.index.slice(change.rows[0], 1).to_pylist()
        ]

    def messages(self, manifest: Manifest) -> Iterable[str]:
        merge, rejected = self.merge, self.matches.rejected
        labels = merge.added + sum(
            len(self.cells[one]) for one in (*self.matches.new, *self.matches.duplicates)
        )
        mofs = manifest["rows"] - len(self.corpus) - len(merge.replicates)
        yield (
            f"Added {counted(labels, 'label')} and {counted(mofs, 'MOF')} to {self.options.out}, "
            f"which now has {counted(manifest['rows'], 'row')}."
        )
        if columns := self.columns[self.corpus.labels.num_columns :]:
            yield f"New columns: {', '.join(columns)}."
        if merge.replicates:
            yield (
                f"Added {counted(len(merge.replicates), 'row')} to ids that have other labels, such as "
                f"{merge.replicates[0][1]['id']}. If those are wrong, run this again with --overwrite."
            )
        if merge.replaced:
            first = "{column} of {id}, which was {old}".format(**merge.replaced[0])
            yield f"Replaced {counted(len(merge.replaced), 'label')} ({REPLACED}), such as {first}."
        if replaced := self._replaced_mofs():
            yield f"Replaced {counted(len(replaced), 'MOF')} ({REPLACED}), such as {replaced[0]['id']}."
        if self.duplicates:
            yield f"Left out {counted(self.duplicates, 'duplicate')} ({DUPLICATES})."
        if rejected:
            first = "{id}: {error}".format(**rejected[0])
            yield f"Rejected {counted(len(rejected), 'row')} ({REJECTED}), such as {first}"


def _texts(rows: list[Record], names: Sequence[str]) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(names, pa.string())))
