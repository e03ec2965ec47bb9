"""Which column holds the ids, and which the MOFids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.chem.mofid import TAIL_MARK, VERSION_2, looks_like_mofid
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.io.file_formats.recognition import file_format
from mofkit_data.io.table.grid import Grid
from mofkit_data.io.table.values import NUMBER, means_blank, without_blanks

ROLES = ("id", "mofid", "cif")
# The first group with a match decides. A file's name comes before a common name, as it finds the CIF.
_ID_NAMES = (
    {"id"},
    {"qmofid", "hmofid", "mofid", "cifid", "materialid", "structureid", "identifier"},
    {"filename", "file", "cif", "ciffile", "cifname", "ciffilename"},
    {"refcode", "csdrefcode"},
    {"name", "mof", "mofname", "structure", "structurename", "material", "sample", "sampleid"},
)
_BLOCK_NAMES = {"mofid", "mofidv1", "smiles", "blocks", "buildingblocks"}
KNOWN_NAMES = _BLOCK_NAMES.union(*_ID_NAMES)

_SAMPLE = 200
_COORDINATES = re.compile(r"\.\d\S{0,30}(?:[ \t]{1,30}[-+]?[\d.]\S{0,30}){2}")
_ID_SOURCE = b"mofkit.ids"

Columns = dict[str, pa.ChunkedArray]


def name_key(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name).casefold()


def label_name(number: int) -> str:
    return "label" if number == 1 else f"label_{number}"


def same_id(text: str) -> str:
    """The key by which an id matches a file, with or without `.cif`."""
    text = unicodedata.normalize("NFC", text.strip())  # macOS stores accents apart from their letters.
    return text[:-4] if text.lower().endswith(".cif") else text


def has_ids(table: pa.Table) -> bool:
    """False where `id` holds only row numbers, because the file had no ids."""
    return (table.schema.metadata or {}).get(_ID_SOURCE) != b"row numbers"


def find_column(names: Iterable[str], wanted: str) -> str:
    names = list(names)
    if wanted in names:
        return wanted
    matches = [name for name in names if name.casefold().split() == wanted.casefold().split()]
    if not matches:
        raise unknown_name("column", wanted, names)
    return _only(matches, f"be {wanted!r}", "give its exact spelling")


def name_columns(
    grid: Grid, id_column: str | None, mofid_column: str | None, cif_name: str | None = None
) -> pa.Table:
    names = [name or f"column_{i}" for i, name in enumerate(grid.names or [""] * len(grid.columns), 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is named {repeated[0]!r}; rename one")
    columns = dict(zip(names, grid.columns, strict=True))
    headed = grid.names is not None
    id_name = find_column(names, id_column) if id_column else None
    cif_name = cif_name or _cif_name(columns)
    rest = {name: column for name, column in columns.items() if name not in (id_name, cif_name)}
    mofid_name = (
        find_column(names, mofid_column)
        if mofid_column
        else _mofid_name(rest, headed, bool(cif_name and _sample(columns[cif_name])))
    )
    if mofid_name and cif_name:  # A row may give either, and `n/a` for the other.
        columns |= {name: without_blanks(columns[name]) for name in (mofid_name, cif_name)}
    others = {name: column for name, column in columns.items() if name not in (mofid_name, cif_name)}
    id_name = id_name or (_named_id(others) if headed else _unnamed_id(others, mofid_name != names[0]))

    row_numbers = pa.array(np.arange(1, len(grid.columns[0]) + 1))
    result = {"id": columns[id_name] if id_name else row_numbers.cast(pa.string())}
    result |= {role: columns[name] for role, name in (("mofid", mofid_name), ("cif", cif_name)) if name}
    for i, name in enumerate((name for name in others if name != id_name), 1):
        if not headed:
            result[label_name(i)] = columns[name]
        else:
            result[f"other_{name}" if name.lower() in ROLES else name] = columns[name]
    return pa.table(result, metadata={_ID_SOURCE: b"column" if id_name else b"row numbers"})


def _cif_name(columns: Columns) -> str | None:
    """The column that holds whole files as text, of whatever name and format."""
    samples = {name: _sample(column) for name, column in columns.items()}
    texts = {name: [cell for cell in cells if "\n" in cell] for name, cells in samples.items()}
    named = [name for name in samples if name.lower() == "cif"]
    found = (
        [name for name in named if texts[name]]
        or [name for name, cells in texts.items() if _mostly(map(_is_structure_file, cells[:5]))]
        or [name for name in named if not samples[name]]
    )
    return (
        _only(found, "hold the structures", "give one of them, and no other, the name cif") if found else None
    )


def _is_structure_file(text: str) -> bool:
    """A remark of several lines may begin as a file does, but lists no coordinates."""
    return bool(file_format(text.encode()) and _COORDINATES.search(text))


def _mofid_name(columns: Columns, headed: bool, has_structures: bool) -> str | None:
    """A MOFid v2 cannot be read. It is chosen, to be refused by name, only if the rows hold nothing else."""
    samples = {name: _sample(column) for name, column in columns.items()}
    others = {name: cells for name, cells in samples.items() if not _mostly(map(VERSION_2.search, cells))}
    return _best_mofid_name(others, headed) or (None if has_structures else _best_mofid_name(samples, headed))


def _best_mofid_name(samples: dict[str, list[str]], headed: bool) -> str | None:
    exact = [name for name in samples if name.lower() == "mofid"]
    whole = [name for name, cells in samples.items() if _mostly(map(TAIL_MARK.search, cells))]
    # SMILES under another name, such as `linker`, are only a part of the MOF.
    bare = [
        name
        for name, cells in samples.items()
        if (not headed or name_key(name) in _BLOCK_NAMES) and _mostly(map(looks_like_mofid, cells))
    ]
    found = [name for name in exact if name in whole + bare] or whole or bare or exact
    return _only(found, "hold the MOFids", "choose one with --mofid-column") if found else None


def _named_id(columns: Columns) -> str | None:
    filled = {name: column for name, column in columns.items() if column.null_count < len(column)}
    for keys in _ID_NAMES:
        if found := [name for name in filled if name_key(name) in keys]:
            return _only(found, "hold the ids", "choose one with --id-column")
    return next((name for name, column in filled.items() if _is_distinct_text(column)), None)


def _unnamed_id(columns: Columns, leads_the_row: bool) -> str | None:
    """Without a header, ids come first, or right after the MOFid; there, a number is a label."""
    for name, column in list(columns.items())[:1]:
        decimals = _mostly(re.fullmatch(r"[+-]?\d*[.,]\d+", cell) for cell in _sample(column))
        if (leads_the_row and not decimals) or _is_distinct_text(column):
            return name
    return None


def _is_distinct_text(column: pa.ChunkedArray) -> bool:
    """Names, rather than classes or numbers with or without a unit."""
    cells = _sample(column)
    measured = _mostly(re.fullmatch(rf"(?:{NUMBER})(?:\s.*|%|eV)?", cell) for cell in cells)
    if not cells or measured or _mostly(map(looks_like_mofid, cells)):
        return False
    return pc.count_distinct(column).as_py() > 0.9 * len(column)


def _sample(column: pa.ChunkedArray) -> list[str]:
    cells = column.drop_null()[:_SAMPLE].to_pylist()
    return [cell for cell in cells if not means_blank(cell)]


def _mostly(tests: Iterable[object]) -> bool:
    passed = [bool(test) for test in tests]
    return 2 * sum(passed) >= len(passed) > 0


def _only(names: Sequence[str], role: str, remedy: str) -> str:
    if len(names) > 1:
        raise InputError(f"the columns {', '.join(map(repr, names))} could each {role}; {remedy}")
    return names[0]
