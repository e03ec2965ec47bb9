"""From a CIF's text to the items of its one structure."""

import re
from collections.abc import Iterator
from itertools import compress, islice
from typing import Any

import gemmi
import numpy as np

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ATOMS, MAX_CIF_BYTES

# Only these items decide the structure. A fault in any other is no reason to refuse a file.
_NEEDED = re.compile(
    r"_(cell[_.](length|angle)|symmetry|space_group|atom_site[_.](?!aniso)|atom_sites[_.].*_tran)", re.I
)
# These only check it, so they are kept where they are sound.
_HELPFUL = re.compile(
    r"_(chemical_formula[_.]sum|cell[_.]formula_units|exptl_crystal[_.]density|(ccdc_)?geom_bond[_.])", re.I
)
OPERATION_TAGS = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
_COORDINATES = ("_atom_site_fract_x", "_atom_site_cartn_x")
_LENGTHS = tuple(f"_cell_length_{axis}" for axis in "abc")
_MAX_NEEDED_LINES = 2 * MAX_ATOMS
_MIXTURE_SIGN = re.compile(r" \+ ")
_QUOTED_OR_BARE = re.compile(r"""'[^']*'|"[^"]*"|#.*|\S+""")


class Items:
    """The items of one structure, by their tags in lower case with `_` for `.`."""

    def __init__(self, block: gemmi.cif.Block) -> None:
        self.name = block.name
        self._places: dict[str, tuple[gemmi.cif.Block, str]] = {}
        for item in block:
            pair, loop = item.pair, item.loop
            for tag in pair[:1] if pair else loop.tags if loop else ():
                self._places.setdefault(tag.lower().replace(".", "_"), (block, tag))

    def has(self, *tags: str) -> bool:
        places = (self._places[tag] for tag in tags if tag in self._places)
        return any(
            value not in ("?", ".") for block, written in places for value in block.find_values(written)
        )

    def column(self, *tags: str) -> list[str]:
        """The raw values of the first of the tags that has any."""
        for tag in tags:
            if tag in self._places:
                block, written = self._places[tag]
                values = _listed(block.find_values(written))
                if any(value not in ("?", ".") for value in values):
                    return values
        return []

    def text(self, *tags: str) -> str:
        return unquoted(values[0]) if (values := self.column(*tags)) else ""

    def number(self, *tags: str) -> float:
        """NaN if there is none."""
        return gemmi.cif.as_number(self.text(*tags))

    def last_tag_beside(self, tag: str) -> str:
        block, written = self._places[tag]
        loop = block.find_values(written).get_loop()
        return loop.tags[-1].lower().replace(".", "_") if loop else tag

    def borrow(self, other: "Items") -> None:
        """Take what is missing from a block without atoms, unless its cell shows it to be another phase."""
        lengths = [(self.number(tag), other.number(tag)) for tag in _LENGTHS]
        if not any(abs(own - theirs) > 0.01 * own for own, theirs in lengths):
            self._places |= {tag: place for tag, place in other._places.items() if not self.has(tag)}


def structure_items(content: str | bytes) -> Items:
    """Those of the data block that holds atoms, completed from the others."""
    if len(content) > MAX_CIF_BYTES:
        raise InputError(f"the CIF is larger than the limit of {MAX_CIF_BYTES // 2**20} MiB")
    data = content.encode(errors="replace") if isinstance(content, str) else content
    text = data.decode("utf-8-sig", errors="replace")
    try:
        blocks = _structures(text)
    except (ValueError, RuntimeError):
        blocks = []
    if not blocks or _is_in_pieces(blocks[0], text):
        lines = list(islice(_mended(text), _MAX_NEEDED_LINES + 1)) if "_atom_site" in text.lower() else []
        if len(lines) > _MAX_NEEDED_LINES:
            raise InputError(f"the CIF has more rows than the limit of {MAX_ATOMS:,} atoms allows")
        try:
            blocks = _structures("\n".join(lines))
        except (ValueError, RuntimeError) as error:
            raise InputError(_syntax_message(str(error))) from None
    if not blocks:
        raise InputError("no atom coordinates (_atom_site_fract_x): the file is cut off, or is not a CIF")
    if len(blocks) > 1:
        names = ", ".join(block.name[:40] for block in blocks[:3])
        raise InputError(f"the CIF holds {len(blocks)} structures ({names}); put each in a file of its own")
    _refuse_cut_value(text, blocks[0])
    return blocks[0]


