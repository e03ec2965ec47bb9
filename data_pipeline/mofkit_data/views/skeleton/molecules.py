"""The skeleton of a MOFid: each distinct building block once, with no bonds between them."""

import math
import zlib
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from mofkit_data.chem.binding_sites import NITROGEN_DONORS, site_pattern
from mofkit_data.chem.block_atoms import block_graph, metals_of
from mofkit_data.chem.fragment import KNOWN_BLOCKS, RECENT_BLOCKS
from mofkit_data.chem.mofid import MOFid, molecule
from mofkit_data.compiled import kernel
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.refinement import refine
from mofkit_data.views.skeleton.graph import RING_SIZES, Skeleton
from mofkit_data.views.skeleton.orbitals import orbital_features

# Of single, aromatic, double and triple bonds.
_ORDERS, _COUPLINGS = np.array([1, 1.5, 2, 3]), np.array([0.85, 1.0, 1.1, 1.2])
_SP, _SP2 = int(Chem.HybridizationType.SP), int(Chem.HybridizationType.SP2)
_ATOM_QUERIES = (
    Chem.Atom.GetIsAromatic,
    Chem.Atom.GetHybridization,
    Chem.Atom.GetFormalCharge,
    Chem.Atom.GetNumRadicalElectrons,
)
_BOND_QUERIES = Chem.Bond.GetBondTypeAsDouble, Chem.Bond.GetIsConjugated
_CHEMISTRY, _PLACES, _SIZES = 6, 4, 6
_OXYANION = site_pattern("carboxylate", "phosphonate")
_DONOR = site_pattern(*NITROGEN_DONORS, "bridgehead", "phenolate")
_CRYSTAL_COLUMNS = 6
_RING_BITS = {size: 1 << place for place, size in enumerate(RING_SIZES)}
_OTHER_RING = 1 << len(RING_SIZES)


def molecular_skeleton(mofid: MOFid) -> Skeleton:
    blocks = [*map(_block, mofid.fragments)]
    *starts, atoms = accumulate((len(block.numbers) for block in blocks), initial=0)
    start = np.array(starts).repeat([len(block.centre) for block in blocks])
    linkers = [
        block.overall.tolist()
        for block, part in zip(blocks, mofid.fragments, strict=True)
        if _is_linker(part)
    ]
    counts = [mofid.catenation or 0, len(linkers), len(blocks) - len(linkers), atoms / 20]
    sizes = [*zip(*linkers or [[0.0] * _SIZES], strict=True)]
    overall = [0.0] * _CRYSTAL_COLUMNS + [*map(math.log1p, counts)]
    overall += [*map(min, sizes), *(sum(size) / len(size) for size in sizes), *map(max, sizes)]
    joined = Skeleton(*map(np.concatenate, zip(*blocks, strict=True)))
    return joined._replace(
        centre=joined.centre + start, neighbour=joined.neighbour + start, overall=np.array(overall)
    )


@lru_cache(maxsize=KNOWN_BLOCKS)
def _is_linker(fragment: str) -> bool:
    return not metals_of(fragment) and 6 in block_graph(fragment).numbers.tolist()


class _Queried(NamedTuple):
    atoms: np.ndarray
    """A row for each of `_ATOM_QUERIES`."""
    bonds: np.ndarray
    rings: np.ndarray
    """For each bond, the bits of its rings' sizes."""
    sites: np.ndarray
    """The atoms that bind metals."""
    anions: int
    donors: int


@lru_cache(maxsize=RECENT_BLOCKS)
def _queried(fragment: str) -> _Queried:
    mol, (atoms, bonds, *_) = molecule(fragment), block_graph(fragment)
    rings = [0] * len(bonds)
    for ring in mol.GetRingInfo().BondRings():
        bit = _RING_BITS.get(len(ring), _OTHER_RING)
        for bond in ring:
            rings[bond] |= bit
    anions, donors = ([atom for (atom,) in mol.GetSubstructMatches(form)] for form in (_OXYANION, _DONOR))
    return _Queried(
        np.array([[*map(query, atoms)] for query in _ATOM_QUERIES], np.int64),
        np.array([[*map(query, bonds)] for query in _BOND_QUERIES], float),
        np.array(rings, np.int64),
        np.array(anions if len(anions) > 1 else anions + donors, np.int64),
        len(anions),
        len(donors),
    )


