"""A molecule's first coordinates: RDKit shapes each ring system, and the parts are joined stretched out.

Embedding a long linker whole is slower, and leaves its arms bent.
"""

from functools import lru_cache

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor, rdDistGeom

from mofkit_data.build.model import FIXED, lone_molecule, settled
from mofkit_data.build.organic import TETRAHEDRAL, Skeleton
from mofkit_data.build.terms import BOND, TERM, unit
from mofkit_data.errors import InputError

_THIRD = np.sqrt(3) / 2
# The directions of an atom's bonds, for each geometry.
_DIRECTIONS = (
    np.array([[1.0, 0, 0], [-1, 0, 0]]),
    np.array([[1.0, 0, 0], [-0.5, _THIRD, 0], [-0.5, -_THIRD, 0]]),
    unit(np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])),
    np.repeat(np.eye(3), 2, axis=0) * np.tile([1, -1], 3)[:, None],
)
_ELEMENT_OF_DEGREE = {5: 15, 6: 16}
_RING_STEPS = 300


def stretched(skeleton: Skeleton, backbone: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each torsion is 180°, along the `backbone` if it can be. Side chains leave a ring's plane."""
    around, parts = skeleton.around, _parts(skeleton)
    rank = 100 * backbone + np.array([len(near) for near in around])
    first = int(np.argmax(rank))
    positions, queue = np.zeros((len(around), 3)), [(first, -1, np.array([0.3, 0.5, 0.8]))]
    for atom, parent, inherited in queue:
        own, places = parts[atom]
        if parent >= 0:
            axis = unit(positions[atom] - positions[parent])
            near = _side(positions, parent, atom, around, rank)
            inherited = near if near.any() else inherited
            drawn = unit(places[atom] - places[parent])
            far = _side(places, atom, parent, around, rank)
            wanted = _frame(axis, -inherited)
            if _leaves_plane(skeleton, parent, atom) and not backbone[atom]:
                turn = random.choice([-1.2, 1.2])
                wanted = _frame(axis, np.cos(turn) * wanted[1] + np.sin(turn) * wanted[2])
            rotation = _frame(drawn, far if far.any() else np.array([0.3, 0.5, 0.8])).T @ wanted
            places = (places - places[atom]) @ rotation + positions[atom]
        reached = [
            (other, inner) for inner in own for other in around[inner] if other not in own and other != parent
        ]
        placed = [*own, *(other for other, _ in reached)]
        positions[placed] = places[placed]
        queue += [(other, inner, inherited) for other, inner in reached if len(around[other]) > 1]
    return positions


def _leaves_plane(skeleton: Skeleton, parent: int, atom: int) -> bool:
    return bool(skeleton.rings[parent]) and any(
        other != parent and skeleton.numbers[other] > 1 for other in skeleton.around[atom]
    )


def _side(
    positions: np.ndarray, atom: int, across: int, around: list[list[int]], rank: np.ndarray
) -> np.ndarray:
    """From the bond towards the atom's foremost other neighbour, or 0 if that lies in line."""
    other = max((one for one in around[atom] if one != across), key=rank.__getitem__)
    axis, arm = unit(positions[across] - positions[atom]), positions[other] - positions[atom]
    arm = arm - (arm @ axis) * axis
    return arm * (arm @ arm > 0.1)


def _frame(axis: np.ndarray, side: np.ndarray) -> np.ndarray:
    (a, b, c), (x, y, z) = axis.tolist(), unit(side - (side @ axis) * axis).tolist()
    return np.array([[a, b, c], [x, y, z], [b * z - c * y, c * x - a * z, a * y - b * x]])


def _parts(skeleton: Skeleton) -> dict[int, tuple[set[int], np.ndarray]]:
    """For each inner atom: its ring system or itself, and the places of those and their neighbours."""
    count, parts = len(skeleton.numbers), dict[int, tuple[set[int], np.ndarray]]()
    for system in skeleton.ring_systems:
        atoms = sorted(system) + [
            other for atom in sorted(system) for other in skeleton.around[atom] if other not in system
        ]
        local = np.full(count, -1)
        local[atoms] = np.arange(len(atoms))
        table = skeleton.terms[(local[skeleton.terms["atoms"]] >= 0).all(axis=1)]
        table["atoms"] = local[table["atoms"]]
        places = np.zeros((count, 3))
        places[atoms] = _ring_system(
            table.tobytes(),
            all(
                skeleton.geometry[atom] < TETRAHEDRAL
                or len(skeleton.around[atom]) < 3
                or skeleton.is_metal[atom]
                for atom in system
            ),
        )
        parts |= dict.fromkeys(system, (system, places))
    for atom, near in enumerate(skeleton.around):
        if atom not in parts and len(near) > 1:
            places = np.zeros((count, 3))
            lengths = np.array([[skeleton.length(atom, other)] for other in near])
            places[near] = _DIRECTIONS[skeleton.geometry[atom]][: len(near)] * lengths
            parts[atom] = {atom}, places
    return parts


@lru_cache(maxsize=2**12)
def _ring_system(packed_terms: bytes, is_flat: bool) -> np.ndarray:
    """RDKit sees only which atoms are bonded, as the SMILES' valences may be impossible."""
    table = np.frombuffer(packed_terms, TERM).copy()
    bonds = table["atoms"][table["kind"] == BOND, :2]
    mol = Chem.RWMol()
    for degree in np.bincount(bonds.ravel()).tolist():
        atom = Chem.Atom(_ELEMENT_OF_DEGREE.get(degree, 6))
        atom.SetNoImplicit(True)
        atom.SetHybridization(Chem.HybridizationType.SP2 if is_flat else Chem.HybridizationType.SP3)
        mol.AddAtom(atom)
    for one, other in bonds.tolist():
        mol.AddBond(one, other, Chem.BondType.SINGLE)
    mol.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(mol)
    found = []
    for seed in range(1, 2 if is_flat else 4):
        start = _drawn(mol, is_flat, seed) + np.random.default_rng(seed).normal(
            0, 0.01, (mol.GetNumAtoms(), 3)
        )
        model, energy, _ = settled(
            lone_molecule(start, np.zeros(len(start), int), table), _RING_STEPS, FIXED, FIXED
        )
        found.append((energy, model.positions))
    return min(found, key=lambda pair: pair[0])[1]


def _drawn(mol: Chem.Mol, is_flat: bool, seed: int) -> np.ndarray:
    with rdBase.BlockLogs():
        if is_flat:
            rdDepictor.Compute2DCoords(mol, useRingTemplates=True)
        else:
            settings = rdDistGeom.EmbedParameters()
            settings.randomSeed, settings.maxIterations = seed, 10
            settings.enforceChirality, settings.ignoreSmoothingFailures = False, True
            try:
                embedded = rdDistGeom.EmbedMolecule(mol, settings) >= 0
            except (Chem.MolSanitizeException, RuntimeError):
                raise InputError("a linker has an atom with too many bonds") from None
            if not embedded:  # Too strained for RDKit. A crumpled drawing may still relax.
                rdDepictor.Compute2DCoords(mol)
                return mol.GetConformer().GetPositions() + np.random.default_rng(seed).normal(
                    0, 0.4, (mol.GetNumAtoms(), 3)
                )
    return mol.GetConformer().GetPositions()
