"""SHELX files. ASE and pymatgen read only AIRSS's dialect: no symmetry, labels or free variables."""

import re
from collections.abc import Iterator

import gemmi
import numpy as np

from mofkit_data.errors import InputError
from mofkit_data.io.file_formats.cif_writer import Site, cif_text, no_cell

_INSTRUCTIONS = frozenset(
    """ABIN ACTA AFIX ANIS ANSC ANSR BASF BEDE BIND BLOC BOND BUMP CGLS CHIV CONF CONN DAMP DANG DEFS DELU
    DFIX DISP EADP EQIV EXTI EXYZ FLAT FMAP FREE GRID HFIX HOPE HTAB ISOR L.S. LAUE LIST LONE MERG MOLE MORE
    MOVE MPLA NCSY NEUT OMIT PLAN PRIG REM RESI RIGU RTAB SADI SAME SHEL SIMU SIZE SPEC STIR SUMP SWAT TEMP
    TIME TITL TWIN TWST UNIT WGHT WIGL WPDB XNPD ZERR""".split()  # noqa: SIM905
)
_CENTRINGS = dict(enumerate("PIRFABC", 1))
_MOST_OPERATIONS = 192
_SAME_PLACE = 0.1
"""Å. SHELXL puts an atom on a special position within this distance."""


def shelx_cif(text: str) -> str:
    cell: list[float] = []
    lattice, triplets, elements = 1, ["x,y,z"], []
    variables = [1.0]  # Numbered from 1.
    part, part_occupancy = "", None
    sites = []
    for name, *words in _statements(text):
        match name[:4].upper():
            case "CELL":
                cell = [float(word) for word in words[1:7]]
            case "LATT":
                lattice = int(words[0])
            case "SYMM":
                triplets.append("".join(words))
            case "SFAC":
                elements += [word for word in words if word.lstrip("$")[:1].isalpha()]
            case "FVAR":
                variables += map(float, words)
            case "PART":
                part, part_occupancy = words[0], words[1] if len(words) > 1 else None
            case other if other not in _INSTRUCTIONS and _is_atom(name, words):
                occupancy = part_occupancy if part_occupancy and float(part_occupancy) != 11 else None
                coded = [*words[1:4], occupancy or (words[4] if len(words) > 4 else "11")]
                *place, share = (_decoded(float(value), variables) for value in coded)
                element = dict(enumerate(elements, 1)).get(abs(int(words[0])), "")
                sites.append(Site(name, element, place, share, part))
    if len(cell) != 6:
        raise no_cell("SHELX file", "CELL")
    operations = _operations(triplets, lattice)
    whole = [_with_site_symmetry(site, operations, cell) for site in sites]
    return cif_text(cell, whole, operations=[operation.triplet() for operation in operations])


def _statements(text: str) -> Iterator[list[str]]:
    """Those before the end mark. An indented line is a comment, unless an `=` has announced it."""
    in_fragment = False
    for line in re.sub(r"=[ \t]*\r?\n(?=[ \t])", " ", re.sub("!.*", "", text)).splitlines():
        if not line[:1].strip():
            continue
        words = line.split()
        keyword = words[0].upper()
        if keyword in ("END", "HKLF"):
            return
        # The atoms between FRAG and FEND are a template, in a cell of their own.
        in_fragment = keyword == "FRAG" or (in_fragment and keyword != "FEND")
        if not in_fragment:
            yield words
    raise InputError("the SHELX file is cut off: it has no HKLF or END line")


def _is_atom(name: str, words: list[str]) -> bool:
    """Q1 is a peak of the difference map, which SHELXL gives the first element."""
    return len(words) >= 4 and words[0].lstrip("-").isdigit() and not re.fullmatch(r"Q\d+", name)


def _decoded(value: float, variables: list[float]) -> float:
    """10 + p is p, held fixed. 10m + p is p times free variable m, and its negative p times the rest of 1."""
    number = round(abs(value) / 10)
    factor = value - np.sign(value) * 10 * number
    if number < 2:
        return factor
    if number >= len(variables):
        raise InputError(f"the SHELX file uses free variable {number}, which its FVAR line lacks")
    return factor * (variables[number] if value > 0 else variables[number] - 1)


def _operations(triplets: list[str], lattice: int) -> list[gemmi.Op]:
    """LATT's size gives the centring, and a positive one adds a centre of inversion."""
    if abs(lattice) not in _CENTRINGS or len(triplets) > _MOST_OPERATIONS:
        raise InputError("the SHELX file's LATT and SYMM lines give no space group")
    implied = gemmi.symops_from_hall(f"{'-' if lattice > 0 else ''}{_CENTRINGS[abs(lattice)]} 1")
    products = ((first * gemmi.Op(triplet)).wrap() for triplet in triplets for first in implied)
    return list({operation.triplet(): operation for operation in products}.values())


def _with_site_symmetry(site: Site, operations: list[gemmi.Op], cell: list[float]) -> Site:
    """SHELX divides an occupancy by the number of operations that leave the site in place. A CIF does not."""
    if site.occupancy >= 1:
        return site
    place = list(site.fractional)
    moves = np.array([operation.apply_to_xyz(place) for operation in operations]) - place
    distances = np.linalg.norm((moves - moves.round()) @ np.array(gemmi.UnitCell(*cell).orth.mat).T, axis=1)
    return site._replace(occupancy=min(round(site.occupancy * (distances < _SAME_PLACE).sum(), 3), 1))
