"""From a CIF's text to the items of its one structure."""

import re
from collections.abc import Iterator
from itertools import islice

import gemmi

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ATOMS, MAX_CIF_BYTES

# Only these items decide the structure. A fault in any other is no reason to refuse a file.
_NEEDED = re.compile(
    r"_(cell[_.](length|angle)|symmetry|space_group|atom_site[_.](?!aniso)|atom_sites_.*_tran)", re.I
)
OPERATION_TAGS = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
_COORDINATES = ("_atom_site_fract_x", "_atom_site_cartn_x")
_MAX_NEEDED_LINES = 2 * MAX_ATOMS
_QUOTED_OR_BARE = re.compile(r"""'[^']*'|"[^"]*"|#.*|\S+""")


def structure_block(content: str | bytes) -> gemmi.cif.Block:
    """The data block that holds atoms."""
    if len(content) > MAX_CIF_BYTES:
        raise InputError(f"the CIF is larger than the limit of {MAX_CIF_BYTES // 2**20} MiB")
    data = content.encode(errors="replace") if isinstance(content, str) else content
    text = data.decode("utf-8-sig", errors="replace")
    try:
        blocks = _blocks_with_atoms(text)
    except (ValueError, RuntimeError):
        blocks = []
    # Operations with spaces and no quotes parse without complaint, in pieces.
    if not blocks or any(value.count(",") != 2 for value in column(blocks[0], *OPERATION_TAGS)):
        lines = list(islice(_mended(text), _MAX_NEEDED_LINES + 1)) if "_atom_site" in text.lower() else []
        if len(lines) > _MAX_NEEDED_LINES:
            raise InputError(f"the CIF has more rows than the limit of {MAX_ATOMS:,} atoms allows")
        try:
            blocks = _blocks_with_atoms("\n".join(lines))
        except (ValueError, RuntimeError) as error:
            raise InputError(_syntax_message(str(error))) from None
    if not blocks:
        raise InputError("no atom coordinates (_atom_site_fract_x): the file is cut off, or is no CIF")
    if len(blocks) > 1:
        names = ", ".join(block.name[:40] for block in blocks[:3])
        raise InputError(f"the CIF holds {len(blocks)} structures ({names}); put each in a file of its own")
    _refuse_cut_value(text, blocks[0])
    return blocks[0]


def column(block: gemmi.cif.Block, *tags: str) -> list[str]:
    """The raw values of the first of the tags that has any."""
    for tag in tags:
        values = list(block.find_values(tag))
        if any(value not in ("?", ".") for value in values):
            return values
    return []


def unquoted(value: str) -> str:
    """A raw value's text; empty for `?` and `.`."""
    return "" if value in ("?", ".") else value.strip("'\"; \t\r\n")


def _blocks_with_atoms(text: str) -> list[gemmi.cif.Block]:
    document = gemmi.cif.read_string(text, check_level=0)
    return [block for block in document if any(len(block.find_values(tag)) for tag in _COORDINATES)]


def _mended(text: str) -> Iterator[str]:
    """The needed items alone, in strict syntax, from a file with one item or row on each line."""
    yield "data_unnamed"
    tags: list[str] = []  # Of the loop or item whose values come next.
    in_header = needed = started = False
    for line in _lines_outside_text_fields(text):
        first, *rest = line.split(maxsplit=1)
        after = "".join(rest).partition("#")[0]
        if first.lower().startswith("data_"):
            tags, in_header, started = [], False, False
            yield re.sub(r"[^!-~]", "_", first).ljust(len("data_") + 1, "_")
        elif first.lower() == "loop_":
            tags, in_header, started = after.split(), True, False
        elif first.startswith("_") and in_header:
            tags += [first, *after.split()]
        elif first.startswith("_"):
            tags, started = [] if after else [first], False
            if after and _NEEDED.match(first):
                yield f"{_plain_tag(first)} {_quoted(after)}"
        else:
            if not started:
                in_header, needed, started = False, any(map(_NEEDED.match, tags)), True
                if needed:
                    yield " ".join(["loop_", *map(_plain_tag, tags)])
            if needed:
                yield _row(line, tags)


def _lines_outside_text_fields(text: str) -> Iterator[str]:
    inside = False
    for line in text.splitlines():
        if line.startswith(";"):
            inside = not inside
            if not inside:
                yield "?"
        elif not inside and (stripped := line.strip(" \t\0\x1a").strip()) and not stripped.startswith("#"):
            yield stripped


def _plain_tag(tag: str) -> str:
    return tag.replace(".", "_")


def _row(line: str, tags: list[str]) -> str:
    values = [value for value in _QUOTED_OR_BARE.findall(line) if not value.startswith("#")]
    if tags[-1].lower().endswith("xyz"):  # A symmetry operation with spaces and no quotes.
        values[len(tags) - 1 :] = ["".join(values[len(tags) - 1 :])]
    return " ".join(map(_quoted, values))


def _quoted(value: str) -> str:
    bare = value.strip("'\" \t").replace('"', "")
    return bare if bare in ("?", ".") else f'"{bare}"'


def _syntax_message(cause: str) -> str:
    if "number of values" in cause:
        return "a row of atoms or symmetry operations is incomplete: the CIF is cut off or damaged"
    return "the CIF's cell, symmetry or atoms are not in CIF syntax"


def _refuse_cut_value(text: str, block: gemmi.cif.Block) -> None:
    """A file that is cut inside its very last value still parses. That value is shorter than its column."""
    loop = next(filter(None, (block.find_values(tag).get_loop() for tag in _COORDINATES)), None)
    if text[-1].isspace() or loop is None or loop.length() < 3:
        return
    *others, last = map(unquoted, block.find_values(loop.tags[-1]))
    if not text.endswith(last) or not re.search(r"_(fract|cartn)_|_occupancy", loop.tags[-1], re.I):
        return
    decimals = {len(value.partition(".")[2]) for value in others}
    if len(decimals) == 1 and len(last.partition(".")[2]) < min(decimals):
        raise InputError("the CIF is cut off in the last row of its atoms")
