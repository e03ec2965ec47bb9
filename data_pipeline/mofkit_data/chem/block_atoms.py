"""The atoms of a building block: their elements, and the bonds that lie between them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from mofkit_data.chem.fragment import RECENT_BLOCKS, molecule
from mofkit_data.compiled import expect, kernel
from mofkit_data.crystal.bonds import is_metal

CARBOXYLATE = re.compile(r"C\(=O\)\[O-\]|O=C\(\[O-\]\)")
"""As canonical SMILES write it. Most linkers can be judged by this, without reading them as molecules."""
_MAY_BE_A_METAL = re.compile(r"\[(?![CNOScnos][^a-z])")


class BlockGraph(NamedTuple):
    """Each bond is listed from its first end, and then each from its second. Shared: do not edit."""

    atoms: list[Chem.Atom]
    bonds: list[Chem.Bond]
    numbers: np.ndarray
    hydrogens: np.ndarray
    centre: np.ndarray
    neighbour: np.ndarray

    def steps(self, starts: Sequence[int] | np.ndarray) -> np.ndarray:
        """(starts, atoms): the bonds on the shortest way. RDKit's distance matrix takes cubic time."""
        expect(len(starts) * len(self.atoms))
        return _steps(len(self.atoms), self.centre, self.neighbour, np.asarray(starts, np.int64))


@lru_cache(maxsize=RECENT_BLOCKS)
def block_graph(fragment: str) -> BlockGraph:
    atoms, bonds = atoms_and_bonds(molecule(fragment))
    first, second = [*map(Chem.Bond.GetBeginAtomIdx, bonds)], [*map(Chem.Bond.GetEndAtomIdx, bonds)]
    columns = [*map(Chem.Atom.GetAtomicNum, atoms)], [*map(Chem.Atom.GetTotalNumHs, atoms)]
    ends = first + second, second + first
    return BlockGraph(atoms, bonds, *np.array(columns, np.int64), *np.array(ends, np.int64))


def atoms_and_bonds(mol: Chem.Mol) -> tuple[list[Chem.Atom], list[Chem.Bond]]:
    # RDKit's own iterators are several times slower.
    atoms, bonds = range(mol.GetNumAtoms()), range(mol.GetNumBonds())
    return [*map(mol.GetAtomWithIdx, atoms)], [*map(mol.GetBondWithIdx, bonds)]


@lru_cache(maxsize=2**16)
def metals_of(fragment: str) -> tuple[int, ...]:
    if not _MAY_BE_A_METAL.search(fragment):
        return ()
    numbers = block_graph(fragment).numbers
    return tuple(numbers[is_metal(numbers)].tolist())


def matches(mol: Chem.Mol, pattern: Chem.Mol) -> set[int]:
    """The first atom of each match."""
    found = mol.GetSubstructMatches(pattern, uniquify=False, maxMatches=8 * mol.GetNumAtoms())
    return {atoms[0] for atoms in found}


@kernel
def _steps(atoms: int, centre: np.ndarray, neighbour: np.ndarray, starts: np.ndarray) -> np.ndarray:
    # The bonds of each atom form a linked list.
    latest, earlier = np.full(atoms, -1), np.empty(len(centre), np.int64)
    for bond in range(len(centre)):
        earlier[bond], latest[centre[bond]] = latest[centre[bond]], bond
    steps, queue = np.full((len(starts), atoms), -1), np.empty(atoms, np.int64)
    for row in range(len(starts)):
        steps[row, starts[row]], queue[0], done, found = 0, starts[row], 0, 1
        while done < found:
            bond = latest[queue[done]]
            while bond >= 0:
                if steps[row, neighbour[bond]] < 0:
                    steps[row, neighbour[bond]], queue[found] = steps[row, queue[done]] + 1, neighbour[bond]
                    found += 1
                bond = earlier[bond]
            done += 1
    return steps
