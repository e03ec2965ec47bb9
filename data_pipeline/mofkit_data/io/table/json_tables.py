"""JSON and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mofkit_data.chem.mofid import looks_like_mofid
from mofkit_data.errors import InputError
from mofkit_data.io.table.columns import ROLES, label_name
from mofkit_data.io.table.grid import Grid, Hints, check_cells
from mofkit_data.io.table.header import HEAD_ROWS, find_header, names_a_column
from mofkit_data.io.table.text import decoded, filled_lines

Record = dict[str, Any]


def read_json_lines(content: bytes, hints: Hints) -> Grid:
    text = decoded(content)
    return read_json(content, hints) if text.lstrip().startswith("[") else _of_lines(text)


def _of_lines(text: str) -> Grid:
    return _of_records(_line_record(number, line) for number, line in filled_lines(text))


def _line_record(number: int, line: str) -> Record:
    try:
        record = _parsed(line)
    except json.JSONDecodeError:
        record = None
    if not isinstance(record, dict):
        raise InputError(f'line {number} is not one JSON object, such as {{"id": "a"}}')
    return record


def read_json(content: bytes, hints: Hints) -> Grid:
    """Records, a map from ids to labels or records, or any layout that pandas writes."""
    try:
        value = _parsed(text := decoded(content))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not text.strip():
            return _of_lines(text)
        raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
    if isinstance(value, list):
        return _of_list(value, hints)
    if not isinstance(value, dict):
        raise InputError("JSON must hold a list of records, or a map from ids to labels")
    if _all(list, [value.get("columns"), value.get("data")]) and _all(list, value["data"]):
        return Grid.of_rows(_texts(value["columns"]), [_texts(row) for row in value["data"]])
    listed = [rows for rows in value.values() if isinstance(rows, list) and rows and _all(dict, rows)]
    if len(listed) == 1:  # Such as {"count": 2, "results": [...]}.
        return _of_records(listed[0])
    nested = _all(dict, value.values()) or _all(list, value.values())
    if nested and any(names_a_column(name, hints) for name in value):
        return _of_columns(value)
    if set(ROLES) & set(map(str.lower, value)):
        return _of_records([value])
    return _of_map(value)


def _of_list(items: Sequence[Any], hints: Hints) -> Grid:
    if _all(dict, items):
        return _of_records(items)
    rows = [row for row in map(_texts, items) if any(map(str.strip, row))]
    names, start = find_header(rows[:HEAD_ROWS], hints)
    return Grid.of_rows(names, rows[start:])


def _of_columns(columns: Record) -> Grid:
    if _all(dict, columns.values()):
        rows = dict.fromkeys(row for column in columns.values() for row in column)
        return _of_records({name: column.get(row) for name, column in columns.items()} for row in rows)
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("the lists are of different lengths, so their rows do not match")
    return _of_records(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _of_map(by_id: Record) -> Grid:
    if not any(isinstance(value, dict) for value in by_id.values()):
        rows = [[key, *_texts(value)] for key, value in by_id.items()]
        if not rows or any(map(looks_like_mofid, rows[0][1:])):
            return Grid.of_rows(None, rows)
        return Grid.of_rows(["id", *map(label_name, range(1, max(map(len, rows))))], rows)
    if not _all(dict | None, by_id.values()):
        raise InputError("some ids have a record and others a single value")
    return _of_records(_with_id(key, record or {}) for key, record in by_id.items())


def _with_id(key: str, record: Record) -> Record:
    """A record's own id counts, since pandas keys records by their row number."""
    return record if "id" in map(str.lower, record) else {"id": key} | record


def _of_records(records: Iterable[Record]) -> Grid:
    names: dict[str, str] = {}
    rows = []
    cells = 0
    for record in map(dict, map(_flat, records)):
        names |= record
        check_cells(cells := cells + len(names))
        rows.append([record.get(name, "") for name in names])
    return Grid.of_rows(list(names), rows)


def _flat(record: Record, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested objects give names such as `outputs.pbe.bandgap`, as in QMOF's own table."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, "" if value is None else str(value)


def _texts(value: Any) -> list[str]:
    return ["" if cell is None else str(cell) for cell in (value if isinstance(value, list) else [value])]


def _all(kind: Any, values: Iterable[Any]) -> bool:
    return all(isinstance(value, kind) for value in values)


def _object(pairs: list[tuple[str, Any]]) -> Record:
    if len(record := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key!r} appears twice in one object")
    return record


# Numbers stay as they were written: an id may be one.
_parsed = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_object
).decode
