"""What a share can belong to. A crystal's atoms and a MOFid's meet as the sites of the building blocks."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from mofkit_data.chem.block_atoms import block_graph, metals_of
from mofkit_data.chem.building_blocks import framework_of
from mofkit_data.elements import symbol
from mofkit_data.errors import InputError
from mofkit_data.identify import block_atoms
from mofkit_data.identify.blocks import building_blocks
from mofkit_data.mof import MOF

NODE, LINKER, LIGAND, PORE, OTHER = "node", "linker", "bound ligand", "pore", "other"
WHOLE = -1


class Part(NamedTuple):
    kind: str
    name: str
    """Of a block, its SMILES."""
    site: int = WHOLE
    """Of a block: which set of equivalent atoms, in all its copies and with their hydrogens."""


Shares = dict[Part, np.ndarray]
"""Of each part, in each of a model's outputs."""

# From the mean label to what a network says with all hidden. It completes the sum, but is no cause.
SKELETON = Part(OTHER, "carbon skeleton")
NET, CATENATION = Part(OTHER, "net"), Part(OTHER, "catenation")
GUESTS = Part(OTHER, "free molecules and ions")


def pore_parts() -> list[Part]:
    """Of each number of the view `pores`. A quantity and its logarithm are one part."""
    from mofkit_data.views.pores import NAMES

    return [Part(PORE, name.removeprefix("log_")) for name in NAMES]


def block_part(fragment: str) -> Part:
    """A metal in a porphyrin is part of the linker, and a lone oxygen between a rod's metals of the node."""
    numbers = block_graph(fragment).numbers
    is_node = 6 not in numbers and (metals_of(fragment) or len(numbers) == 1)
    return Part(NODE if is_node else LINKER, fragment)


@lru_cache(maxsize=2**10)
def sites_of(fragment: str) -> list[int]:
    graph = block_graph(fragment)
    return _sites(graph.numbers.tolist(), zip(graph.centre.tolist(), graph.neighbour.tolist(), strict=True))


def _sites(numbers: Sequence[int], bonds: Iterable[tuple[int, int]]) -> list[int]:
    """The same in any atom order. Bond orders do not count, so a nitro group's oxygens are equivalent."""
    plain = Chem.RWMol()
    for number in numbers:
        plain.GetAtomWithIdx(plain.AddAtom(Chem.Atom(number))).SetNoImplicit(True)
    for one, other in {(one, other) for one, other in bonds if one < other}:
        plain.AddBond(one, other, Chem.BondType.SINGLE)
    plain.UpdatePropertyCache(strict=False)
    return [*Chem.CanonicalRankAtoms(plain, breakTies=False, includeChirality=False)]


class Atoms:
    """The part of each atom of one MOF."""

    def __init__(self, mof: MOF) -> None:
        self.mof = mof
        self._of_structure: list[Part] = []

    def block(self, fragment: str) -> Part:
        """As the MOFid spells it: a model of nets reads the blocks without bond orders and acidic protons."""
        spellings = self.mof.mofid.fragments
        alike = (own for own in spellings if framework_of(own) == framework_of(fragment))
        return block_part(fragment if fragment in spellings else next(alike, fragment))

    def of_block(self, fragment: str) -> list[Part]:
        block = self.block(fragment)
        return [block._replace(site=site) for site in sites_of(fragment)]

    @property
    def of_structure(self) -> list[Part]:
        """A crystal that has no blocks, such as a covalent framework, is told apart by element."""
        if not self._of_structure:
            try:
                self._of_structure = self._by_block()
            except InputError:
                numbers = self.mof.structure.numbers.tolist()
                self._of_structure = [Part(OTHER, f"{symbol(number)} atoms") for number in numbers]
        return self._of_structure

    def _by_block(self) -> list[Part]:
        framework, copies = block_atoms(self.mof.structure)
        terminal = building_blocks(framework).terminal
        parts = [GUESTS] * len(framework.numbers)
        for smiles, blocks in copies.items():
            for atoms in blocks:
                block = Part(LIGAND, smiles) if atoms in terminal else block_part(smiles)
                index = {atom: place for place, atom in enumerate(atoms)}
                bonds = [(index[a], index[b]) for a in atoms for b, _ in framework.graph[a] if b in index]
                sites = _sites(framework.numbers[[*index]].tolist(), bonds)
                for atom, site in zip(index, sites, strict=True):
                    parts[atom] = block._replace(site=site)
        for atom, other in self.mof.bonds.both_ways.T.tolist():
            if framework.numbers[atom] == 1 and parts[atom] == GUESTS:
                parts[atom] = parts[other]
        return parts
