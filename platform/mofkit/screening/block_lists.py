"""Lists of nodes or linkers, as typed or in a file, where names or other columns may stand beside them."""

import csv
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_BLOCK_LIST_BYTES
from mofkit_data.mofid import parse_mofid
from mofkit_data.table import is_table, read_table

TYPED_SUFFIXES = (".txt", ".smi", ".csv", ".tsv")
SAMPLE_ROWS = 100
# A bracket, or one word with a digit, a bond or a hyphen: a faulty block rather than a title or header.
MEANT_AS_BLOCK = re.compile(r"[(\[]|^\S*[\d=#-]\S*$")


def read_blocks(given: Sequence[str]) -> list[str]:
    # Unlike pathlib, os.path takes a SMILES that is too long for a file name.
    found = (
        _listed(Path(item)) if is_table(Path(item)) or os.path.isfile(item) else [item]  # noqa: PTH113
        for item in given
    )
    return list(dict.fromkeys(filter(None, (block.strip() for blocks in found for block in blocks))))


def _listed(path: Path) -> list[str]:
    """The column with the most blocks, below any title and header. A faulty block keeps its place."""
    if not path.is_file():
        raise InputError(f"there is no list of blocks at {path}")
    if (size := path.stat().st_size) > MAX_BLOCK_LIST_BYTES:
        raise InputError(f"{path} has {size:,} bytes; the limit is {MAX_BLOCK_LIST_BYTES / 2**20:g} MiB")
    rows = _rows(path)
    counts = Counter(place for row in rows[:SAMPLE_ROWS] for place, cell in enumerate(row) if _is_block(cell))
    if not counts:
        raise InputError(f"{path} lists no SMILES and no named node, or is not saved as UTF-8")
    (column, most), *others = counts.most_common()
    if others and others[0][1] == most:
        raise InputError(
            f"{path} has blocks in more than one column; keep the nodes and linkers in two files"
        )
    cells = (row[column] for row in rows if len(row) > column)
    return list(dropwhile(lambda cell: not (_is_block(cell) or MEANT_AS_BLOCK.search(cell)), cells))


def _rows(path: Path) -> list[list[str]]:
    if is_table(path) and path.suffix.lower() not in TYPED_SUFFIXES:
        return [[cell or "" for cell in row.values()] for row in read_table(path).to_pylist()]
    lines = [line for line in path.read_text("utf-8-sig", "replace").splitlines() if not line.startswith("#")]

    def cut(separator: str, lines: list[str]) -> list[list[str]]:
        if separator == " ":  # A SMILES file, in which a name may follow.
            return [line.split()[:1] for line in lines]
        return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]

    def blocks(separator: str) -> int:
        return sum(_is_block(cell) for row in cut(separator, lines[:SAMPLE_ROWS]) for cell in row)

    return cut(max("\t;, ", key=blocks), lines)


def _is_block(cell: str) -> bool:
    try:
        return ";" not in cell and bool(parse_mofid(cell))
    except InputError:
        return False
