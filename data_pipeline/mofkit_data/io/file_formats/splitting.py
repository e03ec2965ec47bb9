"""A file of several structures as a file for each, without parsing their atoms."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise
from typing import TypeVar

from mofkit_data.errors import InputError
from mofkit_data.io.file_formats.recognition import Format, file_format
from mofkit_data.limits import MAX_CIF_BYTES, MAX_STRUCTURES_IN_A_FILE

Item = TypeVar("Item")
Part = tuple[str, bytes]
"""A structure's name within its file, and its text."""

_BLOCK_OR_TEXT_FIELD = re.compile(
    rb"(?:\A(?:\xef\xbb\xbf)?|(?<=[\r\n]))(?:[ \t]*data_(?P<name>\S*)|;.*?(?:[\r\n];|\Z))", re.I | re.S
)
_COORDINATES = re.compile(rb"_atom_site[_.](?:fract|cartn)_x", re.I)
_CELL = re.compile(rb"_cell[_.]length_a", re.I)
_REFLECTIONS = re.compile(rb"_refln[_.]index_h", re.I)
_CRYSTAL = re.compile(rb"_(?:cell|symmetry|space_group|atom_sites|chemical_formula|exptl_crystal)[_.]", re.I)
_FRAME_NAME = re.compile(rb'(?:^|\s)(?:id|name|refcode)="?([^"\s]+)', re.I)


def split(content: bytes) -> list[Part]:
    """Fewer than two for a file of one structure. Where names are missing or repeat, parts are numbered."""
    splitter = _SPLITTERS.get(file_format(content)) if len(content) <= MAX_CIF_BYTES else None
    parts = _limited(splitter(content)) if splitter else []
    if len({name for name, _ in parts} - {""}) == len(parts):
        return parts
    return [(f"no-{number}/{name}".rstrip("/"), text) for number, (name, text) in enumerate(parts, 1)]


def _limited(items: Iterator[Item]) -> list[Item]:
    if len(taken := list(islice(items, MAX_STRUCTURES_IN_A_FILE + 1))) > MAX_STRUCTURES_IN_A_FILE:
        raise InputError(f"the file holds more than the limit of {MAX_STRUCTURES_IN_A_FILE:,} structures")
    return taken


def _cif_entries(content: bytes) -> Iterator[Part]:
    """Each block with a structure, after the blocks that describe them all, such as data_global."""
    blocks = _cif_blocks(content) if content.lower().count(b"data_") > 1 else []
    with_atoms = [text for _, text in blocks if _COORDINATES.search(text)]
    if len(with_atoms) < 2:
        return
    own_cells = all(map(_CELL.search, with_atoms))
    entries = [_is_entry(name, text, own_cells) for name, text in blocks]
    shared = {
        name: text
        for (name, text), is_entry in zip(blocks[::-1], entries[::-1], strict=True)
        if not is_entry and _CRYSTAL.search(text) and not _REFLECTIONS.search(text)
    }
    repeated = 0
    for (name, text), is_entry in zip(blocks, entries, strict=True):
        if is_entry:
            header = b"\n".join([*shared.values(), b""])
            if (repeated := repeated + len(header)) > MAX_CIF_BYTES:
                raise InputError("the CIF's structures share too much text; put each in a file of its own")
            yield name, header + text
        elif name in shared:  # Joined files each bring their own data_global.
            shared[name] = text


def _cif_blocks(content: bytes) -> list[Part]:
    marks = _limited(mark for mark in _BLOCK_OR_TEXT_FIELD.finditer(content) if mark["name"] is not None)
    spans = pairwise([*(mark.start() for mark in marks), len(content)])
    return [
        (mark["name"].decode(errors="replace"), content[start:stop].removeprefix(codecs.BOM_UTF8))
        for mark, (start, stop) in zip(marks, spans, strict=True)
    ]


def _is_entry(name: str, text: bytes, own_cells: bool) -> bool:
    """Where each structure has its own cell, a block with another is an entry that lacks its atoms."""
    if _COORDINATES.search(text):
        return True
    return (
        own_cells and name.lower() != "global" and bool(_CELL.search(text)) and not _REFLECTIONS.search(text)
    )


def _xyz_frames(content: bytes) -> Iterator[Part]:
    if b"\nVEC" in content:  # ADF's form, with the cell below the atoms.
        return
    lines = io.BytesIO(content)
    for first in filter(bytes.strip, lines):
        count = re.fullmatch(rb"\D{0,20}(\d{1,9})\s*", first)
        comment = lines.readline()
        name = _FRAME_NAME.search(comment)
        atoms = b"".join(islice(lines, int(count[1]))) if count else lines.read()
        yield name[1].decode(errors="replace") if name else "", first + comment + atoms


def _pdb_models(content: bytes) -> Iterator[Part]:
    """A trajectory may give its cell once, before the first model."""
    cell: dict[bytes, bytes] = {}
    atoms = bytearray()
    for line in chain(io.BytesIO(content), [b"END"]):
        if line.startswith((b"CRYST1", b"SCALE1", b"SCALE2", b"SCALE3")):
            cell[line[:6]] = line[:80].rstrip() + b"\n"
        elif line.startswith((b"ATOM", b"HETATM")):
            atoms += line
        elif line.startswith(b"END") and atoms:
            yield "", b"".join([*cell.values(), atoms])
            atoms.clear()


def _shelx_entries(content: bytes) -> Iterator[Part]:
    """AIRSS packs its results by joining their files. Each title begins with a name."""
    for entry in re.finditer(rb"(?ms)^TITL[ \t]*(\S*).*?(?=^TITL|\Z)", content):
        if file_format(entry[0]) == "SHELX":
            yield entry[1].decode(errors="replace"), entry[0]


_SPLITTERS: dict[Format | None, Callable[[bytes], Iterator[Part]]] = {
    "CIF": _cif_entries,
    "extxyz": _xyz_frames,
    "PDB": _pdb_models,
    "SHELX": _shelx_entries,
}
