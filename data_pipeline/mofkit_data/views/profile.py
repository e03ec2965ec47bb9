"""What tells whether a MOF is of the training MOFs' kind, whichever view a model reads."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from rdkit import Chem

from mofkit_data.chem.mofid import MOFid, molecule
from mofkit_data.crystal.neighbours import volume
from mofkit_data.crystal.refinement import scramble
from mofkit_data.mof import MOF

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
# RDKit's distance matrix takes cubic time. A larger block stands out by its count of atoms.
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
    atoms, lengths, environments = zip(*map(_block, mofid.fragments), strict=True)
    frameworks = None if mofid.catenation is None else mofid.catenation + 1
    extent = {"block_atoms": max(atoms), "block_length": max(lengths), "blocks": len(atoms)}
    return {"extent": extent | {"frameworks": frameworks}, "environments": np.concatenate(environments)}


def structure_profile(mof: MOF) -> dict[str, Any]:
    """Without guests, which come and go from one file of a MOF to the next."""
    numbers, bonds = mof.structure.numbers, mof.bonds
    framework = [atom for part in mof.components if part.periodicity for atom in part.cells]
    kept = numbers > 1
    if framework:
        kept &= np.bincount(framework, minlength=len(numbers)) > 0
    ends = np.hstack([bonds.ends, bonds.ends[::-1]])
    hydrogens = np.bincount(ends[0, numbers[ends[1]] == 1], minlength=len(numbers))
    ends = (kept.cumsum() - 1)[ends[:, kept[ends].all(axis=0)]]
    return {
        "extent": {"atom_volume": volume(mof.structure.cell) / max(kept.sum(), 1)},
        "environments": _environments(numbers[kept], hydrogens[kept], ends),
    }


@lru_cache(maxsize=2**14)
def _block(fragment: str) -> _Block:
    mol = Chem.Mol(molecule(fragment), quickCopy=True)  # The matrices would stay with the cached molecule.
    atoms = map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))
    numbers, hydrogens = np.array([(atom.GetAtomicNum(), atom.GetTotalNumHs()) for atom in atoms]).T
    ends = np.array(Chem.GetAdjacencyMatrix(mol).nonzero())
    length = int(Chem.GetDistanceMatrix(mol).max()) if len(numbers) <= _MOST_SPANNED else 0
    return _Block(len(numbers), length, _environments(numbers, hydrogens, ends))


def _environments(numbers: np.ndarray, hydrogens: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """`ends` lists each bond both ways. MOFids often have bond orders and charges wrong, so none counts."""
    numbers = numbers.astype(np.int64)
    hashes, codes = scramble(numbers), []
    for radius in RADII:
        around = scramble(hashes + hydrogens.astype(np.uint64))
        np.add.at(around, ends[0], hashes[ends[1]])
        hashes = scramble(around)
        short = (hashes >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
        codes.append((short << _RADIUS_BITS | radius) << _ELEMENT_BITS | numbers)
    return np.unique(codes).astype(np.int32)
