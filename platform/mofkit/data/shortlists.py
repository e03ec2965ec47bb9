"""`--where`, `--best` and `--keep`: the few rows of a command's results that the user wants to see."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.config.options.base import EVERY, Shortlisted
from mofkit.data.conditions import Condition
from mofkit.data.input_columns import KEPT, type_of, typed
from mofkit.data.outputs import INPUT_ROW, checked
from mofkit.runtime.console import counted, say
from mofkit.runtime.distributed.rows import RowFunction
from mofkit_data.errors import InputError
from mofkit_data.io.table import find_column
from mofkit_data.records import each_mof
from mofkit_data.views.description import FIELDS, describe


class Shortlist:
    """The workers add columns to the results (`widened`), and the driver picks the rows (`chosen`)."""

    def __init__(self, options: Shortlisted, results: pa.Schema, tables: Iterable[pa.Table] = ()) -> None:
        """`tables` are those among the command's inputs. Faults in the options show here."""
        inputs = list(tables) if options.keep or options.where else []
        self.best, self.lowest, self.results = options.best, options.lowest, results
        own = {name: None for table in inputs for name in table.column_names if name not in ("id", "cif")}
        renamed = {_unused(name, results.names, own): name for name in own}
        kept = _kept(options.keep, list(own))
        known = dict.fromkeys([*results.names, *renamed, *FIELDS])
        self.where = Condition(options.where, known) if options.where is not None else None
        named = [name for name in (self.where.columns if self.where else []) if name not in results.names]
        self.kept = {shown: name for shown, name in renamed.items() if name in kept or shown in named}
        """The input's columns, by the names that they have in the results."""
        self.described = [name for name in named if name not in renamed]
        self.added = pa.schema(
            {name: FIELDS[name] for name in self.described}
            | {
                shown: type_of([table[name] for table in inputs if name in table.column_names])
                for shown, name in self.kept.items()
            }
        )
        if self.where:
            self.where(self.schema(results).empty_table())

    @property
    def carried(self) -> list[str]:
        """The columns to ask of `Inputs.chunks`."""
        return [KEPT + name for name in self.kept.values()]

    def schema(self, results: pa.Schema) -> pa.Schema:
        """Of what a `widened` function gives."""
        return _with_columns(results.empty_table(), self.added.empty_table()).schema

    def widened(self, function: RowFunction) -> RowFunction:
        """`function` gives a row for each record, ending in `note` and `error`."""
        return partial(self._widened, function) if self.added else function

    def _widened(self, function: RowFunction, records: pa.Table) -> pa.Table:
        columns = {field.name: pa.nulls(len(records), field.type) for field in self.added}
        for shown, name in self.kept.items():
            if KEPT + name in records.column_names:
                columns[shown] = typed(records[KEPT + name], self.added.field(shown).type)
        results = _with_columns(function(records), pa.table(columns))
        return self._with_description(results, records) if self.described else results

    def _with_description(self, results: pa.Table, records: pa.Table) -> pa.Table:
        """Only the rows that the rest of the condition leaves in the running are measured."""
        assert self.where
        later = {field.name: pa.nulls(len(results), field.type) for field in self.results}
        possible = self.where(pa.table(later | dict(zip(results.column_names, results.columns, strict=True))))
        wanted = np.asarray(pc.and_(possible.fill_null(True), results["error"].is_null()))
        rows = each_mof(partial(describe, columns=self.described), records.filter(wanted))
        places = pa.array(wanted.cumsum() - 1, mask=~wanted)
        for field in map(results.schema.field, [*self.described, "error"]):
            cells = pa.array([row.get(field.name) for row in rows], field.type).take(places)
            column = pc.coalesce(results[field.name], cells)
            results = results.set_column(results.column_names.index(field.name), field, column)
        return results

    def chosen(
        self, results: Iterable[pa.Table], by: str | None, flag: str = "in_domain"
    ) -> Iterable[pa.Table]:
        """The rows that meet the condition, or the best of them `by` a column. None is one that failed."""
        return self._chosen(results, by, flag) if self.where or self.best else results

    def _chosen(self, results: Iterable[pa.Table], by: str | None, flag: str) -> Iterator[pa.Table]:
        tables = self._meeting(results, by)
        count, outside, first = 0, 0, 0
        for table in [self._best(tables, by)] if self.best else tables:
            places = np.flatnonzero(pc.invert(table[flag].fill_null(False)))
            first = first or (count + 1 + int(places[0]) if len(places) else 0)
            count, outside = count + len(table), outside + len(places)
            yield table
        if outside:
            say(
                f"Out of domain, so not to be trusted: {outside:,} of the shortlist's "
                f"{counted(count, 'row')}, first in row {first:,}. "
                f"The note says why, and --where {flag} leaves such rows out."
            )

    def _meeting(self, results: Iterable[pa.Table], by: str | None) -> Iterator[pa.Table]:
        rows = usable = met = 0
        for table in checked(results, shortlisted=True):
            table = table.append_column(INPUT_ROW, pa.array(np.arange(rows, rows + len(table))))
            rows += len(table)
            usable += len(table := table.filter(table["error"].is_null()))
            met += len(table := table.filter(self.where(table)) if self.where else table)
            yield table.filter(table[by].is_valid()) if self.best else table
        if self.where:
            say(f"--where holds for {met:,} of {counted(usable, 'row')}.")

    def _best(self, tables: Iterable[pa.Table], by: str | None) -> pa.Table:
        """Equal values keep their input order. About twice the wanted rows are in memory at most."""

        def top(held: list[pa.Table]) -> pa.Table:
            table = pa.concat_tables(held)
            order = pc.sort_indices(table, [(by, "ascending" if self.lowest else "descending")])
            return table.take(order[: self.best])

        held, rows = [], 0
        for table in tables:
            held.append(table)
            if (rows := rows + len(table) + 1) > (self.best or 0):
                held, rows = [top(held)], 0
        return top(held)


def _kept(wanted: Sequence[str], own: list[str]) -> list[str]:
    if wanted and not own:
        raise InputError("--keep carries the columns of a table or a corpus, and the input has none")
    return own if EVERY in wanted else [find_column([*own, "id"], name) for name in wanted]


def _unused(name: str, results: Sequence[str], own: Iterable[str]) -> str:
    """The input's `band_gap` is `input_band_gap` beside the predicted one."""
    shown = name
    while shown in (*results, INPUT_ROW) or (shown != name and shown in own):
        shown = f"input_{shown}"
    return shown


def _with_columns(results: pa.Table, added: pa.Table) -> pa.Table:
    for field, column in zip(added.schema, added.columns, strict=True):
        results = results.add_column(results.column_names.index("note"), field, column)
    return results
