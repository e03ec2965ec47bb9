"""POSCAR, extxyz, PDB and CSSR files and ASE's `Atoms` as CIFs, and the reader of every format."""

import io
import re
from collections.abc import Callable
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import ATOMIC_NUMBERS
from mofkit_data.errors import InputError
from mofkit_data.io.file_formats.cif_writer import Site, cif_text, no_cell
from mofkit_data.io.file_formats.recognition import Format, file_format
from mofkit_data.io.file_formats.splitting import split
from mofkit_data.limits import MAX_CIF_BYTES


def read_structure(content: str | bytes) -> Structure:
    """The crystal in a file of any format, or an `InputError`."""
    from mofkit_data.crystal.cif import read_cif

    data = content.encode(errors="replace") if isinstance(content, str) else content
    kind = file_format(data) if len(data) <= MAX_CIF_BYTES else None
    if kind is None or kind == "CIF":
        return read_cif(data)
    if (count := len(split(data))) > 1:
        raise InputError(f"the text holds {count:,} structures; give it as a file, or one in each row")
    try:
        converted = _CONVERTERS[kind](data.decode("utf-8-sig", errors="replace"))
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # ASE's readers fail on damaged text in every way, assertions included.
        raise InputError(f"the {kind} file is cut off or damaged: {error!s:.100}") from None
    return read_cif(converted)


def is_atoms(item: Any) -> bool:
    return hasattr(item, "get_chemical_symbols")


def atoms_cif(atoms: Any) -> bytes:
    return _from_atoms(atoms, "ASE Atoms object", "its cell").encode()


def _from_atoms(atoms: Any, what: str, cell_name: str) -> str:
    _check_atom_count(len(atoms))
    if not abs(np.linalg.det(atoms.cell)) > 0:
        raise no_cell(what, cell_name)
    if not atoms.pbc.all():
        raise InputError(f"the {what} is not periodic in all three directions (pbc)")
    # A CIF's axes are right-handed, so left-handed ones are reversed, or the crystal would be mirrored.
    fractional = atoms.cell.scaled_positions(atoms.positions) * atoms.cell.handedness
    sites = [
        Site(f"{element}{number}", element, place, share)
        for number, (place, shares) in enumerate(zip(fractional.tolist(), _shares(atoms), strict=True), 1)
        for element, share in shares.items()
    ]
    return cif_text(atoms.cell.cellpar(), sites)


def _shares(atoms: Any) -> list[dict[str, float]]:
    """Each atom's occupancy by element. ASE keeps a CIF's by kind of site, and a PDB file's by atom."""
    symbols, by_kind = atoms.get_chemical_symbols(), atoms.info.get("occupancy")
    own = atoms.arrays.get("occupancy", np.ones(len(atoms)))
    shares = [{symbol: share} for symbol, share in zip(symbols, own.tolist(), strict=True)]
    if not isinstance(by_kind, dict):
        return shares
    listed = (by_kind.get(str(kind), {}) for kind in atoms.arrays.get("spacegroup_kinds", atoms.get_tags()))
    # An atom whose element was changed after reading no longer has its site's occupancies.
    return [
        site if plain.keys() <= site.keys() else plain for site, plain in zip(listed, shares, strict=True)
    ]


def _check_atom_count(count: int) -> None:
    from mofkit_data.crystal.cif.sites import check_atom_count

    check_atom_count(count)


def _check_whole(rows: list[str], count: int, columns: int) -> None:
    """The libraries take a row that ends early, and a file that is cut inside its last number."""
    if len(rows) < count or any(len(row.split()) < columns for row in rows):
        raise ValueError(f"it has fewer than its {count:,} atoms")
    decimals = [len(row.split()[columns - 1].partition(".")[2]) for row in rows]
    if (
        count > 2
        and len(set(decimals[:-1])) == 1
        and decimals[-1] < decimals[0]
        and not rows[-1][-1].isspace()
    ):
        raise ValueError("its last number is incomplete")


