"""Labels as classes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.io.table.values import means_blank

# Without an exponent or leading zeros: `1e3` and `007` are codes.
_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]*)(?:\.[0-9]*)?")
_HEAVIEST_IN_A_FORMULA = 99  # `No` is the answer `NO`, and never nobelium.


def categories(column: pa.ChunkedArray) -> list[str | None]:
    """Classes or split names. Spellings of one class become the commonest of them."""
    column = column.cast(pa.string())
    counts = pc.value_counts(column.drop_null()).to_pylist()
    alike = defaultdict(list)
    for entry in sorted(counts, key=lambda entry: (-entry["counts"], entry["values"].swapcase())):
        if not _is_blank(text := _tidy(entry["values"])):
            alike[Decimal(text) if _NUMBER.fullmatch(text) else _compact(text).casefold()].append(
                entry["values"]
            )
    classes = {cell: name for spellings in alike.values() for cell, name in _merged(spellings).items()}
    return [classes.get(cell) for cell in column.to_pylist()]


def _merged(spellings: Sequence[str]) -> dict[str, str]:
    """Each spelling becomes the first, unless there are different formulas among them, as `Co` and `CO`."""
    formulas = {
        _compact(cell): cell for cell in reversed(spellings) if len(spellings) > 1 and _is_formula(cell)
    }
    if len(formulas) < 2:
        return dict.fromkeys(spellings, _tidy(spellings[0]))
    commonest = min(formulas.values(), key=spellings.index)
    return {cell: _tidy(formulas.get(_compact(cell), commonest)) for cell in spellings}


def _is_blank(text: str) -> bool:
    """`nan` is the name of a net, and `none` a likely class."""
    return text in ("", "NaN") or (means_blank(text) and text.lower() not in ("nan", "none"))


def _is_formula(text: str) -> bool:
    from mofkit_data.elements import ATOMIC_NUMBERS

    symbols = re.findall(r"[A-Z][a-z]*|[^\W\d_]+", _compact(text))
    return bool(symbols) and all(0 < ATOMIC_NUMBERS.get(one, 0) <= _HEAVIEST_IN_A_FORMULA for one in symbols)


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _compact(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())
