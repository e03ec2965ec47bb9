"""A table of mofkit's own results, into which the user has written labels."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.runtime.console import counted, say
from mofkit_data.io.table import numbers
from mofkit_data.io.table.values import PLAIN_NUMBER, without_blanks

_SUFFIXES = ("_std", "_lo", "_hi")
_RESULT_COLUMNS = ("in_domain", "score", "note", "error")


def without_predictions(table: pa.Table) -> pa.Table:
    """A prediction has its target's name, and one that was not written over must not pass for a label."""
    names = table.column_names
    targets = [name[:-3] for name in names if name.endswith("_lo") and f"{name[:-3]}_hi" in names]
    if not targets or not {"in_domain", "score"} & set(names):
        return table
    for target in (target for target in targets if target in names):
        if (predicted := _is_predicted(table, target)).any():
            say(
                f"Left out {counted(predicted.sum(), 'prediction')} of {target}, such as that for "
                f"{table['id'].filter(predicted)[0]}. Write each label over its prediction."
            )
            table = table.set_column(names.index(target), target, pc.if_else(predicted, None, table[target]))
    results = [*_RESULT_COLUMNS, *(target + suffix for target in targets for suffix in _SUFFIXES)]
    return table.drop_columns([name for name in results if name in names])


def _is_predicted(table: pa.Table, target: str) -> np.ndarray:
    """A prediction lies amid its interval, and the score of `suggest` is one standard deviation beyond it."""
    value, std, low, high, score = (
        numbers(table[name], name, table["id"]) if name in table.column_names else np.full(len(table), np.nan)
        for name in (target, *(target + suffix for suffix in _SUFFIXES), "score")
    )
    predictions = [score - std, std - score, (low + high) / 2, np.sqrt(np.abs(low * high))]
    # No looser than the file's rounding, or now and then a true label would pass for a prediction.
    cells = [table[name].to_pylist() for name in (f"{target}_hi", "score") if name in table.column_names]
    rounding = [*map(_last_place, *cells)] if cells else 0
    return np.logical_or.reduce(np.isclose(value, predictions, rtol=1e-9, atol=1.5 * np.array(rounding)))


def _last_place(*cells: str | None) -> float:
    plain = (cell for cell in cells if cell and re.fullmatch(PLAIN_NUMBER, cell))
    return min((10.0 ** int(Decimal(cell).as_tuple().exponent) for cell in plain), default=0.0)


def written_labels(table: pa.Table, target: str) -> list[str]:
    """The ids that have a label, and no mere prediction, in that column."""
    if target not in table.column_names:
        return []
    written = np.asarray(without_blanks(table[target]).is_valid()) & ~_is_predicted(table, target)
    return table["id"].filter(written).drop_null().to_pylist()
