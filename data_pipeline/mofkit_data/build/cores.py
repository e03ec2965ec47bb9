"""A node's SMILES as a core of metals and bridges, and what hangs on it."""

from functools import lru_cache
from typing import NamedTuple

from rdkit import Chem

from mofkit_data.chem.block_atoms import block_graph, metals_of
from mofkit_data.chem.fragment import molecule
from mofkit_data.crystal.bonds import is_metal

_METAL, _BRIDGE = 30, 8  # They stand for any.


class Atom(NamedTuple):
    number: int
    hydrogens: int = 0
    terminals: "tuple[Atom, ...]" = ()
    """The water, hydroxide or halide on a metal."""


class Core(NamedTuple):
    atoms: tuple[Atom, ...]
    """The metals come first."""
    bonds: tuple[tuple[int, int], ...]
    """None is between two metals, and a paddlewheel has none at all."""
    metals: int

    @property
    def identity(self) -> frozenset[str]:
        """The same whatever hangs on the core, and whether or not its metals count as bonded."""
        smiles = Chem.MolToSmiles(_bare([atom.number for atom in self.atoms], self.bonds))
        return frozenset(smiles.split("."))


def is_node(fragment: str) -> bool:
    return bool(metals_of(fragment)) and 6 not in block_graph(fragment).numbers


@lru_cache(maxsize=2**10)
def core_of(fragment: str) -> Core:
    """Hydrides are left out: in MOFids they are hydrogens that a builder put too near."""
    mol = molecule(fragment)
    numbers = block_graph(fragment).numbers
    metal = is_metal(numbers)
    near = [
        [other.GetIdx() for other in atom.GetNeighbors() if numbers[other.GetIdx()] > 1]
        for atom in mol.GetAtoms()
    ]
    own = [int(metal.argmax())]
    for atom in own:
        own += [other for other in near[atom] if other not in own]
    kept = sorted(
        (atom for atom in own if metal[atom] or len(near[atom]) > 1), key=lambda atom: not metal[atom]
    )

    def described(index: int) -> Atom:
        terminals = sorted(described(other) for other in near[index] if other not in kept)
        hydrogens = 0 if metal[index] else mol.GetAtomWithIdx(index).GetTotalNumHs()
        return Atom(int(numbers[index]), hydrogens, tuple(terminals))

    bonds = [
        (place, kept.index(other))
        for place, atom in enumerate(kept)
        for other in near[atom]
        if other in kept[place:] and not metal[other]
    ]
    return Core(tuple(map(described, kept)), tuple(bonds), int(metal[kept].sum()))


def pattern(metals: int, count: int, bonds: tuple[tuple[int, int], ...]) -> Chem.Mol:
    """A core whatever its elements."""
    return _bare([_METAL] * metals + [_BRIDGE] * (count - metals), bonds)


def _bare(numbers: list[int], bonds: tuple[tuple[int, int], ...]) -> Chem.Mol:
    mol = Chem.RWMol()
    for number in numbers:
        atom = Chem.Atom(number)
        atom.SetNoImplicit(True)
        mol.AddAtom(atom)
    for one, other in bonds:
        mol.AddBond(one, other, Chem.BondType.SINGLE)
    mol.UpdatePropertyCache(strict=False)
    return mol
