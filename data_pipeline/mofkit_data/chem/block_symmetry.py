"""The symmetry count of a linker: how many of its largest parts are exchanged by its automorphisms."""

import numpy as np
from rdkit import Chem

from mofkit_data.chem.block_atoms import block_graph
from mofkit_data.chem.fragment import molecule
from mofkit_data.crystal.parts import parts_of


def symmetry_count(fragment: str) -> int:
    """Take away the atoms that every automorphism fixes, and look at the largest connected part that is left.

    The count is the size of the smallest orbit that meets that part. Lone atoms, such as the two oxygens of
    a carboxylate, are no part; a molecule with no part has the count 1.
    """
    graph = block_graph(fragment)
    orbit = np.array([*Chem.CanonicalRankAtoms(molecule(fragment), breakTies=False, includeChirality=False)])
    size = np.bincount(orbit)[orbit]
    moved = (size[graph.centre] > 1) & (size[graph.neighbour] > 1)
    if not moved.any():
        return 1
    centre = graph.centre[moved]
    part = parts_of(len(size), centre, graph.neighbour[moved], np.zeros_like(centre)).first
    atoms, smallest = np.bincount(part, minlength=len(size)), size.copy()
    np.minimum.at(smallest, part, size)
    return int(smallest[atoms == atoms.max()].max())
