"""The symmetry operations of a CIF, and the atoms that they make."""

import re
from dataclasses import replace
from functools import lru_cache

import gemmi
import numpy as np

from mofkit_data.cif.sites import Sites, check_atom_count
from mofkit_data.cif.syntax import OPERATION_TAGS, column, unquoted
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ATOMS

_MAX_OPERATIONS = 192 * 8
_MAX_IMAGES = 10 * MAX_ATOMS
_GRID = 10_000
_METRIC_TOLERANCE = 0.05
_IDENTITY = "x,y,z"
_DENOMINATOR = 24


def read_symmetry(block: gemmi.cif.Block, cell: np.ndarray) -> dict[str, np.ndarray]:
    """The space group as (operations, 4, 4) matrices, for each setting that the file allows, by name."""
    listed = column(block, *OPERATION_TAGS)
    if len(listed) > _MAX_OPERATIONS:
        raise InputError(f"the CIF has more than the limit of {_MAX_OPERATIONS:,} symmetry operations")
    settings = {"": [unquoted(value) for value in listed]} if listed else _named_settings(block, cell)
    groups = {name: _group(tuple(triplets)) for name, triplets in settings.items()}
    if fitting := {name: group for name, group in groups.items() if _fits(group, cell)}:
        return fitting
    raise InputError("the CIF's symmetry does not fit its cell's lengths and angles")


def expand(sites: Sites, group: np.ndarray) -> Sites:
    """Every image of every site. Those that coincide to four decimals are made once."""
    if len(group) == 1:
        return sites
    if len(sites) * len(group) > _MAX_IMAGES:
        raise InputError(
            f"{len(sites):,} sites under {len(group)} operations pass the limit of {MAX_ATOMS:,} atoms"
        )
    images = np.einsum("oij,sj->soi", group[:, :3, :3], sites.fractional) + group[:, :3, 3]
    images = images.reshape(-1, 3) % 1
    place = np.rint(images * _GRID).astype(np.int64) % _GRID @ [1, _GRID, _GRID**2]
    # Some files list the whole cell and its symmetry too, so the plain sites of an element are one kind.
    plain = (sites.occupancy == 1) & (sites.group == 0)
    kind = np.where(plain, -sites.number, np.arange(len(sites))).repeat(len(group))
    distinct = np.sort(np.unique(kind * _GRID**3 + place, return_index=True)[1])
    check_atom_count(len(distinct))
    site, operation = np.divmod(distinct, len(group))
    return replace(sites.where(site), fractional=images[distinct], operation=operation)


def _named_settings(block: gemmi.cif.Block, cell: np.ndarray) -> dict[str, list[str]]:
    hall, name, number = (
        unquoted((column(block, f"_space_group_{new}", f"_symmetry_{old}") or ["?"])[0])
        for new, old in [
            ("name_Hall", "space_group_name_Hall"),
            ("name_H-M_alt", "space_group_name_H-M"),
            ("IT_number", "Int_Tables_number"),
        ]
    )
    if not (hall or name or number):
        return {"": [_IDENTITY]}
    try:
        if hall:
            return {"": [operation.triplet() for operation in gemmi.symops_from_hall(hall)]}
    except (RuntimeError, ValueError):
        pass  # Some programs put the Hermann-Mauguin name here.
    plain = re.sub(r"[_()]", "", name or hall)
    plain = re.sub(r"\s+S$", ":1", re.sub(r"\s+Z$", ":2", plain))  # The ICSD's names for the origins.
    if named := gemmi.find_spacegroup_by_name(plain) if plain[:1].isalpha() else None:
        origin_is_open = ":" not in plain
        groups = [g for g in gemmi.spacegroup_table() if g.hm == named.hm] if origin_is_open else [named]
    else:
        groups = [group for group in gemmi.spacegroup_table() if str(group.number) == (number or plain)]
        # The table also has larger, centred cells, which a bare number never means.
        groups = [group for group in groups if len(group.operations()) <= len(groups[0].operations())]
    if not groups:
        raise InputError(
            f"the CIF lists no symmetry operations, and {(name or hall or number)[:40]!r} is no space group"
        )
    return {group.xhm(): [operation.triplet() for operation in group.operations()] for group in groups}


@lru_cache(maxsize=256)
def _group(triplets: tuple[str, ...]) -> np.ndarray:
    """The operations and all their products, as some files leave out the identity or the centring."""
    group = {_IDENTITY: gemmi.Op(_IDENTITY)}
    generators = []
    for operation in map(_operation, triplets):
        if operation.triplet() in group:
            continue
        generators.append(operation)
        queue = list(group.values())
        for known in queue:
            for product in ((known * generator).wrap() for generator in generators):
                if group.setdefault(product.triplet(), product) is product:
                    queue.append(product)
            if len(group) > _MAX_OPERATIONS:
                raise InputError("the CIF's symmetry operations form no space group")
    return np.array([operation.float_seitz() for operation in group.values()])


def _operation(triplet: str) -> gemmi.Op:
    try:
        operation = gemmi.Op(re.sub(r"\d*\.\d+", _as_fraction, triplet.lower()))
    except (RuntimeError, ValueError):
        operation = None
    if operation is None or "x" not in triplet.lower() or abs(operation.det_rot()) != _DENOMINATOR**3:
        raise InputError(f"{triplet[:40]!r} is no symmetry operation")
    return operation.wrap()


def _as_fraction(decimal: re.Match[str]) -> str:
    steps = min(float(decimal[0]), 1000) * _DENOMINATOR
    return f"{round(steps)}/{_DENOMINATOR}" if abs(steps - round(steps)) < 0.1 else "?"


def _fits(group: np.ndarray, cell: np.ndarray) -> bool:
    if len(group) == 1:
        return True
    turns = np.linalg.inv(cell) @ group[:, :3, :3].transpose(0, 2, 1) @ cell
    return bool(np.abs(turns @ turns.transpose(0, 2, 1) - np.eye(3)).max() < _METRIC_TOLERANCE)
