"""Small frameworks built atom by atom, whose answers are known."""

import gemmi
import numpy as np
from rdkit import Chem
from rdkit.Chem import AllChem

from mofkit_data.crystal.structure import Structure


def crystal(cell, atoms):
    """From cell lengths and (symbol, position in Å) pairs."""
    lengths = np.broadcast_to(cell, 3).astype(float)
    numbers = np.array([gemmi.Element(symbol).atomic_number for symbol, _ in atoms])
    return Structure(np.diag(lengths), np.array([place for _, place in atoms]) / lengths % 1, numbers)


def moved(atoms, step):
    return [(symbol, np.add(place, step)) for symbol, place in atoms]


def along(axis, atoms):
    """Turn atoms that lie along x onto another axis."""
    return [(symbol, np.roll(place, axis)) for symbol, place in atoms]


def chain_of(smiles):
    """A chain of zinc and a molecule, through the two atoms marked :1, each at the end of a straight bond."""
    mol = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(mol, randomSeed=0)
    AllChem.MMFFOptimizeMolecule(mol)
    places = mol.GetConformer().GetPositions()
    ends = []
    for atom in (atom for atom in mol.GetAtoms() if atom.GetAtomMapNum()):
        outward = sum(places[atom.GetIdx()] - places[other.GetIdx()] for other in atom.GetNeighbors())
        ends.append(places[atom.GetIdx()] + 2.0 * outward / np.linalg.norm(outward))
    axes = np.linalg.svd([ends[1] - ends[0]]).Vh
    atoms = [("Zn", ends[0]), *((atom.GetSymbol(), places[atom.GetIdx()]) for atom in mol.GetAtoms())]
    return crystal((np.linalg.norm(ends[1] - ends[0]), 30, 30), [(s, axes @ p) for s, p in atoms])


PYRAZINE_EDGE = 7.0


def pyrazine_net(axes):
    """One iron atom, joined to its images by pyrazine along the first `axes` axes."""
    ring = [("N", (2.1, 0, 0)), ("N", (4.9, 0, 0))]
    for side in (-1, 1):
        ring += [("C", (x, 1.14 * side, 0)) for x in (2.8, 4.2)]
        ring += [("H", (x, 2.07 * side, 0)) for x in (2.25, 4.75)]
    tilted = [(symbol, (x, y * 0.5**0.5, y * 0.5**0.5)) for symbol, (x, y, _) in ring]
    return [("Fe", (0, 0, 0))] + [atom for axis in range(axes) for atom in along(axis, tilted)]


MOF5_EDGE = 12.9


def mof5():
    """Zn4O and terephthalate. Neighbouring clusters are mirror images, so the cell holds eight."""
    atoms = [("O", (0, 0, 0))]
    atoms += [("Zn", 1.12 * np.array([x, y, x * y])) for x in (-1, 1) for y in (-1, 1)]
    half = [("C", (3.0, 0)), ("C", (4.5, 0))]
    half += [(symbol, (x, side * y)) for symbol, x, y in _BDC_SIDE for side in (-1, 1)]
    for axis in range(3):
        for way in (-1, 1):
            placed = [(s, (way * (x + 0.55), y * 0.5**0.5, way * y * 0.5**0.5)) for s, (x, y) in half]
            atoms += along(axis, placed)
    corners = np.array(np.meshgrid([0, 1], [0, 1], [0, 1])).reshape(3, -1).T
    return [(s, np.multiply(p, 1 - 2 * corner) + MOF5_EDGE * corner) for corner in corners for s, p in atoms]


_BDC_SIDE = (("O", 2.42, 1.12), ("C", 5.2, 1.21), ("H", 4.66, 2.15))