def _from_poscar(text: str) -> str:
    from ase.io.vasp import read_vasp

    lines = text.splitlines(keepends=True)
    if lines[5].split()[0].isdigit():
        # VASP 4 leaves the elements to the POTCAR. ASE would find H, K, U and S in the title "HKUST-1".
        names, kinds = lines[0].split(), len(_counts(lines[5]))
        if len(names) < kinds or not set(names[:kinds]) <= ATOMIC_NUMBERS.keys():
            raise InputError("the POSCAR file names no elements; add them in a line above their counts")
        lines.insert(5, " ".join(names[:kinds]) + "\n")
    _check_atom_count(count := sum(_counts(lines[6])))
    start = 9 if lines[7].lstrip()[:1] in "sS" else 8
    _check_whole(lines[start : start + count], count, 3)
    return _from_atoms(read_vasp(io.StringIO("".join(lines[: start + count]))), "POSCAR file", "lines 3 to 5")


def _counts(line: str) -> list[int]:
    return [int(word) for word in takewhile(str.isdigit, line.split())]


def _from_extxyz(text: str) -> str:
    from ase.io.extxyz import read_xyz

    first, _, *rows = text.splitlines(keepends=True)
    _check_atom_count(count := int(first))
    _check_whole(rows[:count], count, 4)
    if any(row.strip() and not row.startswith("VEC") for row in rows[count:]):
        raise InputError(f"the xyz file goes on after its {count:,} atoms")
    return _from_atoms(next(read_xyz(io.StringIO(text), 0)), "xyz file", 'Lattice="..." in its second line')


def _from_pdb(text: str) -> str:
    """By ASE's reader of lines: its reader of files drops the space group and the alternative locations."""
    from ase.cell import Cell
    from ase.io.proteindatabank import read_atom_line

    lines = text.splitlines()
    header = next((line for line in lines if line.startswith("CRYST1")), "")
    ends = (6, 15, 24, 33, 40, 47, 54)
    cell = [float(header[start:stop]) for start, stop in pairwise(ends) if header]
    if not cell or max(cell[:3]) <= 1:  # The format's way to say that there is none.
        raise no_cell("PDB file", "CRYST1")
    scale = [line[10:55].split() for line in lines if line.startswith("SCALE")]
    to_fractional = np.array(scale, float) if scale else np.c_[Cell.new(cell).reciprocal(), np.zeros(3)]
    rows = [line for line in lines if line.startswith(("ATOM", "HETATM"))]
    _check_atom_count(len(rows))
    if text.endswith(tuple(rows[-1:])) and len(rows[-1]) < min(
        len(row.rstrip()) for row in rows[:-1] or rows
    ):
        raise ValueError("its last row is incomplete")
    sites = [
        Site(name, element.capitalize(), to_fractional @ [*place, 1], 1 if share is None else share, location)
        for element, name, location, _, place, share, *_ in map(read_atom_line, rows)
    ]
    return cif_text(cell, sites, space_group=header[55:66])


def _from_cssr(text: str) -> str:
    """pymatgen's reader refuses labels such as C1, and drops the space group and the flag for Cartesian."""
    from ase.cell import Cell

    first, second, third, _, *rows = text.splitlines(keepends=True)
    angles, _, symmetry = second.upper().partition("SPGR")
    cell = [float(word) for line in (first, angles) for word in re.findall(r"[\d.]+", line[:200])[-3:]]
    if len(cell) != 6 or not all(cell):
        raise no_cell("CSSR file", "its first two lines")
    group = symmetry.partition("OPT")[0].strip(" =\t")
    name = group.lstrip("0123456789")
    count, *flags = _counts(third)
    _check_atom_count(count)
    _check_whole(rows[:count], count, 5)
    words = [row.split() for row in rows[:count]]
    places = np.array([row[2:5] for row in words], float).reshape(-1, 3)
    if flags[:1] == [1]:
        places = Cell.new(cell).scaled_positions(places)
    # A bare symbol is an element. As a label, Co might be a carbon.
    sites = [
        Site(label, label if label in ATOMIC_NUMBERS else "", place)
        for (_, label, *_), place in zip(words, places.tolist(), strict=True)
    ]
    return cif_text(cell, sites, space_group=name, space_group_number=group.removesuffix(name))


def _from_shelx(text: str) -> str:
    from mofkit_data.io.file_formats.shelx import shelx_cif

    return shelx_cif(text)


_CONVERTERS: dict[Format, Callable[[str], str]] = {
    "POSCAR": _from_poscar,
    "extxyz": _from_extxyz,
    "SHELX": _from_shelx,
    "PDB": _from_pdb,
    "CSSR": _from_cssr,
}