@lru_cache(maxsize=KNOWN_BLOCKS)
def _block(fragment: str) -> Skeleton:
    graph, (of_atoms, of_bonds, ring_bits, sites, anions, donors) = block_graph(fragment), _queried(fragment)
    _, _, numbers, hydrogens, centre, neighbour = graph
    bond_facts, rings, coupling, cyclic = _bond_facts(of_bonds, ring_bits, centre, len(numbers))
    atom_facts, kinds, size = _atom_facts(
        numbers, of_atoms, cyclic, graph.steps(sites), sites, anions, donors
    )
    valence = hydrogens + np.bincount(centre[~is_metal(numbers)[neighbour]], minlength=len(numbers))
    return Skeleton(
        numbers=numbers,
        hydrogens=hydrogens,
        # Atoms of unlike blocks differ in their block's size, and so are never merged.
        colours=refine((kinds * 128 + numbers) * 16 + hydrogens, centre, neighbour) + _mark(fragment),
        atom_facts=atom_facts,
        atom_shape=orbital_features(
            numbers, valence, centre, neighbour, np.zeros(len(centre), int), coupling
        ),
        centre=centre,
        neighbour=neighbour,
        rings=rings,
        bond_facts=bond_facts,
        stretch=np.zeros(len(centre)),
        bond_shape=np.zeros((len(centre), 0)),
        overall=size,
    )


BLOCK_STEPS = molecule, block_graph, _queried, _block, _is_linker


def _mark(fragment: str) -> int:
    return zlib.crc32(fragment.encode()) << 16


@kernel
def _atom_facts(
    numbers: np.ndarray,
    queried: np.ndarray,
    cyclic: np.ndarray,
    steps: np.ndarray,
    sites: np.ndarray,
    anions: int,
    donors: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each atom's chemistry, where it lies between the sites, and its block's size; a code for the first.

    A linker's length sets the size of the pores, and what hangs off its backbone fills them.
    """
    atoms, opposite, length, polar = len(numbers), np.zeros_like(sites), 0, 0
    for site in range(len(sites)):
        for other in range(len(sites)):
            if steps[site, sites[other]] > steps[site, sites[opposite[site]]]:
                opposite[site] = other
            length = max(length, steps[site, sites[other]])
    for number in numbers:
        polar += 7 <= number <= 9
    size = np.empty(_SIZES)
    measures = length / 2, atoms / 4, atoms / (length + 2), polar / (length + 2), float(anions), float(donors)
    for column, measure in enumerate(measures):
        size[column] = math.log1p(measure) * 2 - 2

    facts, kinds = np.zeros((atoms, _CHEMISTRY + _PLACES + _SIZES)), np.zeros_like(numbers)
    for atom in range(atoms):
        row, hybrid = facts[atom], queried[1, atom]
        row[0], row[1], row[2], row[3] = queried[0, atom], cyclic[atom], hybrid == _SP, hybrid == _SP2
        row[4], row[5] = queried[2, atom], min(queried[3, atom], 1)
        for column in range(_CHEMISTRY):
            kinds[atom] += int(row[column]) * (1 << 4 * column)
        if len(sites):
            detour, nearest, farthest = 2 * atoms, atoms, -1
            for site in range(len(sites)):
                there, onward = steps[site, atom], steps[opposite[site], atom]
                detour = min(detour, there + onward - steps[site, sites[opposite[site]]])
                nearest, farthest = min(nearest, there), max(farthest, there)
            row[6], row[7], row[8], row[9] = detour == 0, detour / 4, nearest / 4, farthest / 8
        for column in range(_SIZES):
            row[_CHEMISTRY + _PLACES + column] = size[column]
    return facts, kinds, size


@kernel
def _bond_facts(
    queried: np.ndarray, ring_bits: np.ndarray, centre: np.ndarray, atoms: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From both ends: each bond's order, whether it is conjugated and in a ring; its rings; its π coupling.

    And whether each atom is in a ring.
    """
    facts, coupling = np.zeros((len(centre), len(_ORDERS) + 2), np.bool_), np.zeros(len(centre))
    rings, cyclic = np.zeros((len(centre), len(RING_SIZES)), np.bool_), np.zeros(atoms, np.bool_)
    for row in range(len(centre)):
        bond = row % len(ring_bits)
        for column in range(len(_ORDERS)):
            if queried[0, bond] == _ORDERS[column]:
                facts[row, column], coupling[row] = True, _COUPLINGS[column]
        facts[row, -2], facts[row, -1] = queried[1, bond] > 0, ring_bits[bond] > 0
        cyclic[centre[row]] |= facts[row, -1]
        for column in range(len(RING_SIZES)):
            rings[row, column] = ring_bits[bond] >> column & 1
    return facts, rings, coupling, cyclic
