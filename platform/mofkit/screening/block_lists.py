"""Lists of nodes or linkers, as typed or in a file, where names or other columns may stand beside them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mofkit_data.chem.mofid import looks_like_mofid, parse_mofid
from mofkit_data.errors import InputError
from mofkit_data.io.table import Hints, is_table, read_grid
from mofkit_data.limits import MAX_BLOCK_LIST_BYTES

COLUMN_NAMES = ("node", "nodes", "linker", "linkers", "ligand", "ligands", "block")
SAMPLE_ROWS = 100
# One word with a bracket, a digit, a bond or a hyphen: a faulty block rather than a title or header.
MEANT_AS_BLOCK = re.compile(r"(?=.*[(\[\d=#-])[A-Za-z(\[][^\s,;|]*")


def read_blocks(given: Sequence[str], sheet: str | None = None) -> list[str]:
    # Unlike pathlib, os.path takes a SMILES that is too long for a file name.
    found = (
        _listed(Path(item), sheet) if is_table(Path(item)) or os.path.isfile(item) else [item]  # noqa: PTH113
        for item in given
    )
    return list(dict.fromkeys(filter(None, (block.strip() for blocks in found for block in blocks))))


def _listed(path: Path, sheet: str | None) -> list[str]:
    """The column with the most blocks. A faulty block keeps its place."""
    if not path.is_file():
        raise InputError(f"there is no list of blocks at {path}")
    grid = read_grid(path, Hints(COLUMN_NAMES, sheet, _is_entry), MAX_BLOCK_LIST_BYTES)
    columns = [column.drop_null() for column in grid.columns]
    counts = [sum(map(_is_block, column[:SAMPLE_ROWS].to_pylist())) for column in columns]
    if not (most := max(counts)):
        raise InputError(f"{path} lists no SMILES and no named node")
    if counts.count(most) > 1:
        raise InputError(
            f"{path} has blocks in more than one column; keep the nodes and linkers in two files"
        )
    return [_without_name(cell) for cell in columns[counts.index(most)].to_pylist()]


def _without_name(cell: str) -> str:
    """A name may follow a space, as in a SMILES file. More SMILES there is a slip, and must show as one."""
    block, _, rest = cell.strip().partition(" ")
    return block if rest and not looks_like_mofid(rest) and _is_smiles(block) else cell


def _is_entry(cell: str) -> bool:
    return bool(MEANT_AS_BLOCK.fullmatch(cell.strip())) or _is_block(cell)


def _is_block(cell: str) -> bool:
    return _is_smiles(_without_name(cell))


def _is_smiles(text: str) -> bool:
    try:
        return ";" not in text and bool(parse_mofid(text))
    except InputError:
        return False
