"""Write a building block as SMILES."""

from functools import lru_cache
from itertools import chain

import numpy as np
from rdkit import Chem, rdBase

from mofkit_data.chem.fragment import canonical_smiles
from mofkit_data.crystal.refinement import refine
from mofkit_data.errors import InputError
from mofkit_data.identify.bond_orders import Lewis
from mofkit_data.identify.framework import Framework
from mofkit_data.identify.valence import Atom, describe_atoms

Bond = tuple[int, int]
_MAX_ATOMS = 2_000
_MAX_RINGS = 300
_PLACES = 2 ** np.array([0, 32, 16, 8])  # Of an `Atom`'s fields in one number.
_ORDERS = {1: Chem.BondType.SINGLE, 2: Chem.BondType.DOUBLE, 3: Chem.BondType.TRIPLE}


def by_smiles(
    framework: Framework, blocks: list[set[int]], infer_hydrogens: bool
) -> dict[str, list[set[int]]]:
    """The blocks, by what they are. Of those whose atoms are bonded alike, only the first is written."""
    atoms, edges = describe_atoms(framework, infer_hydrogens), framework.edges
    owner = np.zeros(len(atoms), np.int64)
    owner[np.fromiter(chain(*blocks), np.int64)] = np.arange(1, len(blocks) + 1).repeat([*map(len, blocks)])
    inside = edges.where((owner[edges.tail] == owner[edges.head]) & (owner[edges.tail] > 0))
    classes = refine(atoms @ _PLACES, inside.tail, inside.head).tolist()
    written: dict[tuple[int, ...], str] = {}
    found: dict[str, list[set[int]]] = {}
    for block in blocks:
        if (key := tuple(sorted(map(classes.__getitem__, block)))) not in written:
            kinds = dict(zip(block, map(Atom._make, atoms.take([*block], 0).tolist()), strict=True))
            written[key] = _block_smiles(kinds, inside.neighbours(block))
        found.setdefault(written[key], []).append(block)
    return found


def _block_smiles(atoms: dict[int, Atom], around: dict[int, list[int]]) -> str:
    index = {atom: i for i, atom in enumerate(_usual_order(atoms, around))}
    bonds = {
        (index[atom], index[other]) for atom in atoms for other in around[atom] if index[atom] < index[other]
    }
    if len(atoms) > _MAX_ATOMS or len(bonds) - len(atoms) >= _MAX_RINGS:
        raise InputError(
            f"a building block has {len(atoms):,} atoms and {len(bonds) - len(atoms) + 1:,} rings, past the "
            f"limit of {_MAX_ATOMS:,} and {_MAX_RINGS}; the CIF may hold unresolved disorder"
        )
    try:
        with rdBase.BlockLogs():
            return skeleton_smiles(tuple(atoms[atom] for atom in index), tuple(sorted(bonds)))
    except ValueError as error:
        raise InputError("a building block has no SMILES; the CIF may hold unresolved disorder") from error


def _usual_order(atoms: dict[int, Atom], around: dict[int, list[int]]) -> list[int]:
    """A cheap order that copies of a block nearly always share, so that they meet in the cache."""
    colour = {atom: hash(kind) for atom, kind in atoms.items()}
    for _ in range(4):
        colour = {
            atom: hash((own, sum(map(colour.__getitem__, around[atom])))) for atom, own in colour.items()
        }
    order = [min(colour, key=colour.__getitem__)]
    seen = set(order)
    for atom in order:
        new = sorted(set(around[atom]) - seen, key=colour.__getitem__)
        order += new
        seen.update(new)
    return order


@lru_cache(maxsize=20_000)
def skeleton_smiles(atoms: tuple[Atom, ...], bonds: tuple[Bond, ...]) -> str:
    mol = _skeleton(atoms, bonds)
    rank = list(Chem.CanonicalRankAtoms(mol, includeChirality=False))
    by_rank = sorted(range(len(atoms)), key=rank.__getitem__)
    bonded: list[list[int]] = [[] for _ in atoms]
    for one, other in bonds:
        bonded[rank[one]].append(rank[other])
        bonded[rank[other]].append(rank[one])
    lewis = Lewis([atoms[i] for i in by_rank], [sorted(around) for around in bonded])
    for (one, other), order in lewis.orders.items():
        mol.GetBondBetweenAtoms(by_rank[one], by_rank[other]).SetBondType(_ORDERS[order])
    for i, kind in enumerate(atoms):
        atom = mol.GetAtomWithIdx(i)
        atom.SetIsotope(0)
        atom.SetNumExplicitHs(kind.hydrogens + kind.saturable * lewis.free[rank[i]])
        atom.SetFormalCharge(lewis.charges.get(rank[i], 0))
    mol.UpdatePropertyCache(strict=False)
    Chem.AssignRadicals(mol)
    return canonical_smiles(Chem.MolToSmiles(mol, canonical=False))


def _skeleton(atoms: tuple[Atom, ...], bonds: tuple[Bond, ...]) -> Chem.RWMol:
    mol = Chem.RWMol()
    for kind in atoms:
        atom = Chem.Atom(kind.number)
        atom.SetNoImplicit(True)
        atom.SetNumExplicitHs(kind.hydrogens)
        atom.SetIsotope(2 * kind.free + kind.saturable)  # For the ranking alone.
        mol.AddAtom(atom)
    for one, other in bonds:
        mol.AddBond(one, other, Chem.BondType.SINGLE)
    mol.UpdatePropertyCache(strict=False)
    return mol
