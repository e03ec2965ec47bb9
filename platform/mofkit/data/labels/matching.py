"""A corpus's labels for the targets of a model that is trained already."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.scaling import Target
from mofkit.data.labels.targets import NET
from mofkit.runtime.console import counted, say
from mofkit_data.errors import InputError
from mofkit_data.io.table import categories, find_column, numbers


def matched_labels(
    corpus: Corpus, targets: Sequence[Target], wanted: Sequence[str]
) -> tuple[list[Target], np.ndarray]:
    """The `wanted` targets, or those that the corpus has, and (rows, targets) labels. NaN is blank."""
    columns = _columns([target.name for target in targets], corpus.labels.column_names[1:], wanted)
    chosen = [target for target in targets if target.name in columns]
    return chosen, np.column_stack([_labels(corpus, target, columns[target.name]) for target in chosen])


def _columns(targets: list[str], columns: list[str], wanted: Sequence[str]) -> dict[str, str]:
    available, found = columns if NET in map(str.lower, columns) else [*columns, NET], {}
    for text in wanted:
        target, renamed, column = (text, "", "") if text in (*targets, *columns) else text.partition("=")
        name = targets[0] if len(targets) == 1 and not renamed else find_column(targets, target)
        found[name] = find_column(available, column or target)
    for name in () if wanted else targets:
        with suppress(InputError):
            found[name] = find_column(available, name)
    if not found:
        raise InputError(
            f"the corpus has no column {' or '.join(targets)}; name it as --target {targets[0]}=COLUMN, "
            f"from: {', '.join(columns) or 'none'}"
        )
    return found


def _labels(corpus: Corpus, target: Target, column: str) -> np.ndarray:
    table = corpus.labels
    if not target.classes:
        return numbers(table[column], column, table["id"])
    cells = categories(table[column]) if column in table.column_names else None
    if target.name.lower() == NET:
        from mofkit.data.labels.nets import net_labels

        cells = net_labels(corpus, cells, np.zeros((len(corpus), 0)), range(len(corpus))).nets
    # Among the model's own classes, so that `Yes` is its `yes`.
    spelt = categories(pa.chunked_array([target.classes, cells], pa.string()))
    number = {name: place for place, name in enumerate(spelt[: len(target.classes)])}
    if unknown := [name for name in spelt if name is not None and name not in number]:
        say(
            f"Leaving out {counted(len(unknown), 'row')} whose {column} is none of the model's classes, "
            f"such as {unknown[0]}."
        )
    return np.array([number.get(name, np.nan) for name in spelt[len(target.classes) :]], float)