def unquoted(value: str) -> str:
    """A raw value's text; empty for `?` and `.`."""
    return "" if value in ("?", ".") else value.strip("'\"; \t\r\n")


def as_numbers(values: list[str]) -> np.ndarray:
    """NaN for each raw value that is none."""
    try:
        return np.array(values, float)
    except ValueError:  # Uncertainties in brackets, quotes, or `?`.
        return np.array([gemmi.cif.as_number(unquoted(value)) for value in values])


def _listed(values: gemmi.cif.Column | gemmi.cif.Document) -> list[Any]:
    # Its iterator ends with a C++ exception, which costs as much as a hundred values.
    return list(islice(values, len(values)))


def _structures(text: str) -> list[Items]:
    blocks = [*map(Items, _listed(gemmi.cif.read_string(text, check_level=0)))]
    has_atoms = [block.has(*_COORDINATES) for block in blocks]
    structures = list(compress(blocks, has_atoms))
    if len(structures) == 1:
        place = has_atoms.index(True)
        for other in [*reversed(blocks[:place]), *blocks[place + 1 :]]:
            structures[0].borrow(other)
    return structures


def _is_in_pieces(items: Items, text: str) -> bool:
    """Operations and mixtures with spaces and no quotes may parse without complaint."""
    in_pieces = any(value.count(",") != 2 for value in items.column(*OPERATION_TAGS))
    return in_pieces or (" + " in text and "+" in items.column("_atom_site_type_symbol"))


def _mended(text: str) -> Iterator[str]:
    """The needed items alone, in strict syntax, from a file with one item or row on each line."""
    yield "data_unnamed"
    tags: list[str] = []  # Of the loop or item whose values come next.
    in_header = needed = helpful = started = False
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
            if after and (_NEEDED.match(first) or _HELPFUL.match(first)):
                yield f"{first} {_quoted(after)}"
        else:
            if not started:
                in_header, started = False, True
                needed, helpful = (any(map(kind.match, tags)) for kind in (_NEEDED, _HELPFUL))
                if needed or helpful:
                    yield " ".join(["loop_", *tags])
            if needed:
                yield " ".join(_row(line, tags))
            elif helpful:
                yield " ".join([*_row(line, tags), *"?" * len(tags)][: len(tags)])


def _lines_outside_text_fields(text: str) -> Iterator[str]:
    inside = False
    for line in text.splitlines():
        if line.startswith(";"):
            inside = not inside
            if not inside:
                yield "?"
        elif not inside and (stripped := line.strip(" \t\0\x1a").strip()) and not stripped.startswith("#"):
            yield stripped


def _row(line: str, tags: list[str]) -> list[str]:
    line = _MIXTURE_SIGN.sub("+", line)
    values = [value for value in _QUOTED_OR_BARE.findall(line) if not value.startswith("#")]
    if tags[-1].lower().endswith("xyz"):  # A symmetry operation with spaces and no quotes.
        values[len(tags) - 1 :] = ["".join(values[len(tags) - 1 :])]
    return [*map(_quoted, values)]


def _quoted(value: str) -> str:
    bare = value.strip("'\" \t").replace('"', "")
    return bare if bare in ("?", ".") else f'"{bare}"'


def _syntax_message(cause: str) -> str:
    if "number of values" in cause:
        return "a row of atoms or symmetry operations is incomplete: the CIF is cut off or damaged"
    return "the CIF's cell, symmetry or atoms are not in CIF syntax"


def _refuse_cut_value(text: str, items: Items) -> None:
    """A file that is cut inside its very last value still parses. That value is shorter than its column."""
    if text[-1].isspace():
        return
    tag = items.last_tag_beside(next(filter(items.has, _COORDINATES)))
    if not re.search(r"_(fract|cartn)_|_occupancy", tag) or len(values := items.column(tag)) < 3:
        return
    *others, last = map(unquoted, values)
    decimals = {len(value.partition(".")[2]) for value in others}
    if text.endswith(last) and len(decimals) == 1 and len(last.partition(".")[2]) < min(decimals):
        raise InputError("the CIF is cut off in the last row of its atoms")
