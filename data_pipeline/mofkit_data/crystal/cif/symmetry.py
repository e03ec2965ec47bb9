"""The symmetry operations of a CIF, and the atoms that they make."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import gemmi
import numpy as np

from mofkit_data.crystal.cif.sites import Sites, check_atom_count
from mofkit_data.crystal.cif.space_groups import named_groups
from mofkit_data.crystal.cif.syntax import OPERATION_TAGS, Items, unquoted
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ATOMS

_MAX_OPERATIONS = 192 * 8
_MAX_IMAGES = 10 * MAX_ATOMS
_GRID = 10_000
_METRIC_TOLERANCE = 0.05
_IDENTITY = "x,y,z"
_DENOMINATOR = 24


class Reading(NamedTuple):
    """One way to take a file's symmetry."""

    source: str
    """What the file says, in words."""
    setting: str
    group: np.ndarray
    """(operations, 4, 4)."""


AS_LISTED = Reading("no symmetry", "P 1", np.eye(4)[None])


def read_symmetry(items: Items) -> list[Reading]:
    """The most trusted first. A statement that a more exact one bears out adds none."""
    listed = tuple(map(unquoted, items.column(*OPERATION_TAGS)))
    if len(listed) > _MAX_OPERATIONS:
        raise InputError(f"the CIF has more than the limit of {_MAX_OPERATIONS:,} symmetry operations")
    is_trivial = len(_group(listed)) == 1
    statements = (
        {"its one operation x,y,z" if is_trivial else "its operations": {"": listed}} if listed else {}
    )
    readings: list[Reading] = []
    seen: set[frozenset[bytes]] = set()
    for source, settings in (statements | named_groups(items, required=not listed)).items():
        if seen.isdisjoint(keys := [*map(_members, settings.values())]):
            readings += [Reading(source, name, _group(triplets)) for name, triplets in settings.items()]
            seen.update(keys)
    return readings or [AS_LISTED]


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


@lru_cache(maxsize=256)
def _members(triplets: tuple[str, ...]) -> frozenset[bytes]:
    return frozenset(operation.tobytes() for operation in _group(triplets))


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
        raise InputError(f"{triplet[:40]!r} is not a symmetry operation")
    return operation.wrap()


def _as_fraction(decimal: re.Match[str]) -> str:
    steps = min(float(decimal[0]), 1000) * _DENOMINATOR
    return f"{round(steps)}/{_DENOMINATOR}" if abs(steps - round(steps)) < 0.1 else "?"


def fits(group: np.ndarray, cell: np.ndarray) -> bool:
    if len(group) == 1:
        return True
    turns = np.linalg.inv(cell) @ group[:, :3, :3].transpose(0, 2, 1) @ cell
    return bool(np.abs(turns @ turns.transpose(0, 2, 1) - np.eye(3)).max() < _METRIC_TOLERANCE)
