"""Lists of nodes or linkers, as typed or in a file, where names or other columns may stand beside them."""

import os
import re
from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.block_names import is_misspelt_name, named_block
from mofkit_data.chem.mofid import looks_like_mofid, parse_mofid
from mofkit_data.errors import InputError
from mofkit_data.io.table import Hints, is_table, read_grid
from mofkit_data.limits import MAX_BLOCK_LIST_BYTES

COLUMN_NAMES = ("node", "nodes", "linker", "linkers", "ligand", "ligands", "block")
SAMPLE_ROWS = 100
# One word with a bracket, a digit, a bond or a hyphen: a faulty block rather than a title or header.
MEANT_AS_BLOCK = re.compile(r"(?=.*[(\[\d=#-])[A-Za-z(\[][^\s,;|]*")
_NAME_HEADER = re.compile(r"name|label|abbr|^id$", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")


class Block(NamedTuple):
    text: str
    """SMILES or one of mofkit's names. It may be faulty, and then makes error rows."""
    name: str
    """What the user's list calls it, or else the text."""


def named_blocks(given: Sequence[str], sheet: str | None = None) -> list[Block]:
    """A block that is given again counts once, under its first name."""
    # Unlike pathlib, os.path takes a SMILES that is too long for a file name.
    found = (
        _listed(Path(item), sheet) if is_table(Path(item)) or os.path.isfile(item) else [(item, "")]  # noqa: PTH113
        for item in given
    )
    names: dict[str, str] = {}
    for text, name in chain.from_iterable(found):
        names.setdefault(text.strip(), name.strip())
    return [Block(text, name or text) for text, name in names.items() if text]


def _listed(path: Path, sheet: str | None) -> list[tuple[str, str]]:
    """Each block with its name, which may be blank. A faulty block keeps its place."""
    if not path.is_file():
        raise InputError(f"there is no list of blocks at {path}")
    grid = read_grid(path, Hints(COLUMN_NAMES, sheet, _is_entry), MAX_BLOCK_LIST_BYTES)
    samples = [column.drop_null()[:SAMPLE_ROWS].to_pylist() for column in grid.columns]
    own = _block_column(samples, path)
    named = _name_column(samples, grid.names, own)
    names = repeat(None) if named is None else grid.columns[named].to_pylist()
    cells = zip(grid.columns[own].to_pylist(), names, strict=False)
    return [(block, name or after) for cell, name in cells if cell for block, after in [_with_name(cell)]]


def _block_column(samples: list[list[str]], path: Path) -> int:
    """That with the most blocks. Names such as BDC are blocks too, but give way to their own SMILES."""
    blocks = [[block for cell in cells if _is_smiles(block := _with_name(cell)[0])] for cells in samples]
    if not (most := max(map(len, blocks))):
        raise InputError(f"{path} lists no SMILES and no named block")
    rivals = [column for column, own in enumerate(blocks) if 2 * len(own) > most]
    if len({_has_metal(blocks[column][0]) for column in rivals}) == 1:
        rivals = [column for column in rivals if not all(map(named_block, blocks[column]))] or rivals[:1]
    if len(rivals) > 1:
        raise InputError(
            f"{path} has blocks in more than one column; keep the nodes and linkers in two files"
        )
    return rivals[0]


def _name_column(samples: list[list[str]], header: Sequence[str] | None, blocks: int) -> int | None:
    """One that is headed so, or else the first in which every entry is a different word."""
    others = [column for column, cells in enumerate(samples) if column != blocks and cells]
    headed = [column for column in others if header and _NAME_HEADER.search(header[column])]
    wordy = [
        column
        for column in others
        if len(set(cells := samples[column])) == len(cells) and all(map(_LETTER.search, cells))
    ]
    return next(iter(headed + wordy), None)


def _with_name(cell: str) -> tuple[str, str]:
    """A name may follow a space, as in a SMILES file. More SMILES there is a slip, and must show as one."""
    block, _, rest = cell.strip().partition(" ")
    return (block, rest) if rest and not looks_like_mofid(rest) and _is_meant_as_block(block) else (cell, "")


def _is_meant_as_block(text: str) -> bool:
    return bool(MEANT_AS_BLOCK.fullmatch(text)) or _is_smiles(text)


def _is_entry(cell: str) -> bool:
    cell = cell.strip()
    is_slip = cell.isupper() and is_misspelt_name(cell)
    return is_slip or bool(MEANT_AS_BLOCK.fullmatch(cell)) or _is_smiles(_with_name(cell)[0])


def _has_metal(block: str) -> bool:
    return any(map(metals_of, parse_mofid(block).fragments))


def _is_smiles(text: str) -> bool:
    try:
        return ";" not in text and bool(parse_mofid(text))
    except InputError:
        return False
