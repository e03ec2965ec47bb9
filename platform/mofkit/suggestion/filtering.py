"""`--where`, on the predictions, the corpus's columns and those of `describe`."""

import numpy as np
import pyarrow as pa

from mofkit.data.conditions import Condition
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit.data.input_columns import type_of, typed
from mofkit.runtime.console import counted, say
from mofkit.suggestion.descriptors import has_structures
from mofkit_data.errors import InputError
from mofkit_data.view_spec import ViewSpec
from mofkit_data.views.description import FIELDS


class Filter:
    def __init__(self, text: str, corpus: Corpus, results: pa.Schema) -> None:
        known = [*results.names, "mofid", *corpus.labels.column_names, *FIELDS]
        self.corpus, self.condition = corpus, Condition(text, dict.fromkeys(known))
        self.predicted = [name for name in self.condition.columns if name in results.names]
        own = {name: self._own(name) for name in self.condition.columns if name not in self.predicted}
        self.described = [name for name, cells in own.items() if cells is None]
        self.own = {name: cells for name, cells in own.items() if cells is not None}
        if self.described and not corpus.manifest["with_structure"]:
            raise InputError(
                f"--where names {self.described[0]}, and the corpus has no structures to measure"
            )
        kinds = FIELDS | {name: cells.type for name, cells in self.own.items()}
        self.condition(pa.schema(kinds | {one.name: one.type for one in results}).empty_table())

    def _own(self, name: str) -> pa.ChunkedArray | None:
        """The corpus's column stands for `describe`'s, if it has no blank."""
        table = self.corpus.index if name == "mofid" else self.corpus.labels
        if name not in table.column_names:
            return None
        if name in FIELDS and has_structures(self.corpus) and table[name].null_count:
            return None
        return typed(table[name], type_of([table[name]]))

    def __call__(self, rows: np.ndarray, results: pa.Table | None) -> np.ndarray:
        """A mask of the corpus's `rows`. Their `results` are needed only if some columns are `predicted`."""
        columns = dict(self.own)
        if self.described:
            shards = cached_view(self.corpus, ViewSpec("description")).shards(*self.described)
            columns |= zip(
                self.described, pa.concat_tables(shards).select(self.described).columns, strict=True
            )
        columns = {name: cells.take(rows) for name, cells in columns.items()}
        if results is not None:
            columns |= {name: results[name] for name in self.predicted}
        meets = np.asarray(self.condition(pa.table(columns)).fill_null(False))
        if not meets.any():
            raise InputError(f"--where holds for none of the {counted(len(rows), 'row')} without a label")
        say(f"--where holds for {meets.sum():,} of {counted(len(rows), 'row')} without a label.")
        return meets
