"""What tells whether a MOF is of the training MOFs' kind, whichever view a model reads."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mofkit_data.chem.block_atoms import block_graph
from mofkit_data.chem.fragment import KNOWN_BLOCKS
from mofkit_data.chem.mofid import MOFid
from mofkit_data.compiled import kernel
from mofkit_data.crystal.bonds import hydrogen_counts
from mofkit_data.crystal.neighbours import volume
from mofkit_data.crystal.refinement import mixed, ranks
from mofkit_data.mof import MOF
from mofkit_data.views.skeleton.guests import only

# How a note states each.
MEASURES = {
    "block_atoms": "its largest building block has {} heavy atoms",
    "block_length": "its longest building block spans {} bonds",
    "blocks": "it has {} different building blocks",
    "frameworks": "it has {} interpenetrating frameworks",
    "atom_volume": "it has {} Å³ for each heavy atom of its framework",
}
PROFILE_FIELDS = {
    "extent": pa.struct(dict.fromkeys(MEASURES, pa.float32())),
    # A code for each distinct atom with its hydrogens and its neighbours' elements; and, at the second
    # radius, for such an atom with such neighbours.
    "environments": pa.list_(pa.int32()),
}
RADII = (1, 2)
# A larger block stands out by its count of atoms.
_MOST_SPANNED = 200
_ELEMENT_BITS, _RADIUS_BITS, _HASH_BITS = 7, 2, 22


class _Block(NamedTuple):
    atoms: int
    length: int
    environments: np.ndarray


def central_elements(codes: np.ndarray) -> np.ndarray:
    return codes % 2**_ELEMENT_BITS


def radii(codes: np.ndarray) -> np.ndarray:
    return (codes >> _ELEMENT_BITS) % 2**_RADIUS_BITS


def mofid_profile(mofid: MOFid) -> dict[str, Any]:
    atoms, lengths, environments = zip(*map(block_profile, mofid.fragments), strict=True)
    frameworks = None if mofid.catenation is None else mofid.catenation + 1
    extent = {"block_atoms": max(atoms), "block_length": max(lengths), "blocks": len(atoms)}
    return {"extent": extent | {"frameworks": frameworks}, "environments": np.concatenate(environments)}


def structure_profile(mof: MOF) -> dict[str, Any]:
    """Without guests, which come and go from one file of a MOF to the next."""
    structure, endless = mof.structure, mof.parts.endless
    kept = (structure.numbers > 1) & (endless | ~endless.any())
    framework, bonds = only(structure, mof.bonds, kept)
    hydrogens = hydrogen_counts(structure.numbers, mof.bonds)[kept]
    centre, neighbour = bonds.both_ways
    return {
        "extent": {"atom_volume": volume(structure.cell) / max(len(framework), 1)},
        "environments": _environments(framework.numbers.astype(np.int64), hydrogens, centre, neighbour),
    }


@lru_cache(maxsize=KNOWN_BLOCKS)
def block_profile(fragment: str) -> _Block:
    graph = block_graph(fragment)
    atoms = len(graph.numbers)
    length = int(graph.steps(np.arange(atoms)).max()) if atoms <= _MOST_SPANNED else 0
    return _Block(atoms, length, _environments(graph.numbers, graph.hydrogens, graph.centre, graph.neighbour))


@kernel
def _environments(
    numbers: np.ndarray, hydrogens: np.ndarray, centre: np.ndarray, neighbour: np.ndarray
) -> np.ndarray:
    """Each bond is listed both ways. MOFids often have bond orders and charges wrong, so none counts."""
    atoms = len(numbers)
    hashes, around = np.empty(atoms, np.uint64), np.empty(atoms, np.uint64)
    codes = np.empty(len(RADII) * atoms, np.uint64)
    for atom in range(atoms):
        hashes[atom] = mixed(np.uint64(numbers[atom]))
    for step, radius in enumerate(RADII):
        for atom in range(atoms):
            around[atom] = mixed(hashes[atom] + np.uint64(hydrogens[atom]))
        for bond in range(len(centre)):
            around[centre[bond]] += hashes[neighbour[bond]]
        for atom in range(atoms):
            hashes[atom] = mixed(around[atom])
            short = np.int64(hashes[atom] >> np.uint64(64 - _HASH_BITS))
            codes[step * atoms + atom] = (short << _RADIUS_BITS | radius) << _ELEMENT_BITS | numbers[atom]
    places, count = ranks(codes)
    distinct = np.empty(count, np.int32)
    for code in range(len(codes)):
        distinct[places[code]] = codes[code]
    return distinct
