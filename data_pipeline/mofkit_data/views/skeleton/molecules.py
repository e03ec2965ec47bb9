"""The skeleton of a MOFid: each distinct building block once, with no bonds between them."""

import math
import zlib
from functools import lru_cache
from itertools import accumulate

import numpy as np
from rdkit import Chem

from mofkit_data.chem.binding_sites import NITROGEN_DONORS, site_pattern
from mofkit_data.chem.block_atoms import BlockGraph, block_graph, metals_of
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
    Chem.Atom.IsInRing,
    Chem.Atom.GetHybridization,
    Chem.Atom.GetFormalCharge,
    Chem.Atom.GetNumRadicalElectrons,
)
_BOND_QUERIES = Chem.Bond.GetBondTypeAsDouble, Chem.Bond.GetIsConjugated, Chem.Bond.IsInRing
_CHEMISTRY, _PLACES, _SIZES = 6, 4, 6
_OXYANION = site_pattern("carboxylate", "phosphonate")
_DONOR = site_pattern(*NITROGEN_DONORS, "bridgehead", "phenolate")
_CRYSTAL_COLUMNS = 6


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


@lru_cache(maxsize=2**14)
def _is_linker(fragment: str) -> bool:
    return not metals_of(fragment) and 6 in block_graph(fragment).numbers.tolist()


@lru_cache(maxsize=2**13)
def _block(fragment: str) -> Skeleton:
    mol, graph = molecule(fragment), block_graph(fragment)
    atoms, bonds, numbers, hydrogens, centre, neighbour = graph
    of_atoms = np.array([[*map(query, atoms)] for query in _ATOM_QUERIES], np.int64)
    of_bonds = np.array([[*map(query, bonds)] for query in _BOND_QUERIES], float)
    rings = np.zeros((2, len(bonds), len(RING_SIZES)), bool)
    for ring in mol.GetRingInfo().BondRings():
        if len(ring) in RING_SIZES:
            rings[:, ring, RING_SIZES.index(len(ring))] = True
    steps, sites, anions, donors = _sites(mol, graph)
    atom_facts, kinds, size = _atom_facts(numbers, of_atoms, steps, sites, anions, donors)
    bond_facts, coupling = _bond_facts(of_bonds)
    valence = hydrogens + np.bincount(centre[~is_metal(numbers)[neighbour]], minlength=len(atoms))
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
        rings=rings.reshape(len(centre), len(RING_SIZES)),
        bond_facts=bond_facts,
        stretch=np.zeros(len(centre)),
        bond_shape=np.zeros((len(centre), 0)),
        overall=size,
    )


def _mark(fragment: str) -> int:
    return zlib.crc32(fragment.encode()) << 16


def _sites(mol: Chem.Mol, graph: BlockGraph) -> tuple[np.ndarray, np.ndarray, int, int]:
    """The bonds from each site that binds metals to each atom; the sites; the counts of anions and donors."""
    anions, donors = ([atom for (atom,) in mol.GetSubstructMatches(form)] for form in (_OXYANION, _DONOR))
    sites = anions if len(anions) > 1 else anions + donors
    return graph.steps(sites), np.array(sites, np.int64), len(anions), len(donors)


@kernel
def _atom_facts(
    numbers: np.ndarray, queried: np.ndarray, steps: np.ndarray, sites: np.ndarray, anions: int, donors: int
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
        row, hybrid = facts[atom], queried[2, atom]
        row[0], row[1], row[2], row[3] = queried[0, atom], queried[1, atom], hybrid == _SP, hybrid == _SP2
        row[4], row[5] = queried[3, atom], min(queried[4, atom], 1)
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
def _bond_facts(queried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From both ends: each bond's order, whether it is conjugated and in a ring; and its π coupling."""
    bonds = queried.shape[1]
    facts, coupling = np.zeros((2 * bonds, len(_ORDERS) + 2), np.bool_), np.zeros(2 * bonds)
    for row in range(2 * bonds):
        for column in range(len(_ORDERS)):
            if queried[0, row % bonds] == _ORDERS[column]:
                facts[row, column], coupling[row] = True, _COUPLINGS[column]
        facts[row, -2], facts[row, -1] = queried[1, row % bonds] > 0, queried[2, row % bonds] > 0
    return facts, coupling
