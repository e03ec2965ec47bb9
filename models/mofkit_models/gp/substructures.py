"""Each atom's surroundings, out to a few bonds, as hashes (Weisfeiler and Lehman's subtrees)."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from mofkit_models.encoders.bondnet import ATOM_TABLES
from mofkit_models.kernels import ragged

# Among a bond graph's `atom_facts`: the hydrogens and the rings.
_FACTS = [0, 1, 2, 12, 13, 14, 15]
_KEYS = 2**31


def substructures(rows: pa.StructArray, radii: int) -> list[sparse.csr_array]:
    """For each radius from 0, a row of unit length for each MOF: the roots of its substructures' shares.

    All metals look alike, so that a framework's analogues match. A metal is counted again with its element.
    """

    def column(name: str) -> np.ndarray:
        return rows.field(name).flatten().to_numpy()

    atoms = ragged.lengths(rows.field("numbers"))
    centre, neighbour = (ragged.indices(rows.field(name), atoms).numpy() for name in ("centre", "neighbour"))
    numbers, bonds = column("numbers").astype(np.uint64), column("weight").round().astype(np.uint64)
    is_metal, owners, shares = column("metal_share") > 0, ragged.owners(atoms), column("share").astype(float)
    facts = column("atom_facts").reshape(-1, ATOM_TABLES["atom_facts"])[:, _FACTS] > 0.5
    marks = _mixed(numbers * ~is_metal * 256 + np.packbits(facts, axis=1)[:, 0])
    owners, shares = (np.concatenate([own, own[is_metal]]) for own in (owners, shares))
    found = []
    for _ in range(radii):
        keys = np.concatenate([marks, _mixed(marks + numbers)[is_metal]]) % _KEYS
        counted = sparse.csr_array((shares, (owners, keys.astype(np.int64))), shape=(len(rows), _KEYS))
        counted.data = np.sqrt(counted.data / counted.sum(1).repeat(np.diff(counted.indptr)))
        found.append(counted)
        np.add.at(marks, centre, bonds * _mixed(marks)[neighbour])
        marks = _mixed(marks)
    return found


def own_columns(tables: list[sparse.csr_array]) -> tuple[np.ndarray, list[sparse.csr_array]]:
    """The keys that occur in any of the tables, and the tables with only those columns."""
    keys = np.unique(np.concatenate([[], *(table.indices for table in tables)])).astype(np.int32)
    return keys, [among(table, keys) for table in tables]


def among(counted: sparse.csr_array, keys: np.ndarray) -> sparse.csr_array:
    """With a column for each of the sorted `keys`, and no other."""
    places = np.searchsorted(keys, counted.indices).clip(max=len(keys) - 1)
    values = counted.data * (keys[places] == counted.indices)
    return sparse.csr_array((values, places, counted.indptr), shape=(counted.shape[0], len(keys)))


def _mixed(bits: np.ndarray) -> np.ndarray:
    """Stored models rely on this hash, which is SplitMix64's."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)
