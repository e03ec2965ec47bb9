"""A corpus's rows as one round sees them: those to learn from, and those to pick from."""

import difflib
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np

from mofkit.config.options import Suggest
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.columns import check_names
from mofkit.data.labels.targets import number_columns
from mofkit.runtime.console import say
from mofkit_data.errors import InputError
from mofkit_data.io.table import find_column, has_ids, read_table, same_id

# How like another column's name that of a new target may be, before it is taken for a slip.
_LIKENESS = 0.75


class Pool:
    def __init__(self, corpus: Corpus, options: Suggest) -> None:
        table, columns = corpus.labels, corpus.labels.column_names[1:]
        self.target = _target(columns, options.target)
        self.feature_names = list(dict.fromkeys(find_column(columns, name) for name in options.features))
        check_names([self.target], [], self.feature_names)
        if "score" in (self.target, *self.feature_names):
            raise InputError("suggest's results have a column named score; rename that column in the table")
        self.features = number_columns(table, self.feature_names)
        self.labels = np.full(len(table), np.nan)
        if self.target in columns:
            self.labels = number_columns(table, [self.target])[:, 0]

        self.ids = [id and same_id(id) for id in table["id"].to_pylist()]
        complete = ~np.isnan(self.features).any(1)
        self.labelled = ~np.isnan(self.labels) & complete
        # The rows of an id are one candidate, unless their features differ.
        keys = [
            (id or row, own.tobytes())
            for row, (id, own) in enumerate(zip(self.ids, self.features, strict=True))
        ]
        done = {keys[row] for row in np.flatnonzero(self.labelled)}
        skipped = {id for file in options.skip for id in _listed(file, {*self.ids})}
        self.repeated = int(self.labelled.sum()) - len(done)
        firsts = {
            key: row for row, key in reversed([*enumerate(keys)]) if key not in done and key[0] not in skipped
        }
        self.blank = np.isin(np.arange(len(keys)), [*firsts.values()]) & complete
        if not self.blank.any():
            raise InputError(
                f"no row of {options.corpus} is left to label with {self.target}; add candidates with "
                "`mofkit prepare --update --cifs FOLDER`"
            )


def _target(columns: Sequence[str], wanted: str) -> str:
    """A campaign may begin before the corpus has the column."""
    if not wanted.strip():
        raise InputError("--target is blank")
    folded = [name.casefold() for name in columns]
    if not difflib.get_close_matches(wanted.casefold(), folded, cutoff=_LIKENESS):
        return wanted.strip()
    try:
        return find_column(columns, wanted)
    except InputError as error:
        raise InputError(
            f"{error} To start on a new one, add it blank with `mofkit prepare --update`"
        ) from None


def _listed(file: str, known: Container[str | None]) -> set[str]:
    """The ids in a table, or in a plain list."""
    table = read_table(Path(file).expanduser(), is_id=lambda cell: same_id(cell) in known)
    if not has_ids(table):
        raise InputError(f"{file} has no id column; give it a header that calls the ids 'id'")
    ids = {same_id(id) for id in table["id"].drop_null().to_pylist()}
    if not any(id in known for id in ids):
        say(f"{file} names no MOF of the corpus, so it skips none.")
    return ids
