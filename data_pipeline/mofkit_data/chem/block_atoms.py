"""The atoms of a building block: their elements, and the bonds that lie between them."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rdkit import Chem

from mofkit_data.chem.fragment import molecule
from mofkit_data.crystal.bonds import is_metal

CARBOXYLATE = re.compile(r"C\(=O\)\[O-\]|O=C\(\[O-\]\)")
"""As canonical SMILES write it. Most linkers can be judged by this, without reading them as molecules."""


def atomic_numbers(mol: Chem.Mol) -> np.ndarray:
    # RDKit's own iterators over atoms and bonds are slower.
    return np.array([mol.GetAtomWithIdx(index).GetAtomicNum() for index in range(mol.GetNumAtoms())])


@lru_cache(maxsize=2**16)
def metals_of(fragment: str) -> tuple[int, ...]:
    numbers = atomic_numbers(molecule(fragment))
    return tuple(numbers[is_metal(numbers)].tolist())


def matches(mol: Chem.Mol, pattern: Chem.Mol) -> set[int]:
    """The first atom of each match."""
    found = mol.GetSubstructMatches(pattern, uniquify=False, maxMatches=8 * mol.GetNumAtoms())
    return {atoms[0] for atoms in found}


def bond_steps(mol: Chem.Mol, starts: Sequence[int]) -> np.ndarray:
    """(starts, atoms): the bonds on the shortest way. RDKit's distance matrix takes cubic time."""
    around: list[list[int]] = [[] for _ in range(mol.GetNumAtoms())]
    for bond in map(mol.GetBondWithIdx, range(mol.GetNumBonds())):
        one, other = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        around[one].append(other)
        around[other].append(one)
    table = []
    for start in starts:
        steps, queue = [-1] * len(around), [start]
        steps[start] = 0
        for atom in queue:
            for other in around[atom]:
                if steps[other] < 0:
                    steps[other] = steps[atom] + 1
                    queue.append(other)
        table.append(steps)
    return np.array(table)
