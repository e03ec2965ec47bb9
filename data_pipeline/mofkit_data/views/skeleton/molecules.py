"""The skeleton of a MOFid: each distinct building block once, with no bonds between them."""

import zlib
from functools import lru_cache

import numpy as np
from rdkit import Chem

from mofkit_data.chem.binding_sites import NITROGEN_DONORS, site_pattern
from mofkit_data.chem.block_atoms import atomic_numbers, bond_steps
from mofkit_data.chem.mofid import MOFid, molecule
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.refinement import refine
from mofkit_data.views.skeleton.graph import RING_SIZES, Skeleton
from mofkit_data.views.skeleton.orbitals import orbital_features

_COUPLINGS = {
    Chem.BondType.SINGLE: 0.85,
    Chem.BondType.AROMATIC: 1.0,
    Chem.BondType.DOUBLE: 1.1,
    Chem.BondType.TRIPLE: 1.2,
}
_HYBRIDS = (Chem.HybridizationType.SP, Chem.HybridizationType.SP2)
_OXYANION = site_pattern("carboxylate", "phosphonate")
_DONOR = site_pattern(*NITROGEN_DONORS, "bridgehead", "phenolate")
_CRYSTAL_COLUMNS = 6


def molecular_skeleton(mofid: MOFid) -> Skeleton:
    blocks = [_block(fragment) for fragment in mofid.fragments]
    joined = Skeleton(*map(np.concatenate, zip(*blocks, strict=True)))
    atoms = [len(block.numbers) for block in blocks]
    starts = np.repeat(np.cumsum(atoms) - atoms, [len(block.centre) for block in blocks])
    linkers = [block.overall for block in blocks if 6 in block.numbers and not is_metal(block.numbers).any()]
    sizes = np.array(linkers or [np.zeros_like(blocks[0].overall)])
    counts = [mofid.catenation or 0, len(linkers), len(blocks) - len(linkers), sum(atoms) / 20]
    overall = [np.zeros(_CRYSTAL_COLUMNS), np.log1p(counts), sizes.min(0), sizes.mean(0), sizes.max(0)]
    return joined._replace(
        centre=joined.centre + starts, neighbour=joined.neighbour + starts, overall=np.concatenate(overall)
    )


@lru_cache(maxsize=2**13)
def _block(fragment: str) -> Skeleton:
    mol = molecule(fragment)
    atoms = [mol.GetAtomWithIdx(index) for index in range(mol.GetNumAtoms())]
    bonds = [mol.GetBondWithIdx(index) for index in range(mol.GetNumBonds())]
    numbers = atomic_numbers(mol)
    hydrogens = np.array([atom.GetTotalNumHs() for atom in atoms])
    chemistry = np.array([_atom_facts(atom) for atom in atoms])
    pairs = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], int).reshape(-1, 2)
    centre, neighbour = np.vstack([pairs, pairs[:, ::-1]]).T
    described = np.array([_bond_facts(bond) for bond in bonds] * 2, bool).reshape(-1, len(RING_SIZES) + 6)
    rings, bond_facts = np.hsplit(described, [len(RING_SIZES)])
    coupling = bond_facts[:, : len(_COUPLINGS)] @ np.array(list(_COUPLINGS.values()))
    valence = hydrogens + np.bincount(centre[~is_metal(numbers[neighbour])], minlength=len(atoms))
    places, size = _extent(mol, numbers)
    kinds = chemistry @ 16 ** np.arange(chemistry.shape[1])
    return Skeleton(
        numbers=numbers,
        hydrogens=hydrogens,
        # Atoms of unlike blocks differ in their block's size, and so are never merged.
        colours=refine((kinds * 128 + numbers) * 16 + hydrogens, centre, neighbour) + _mark(fragment),
        atom_facts=np.hstack([chemistry, places, np.tile(size, (len(atoms), 1))]),
        atom_shape=orbital_features(numbers, valence, centre, neighbour, np.zeros_like(centre), coupling),
        centre=centre,
        neighbour=neighbour,
        rings=rings,
        bond_facts=bond_facts,
        stretch=np.zeros(len(centre)),
        bond_shape=np.zeros((len(centre), 0)),
        overall=size,
    )


def _mark(fragment: str) -> int:
    return zlib.crc32(fragment.encode()) << 16


def _atom_facts(atom: Chem.Atom) -> list[int]:
    hybrids = [atom.GetHybridization() == hybrid for hybrid in _HYBRIDS]
    electrons = [atom.GetFormalCharge(), min(atom.GetNumRadicalElectrons(), 1)]
    return [atom.GetIsAromatic(), atom.IsInRing(), *hybrids, *electrons]


def _bond_facts(bond: Chem.Bond) -> list[bool]:
    orders = [bond.GetBondType() == order for order in _COUPLINGS]
    return [*map(bond.IsInRingSize, RING_SIZES), *orders, bond.GetIsConjugated(), bond.IsInRing()]


def _extent(mol: Chem.Mol, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each atom lies between the sites that bind metals, and the block's size.

    A linker's length sets the size of the pores, and what hangs off its backbone fills them.
    """
    anions, donors = (
        [atom for (atom,) in mol.GetSubstructMatches(pattern)] for pattern in (_OXYANION, _DONOR)
    )
    sites = anions if len(anions) > 1 else anions + donors
    places, length = np.zeros((len(numbers), 4)), 0
    if sites:
        steps = bond_steps(mol, sites)
        between = steps[:, sites]
        length = between.max()
        depth = (steps + steps[between.argmax(axis=1)] - between.max(axis=1)[:, None]).min(axis=0) / 2
        places = np.stack([depth == 0, depth / 2, steps.min(axis=0) / 4, steps.max(axis=0) / 8], axis=1)
    bulk = len(numbers) / (length + 2)
    polar = np.isin(numbers, (7, 8, 9)).sum() / (length + 2)
    return places, np.log1p([length / 2, len(numbers) / 4, bulk, polar, len(anions), len(donors)]) * 2 - 2
