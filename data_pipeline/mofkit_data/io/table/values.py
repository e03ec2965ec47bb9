"""Labels as numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError

BLANKS = frozenset(
    {
        "n/a",
        "n.a.",
        "na",
        "nan",
        "<na>",
        "#n/a",
        "n.d.",
        "nd",
        "null",
        "none",
        "missing",
        "-",
        "--",
        "–",
        "—",
        "?",
    }
)

_SIGN, _EXPONENT = r"[+\-−]?", r"(?:[eE][+\-−]?[0-9]+)?"
_SPACE = "[ '’\u00a0\u202f]"
_POINT = (
    rf"{_SIGN}(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:,|{_SPACE})[0-9]{{3}})+)(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}"
)
_COMMA = (
    rf"{_SIGN}(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:\.|{_SPACE})[0-9]{{3}})+)(?:,[0-9]*)?|,[0-9]+){_EXPONENT}"
)
PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
NUMBER = f"{_POINT}|{_COMMA}"
"""A number in either convention. `1,234` and `1.234` fit both."""


def numbers(column: pa.ChunkedArray, name: str, ids: Sequence[str] | pa.ChunkedArray) -> np.ndarray:
    """float64, NaN where the label is blank. `ids` name the row of a value that is no number."""
    text = without_blanks(pc.utf8_trim_whitespace(column.cast(pa.string())))

    def refuse(wrong: pa.ChunkedArray, why: str) -> None:
        if (row := pc.index(wrong, True).as_py()) >= 0:
            raise InputError(f"column {name!r}, row {str(ids[row])!r}: {text[row].as_py()[:60]!r} {why}")

    if not _all(text, PLAIN_NUMBER):
        refuse(pc.invert(_matches(text, NUMBER)), "is not a number; give the number alone, or leave it blank")
        text = _plain(text, comma_is_decimal=False)
        refuse(
            pc.invert(_matches(text, PLAIN_NUMBER)),
            "is ambiguous here; write it as 1234 or 1.234, with no comma",
        )
    values = text.cast(pa.float64())
    refuse(pc.is_inf(values), "is too large")
    return np.array(values.to_numpy(zero_copy_only=False))


def means_blank(cell: str) -> bool:
    """`Na` and `Nd` are elements."""
    return cell.lower() in BLANKS and cell not in ("Na", "Nd")


def with_decimal_points(table: pa.Table) -> pa.Table:
    """Numeric columns without their commas, wherever the table shows what a comma means."""
    labels = [name for name in table.column_names if name not in ("id", "mofid", "cif")]
    with_commas = (name for name in labels if pc.any(pc.match_substring(table[name], ",")).as_py())
    texts = {name: without_blanks(table[name]) for name in with_commas}
    comma_is_decimal = any(_all(text, _COMMA) and not _all(text, _POINT) for text in texts.values())
    if comma_is_decimal:
        for name in labels:
            if name not in texts:
                _refuse_doubtful_points(without_blanks(table[name]), name)
    for name, text in texts.items():
        if _all(text, NUMBER):
            column = pc.coalesce(_plain(text, comma_is_decimal), table[name])
            table = table.set_column(table.column_names.index(name), name, column)
    return table


def _refuse_doubtful_points(text: pa.ChunkedArray, name: str) -> None:
    pointed = text.filter(pc.match_substring(text, "."))
    if len(pointed) and _all(text, _COMMA):
        raise InputError(
            f"column {name!r}: {pointed[0].as_py()!r} is ambiguous beside other columns' decimal commas; "
            "write numbers without thousands separators"
        )


def _plain(text: pa.ChunkedArray, comma_is_decimal: bool) -> pa.ChunkedArray:
    """Numbers as Python writes them. A column that can be read in two ways keeps its commas."""
    point, comma = _all(text, _POINT), _all(text, _COMMA)
    text = pc.replace_substring(pc.replace_substring_regex(text, _SPACE, ""), "−", "-")
    if comma and (comma_is_decimal or not point):
        return pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    if point and not comma:
        # Beside `0.5`, a lone `1,234` may still be a slip; `1,234.5` shows that commas group thousands.
        grouped = pc.any(pc.match_substring_regex(text, r",.*[.,]")).as_py()
        return pc.replace_substring(text, ",", "") if grouped else text
    if not point and not pc.any(pc.and_(_matches(text, _POINT), _matches(text, r".*[.,][0-9]{3}"))).as_py():
        return pc.if_else(_matches(text, r"[^.,]*,[^.,]*"), pc.replace_substring(text, ",", "."), text)
    return text


def without_blanks(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array([*BLANKS, ""])), None, text)


def _matches(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(_matches(text, pattern), min_count=0).as_py()
