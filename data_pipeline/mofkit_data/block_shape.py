"""What a net follows from: where a linker binds and how it bends in between, and what a node is made of."""

from collections import Counter
from functools import lru_cache
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from mofkit_data.block_atoms import metals_of
from mofkit_data.block_symmetry import symmetry_count
from mofkit_data.bonds import is_metal
from mofkit_data.building_blocks import framework_of
from mofkit_data.elements import COVALENT_RADII, LAST_ELEMENT
from mofkit_data.mofid import molecule

# As `framework_of` writes them. A linker is taken to bind through the strong ones.
_STRONG = {
    "carboxylate": "[$([#6X3](~[OD1])~[OD1])]",
    "azine": "[#7D2H0;R;!r5]",
    "azole": "[#7D2H0;r5]",
    "nitrile": "[#7D1H0]",
    "oxyanion": "[$([P,S](~[OD1])(~[OD1])~[OD1]),$(P(~[OD1])~[OD1])]",
    "cage": "[$([#7D3;x3;H0](~[#6X4])(~[#6X4])~[#6X4]),$([PD3H0](~[#6])(~[#6])~[#6])]",
}
_WEAK = {
    "oxygen": "[$([OD1]);!$(O~[#6,#7,#15,#16]~[OD1])]",
    "sulfur": "[SD1]",
    "amine": "[#7;!H0]",
    "chelate": "[$([#7D2H0R]~@*~!@[#6]~[OD1]),$([#7D2H0R]~@*~!@*~@[#7D2H0R])]",
}
_PATTERNS = {name: Chem.MolFromSmarts(smarts) for name, smarts in (_STRONG | _WEAK).items()}
_METALS = is_metal(np.arange(LAST_ELEMENT + 1))
_MOST_SITES = 16
LINKER_MEASURES = (*_PATTERNS, "sites", "arms", "shortest", "longest", "bends", "hinges", "spare", "size")
NODE_MEASURES = ("metals", "metal radius", "metal number", "bridges", "caps", "metal bonds", "halogens")


class Shape(NamedTuple):
    is_node: bool
    kind: str
    """Coarse enough to be shared by the blocks of one isoreticular series."""
    words: list[str]
    measures: dict[str, float]
    symmetry: int


@lru_cache(maxsize=2**14)
def block_shape(fragment: str) -> Shape:
    mol = molecule(framework_of(fragment))
    atoms = [mol.GetAtomWithIdx(index) for index in range(mol.GetNumAtoms())]
    return _node(atoms) if metals_of(fragment) else _linker(mol, atoms)


def _node(atoms: list[Chem.Atom]) -> Shape:
    def held(atom: Chem.Atom) -> int:
        return sum(int(_METALS[other.GetAtomicNum()]) for other in atom.GetNeighbors())

    metals = [atom for atom in atoms if _METALS[atom.GetAtomicNum()]]
    numbers = [atom.GetAtomicNum() for atom in metals]
    ligands = Counter((atom.GetSymbol(), held(atom)) for atom in atoms if not _METALS[atom.GetAtomicNum()])
    bridges = sum(count for (_, bonds), count in ligands.items() if bonds > 1)
    caps = sum(count for (_, bonds), count in ligands.items() if bonds == 1)
    halogens = sum(count for (name, _), count in ligands.items() if name in ("F", "Cl", "Br", "I"))
    sizes = len(metals), COVALENT_RADII[numbers].mean(), np.mean(numbers)
    values = *sizes, bridges, caps, sum(map(held, metals)) / 2, halogens
    kind = f"{len(metals)} metals, {bridges} bridges"
    elements = "".join(sorted({atom.GetSymbol() for atom in metals}))
    words = [kind, f"{kind}, {caps} caps", f"{kind} of {elements}", f"{kind} with {sorted(ligands.items())}"]
    return Shape(True, kind, words, dict(zip(NODE_MEASURES, map(float, values), strict=True)), 1)


def _linker(mol: Chem.Mol, atoms: list[Chem.Atom]) -> Shape:
    found = {name: [atom for (atom,) in mol.GetSubstructMatches(form)] for name, form in _PATTERNS.items()}
    sites = {atom: name for name in _STRONG for atom in found[name]}
    rings = mol.GetRingInfo()
    # The nitrogens of one ring are one arm of the linker.
    arms = Counter(
        name for name, _ in {(name, rings.AtomMembers(at)[:1] or at) for at, name in sites.items()}
    )
    kind = ", ".join(f"{arms[name]} {name}" for name in _STRONG if arms[name]) or "no site"
    backbone: set[int] = set()
    words, lengths, bends, hinges = [], [], [], []
    for first, second in combinations(sorted(sites)[:_MOST_SITES], 2):
        path = Chem.GetShortestPath(mol, first, second)
        turns = _turns(mol, atoms, path)
        backbone.update(path)
        lengths.append(len(path) - 1)
        hinges.append(turns.count("hinge"))
        bends.append(sum(turn not in ("hinge", "flat") for turn in turns))
        ends = " to ".join(sorted([sites[first], sites[second]]))
        words += [f"{ends} by {sorted(turns)}", f"{ends} in {lengths[-1]} bonds"]
    course = f"{min(max(bends, default=0), 3)} bends, {min(max(hinges, default=0), 3)} hinges"
    words += [kind, f"{kind}; {course}", f"{kind}; {sorted(words[::2])}", f"{kind}; {sorted(lengths)}"]
    extents = [min(lengths, default=0), *(max(each, default=0) for each in (lengths, bends, hinges))]
    values = (
        *map(len, found.values()),
        len(sites),
        arms.total(),
        *extents,
        len(atoms) - len(backbone),
        len(atoms),
    )
    return Shape(False, kind, words, dict(zip(LINKER_MEASURES, values, strict=True)), symmetry_count(mol))


def _turns(mol: Chem.Mol, atoms: list[Chem.Atom], path: tuple[int, ...]) -> list[str]:
    """What makes a path leave a straight line. Alkynes and rings crossed through their middle do not."""
    rings = mol.GetRingInfo()
    sizes = [rings.MinBondRingSize(mol.GetBondBetweenAtoms(*ends).GetIdx()) for ends in pairwise(path)]
    crossed = [list(run) for in_ring, run in groupby(sizes, bool) if in_ring]
    turns = [f"{len(run)} of {min(run)}" for run in crossed if 2 * len(run) != min(run)]
    for index, around in zip(path[1:-1], pairwise(sizes), strict=True):
        atom = atoms[index]
        if not any(around) and (atom.GetAtomicNum(), atom.GetTotalDegree()) != (6, 2):
            is_flat = atom.GetAtomicNum() in (6, 7) and atom.GetTotalDegree() < 4
            turns.append("flat" if is_flat else "hinge")
    return turns


def combination_words(shapes: list[Shape]) -> list[str]:
    """Which kinds of block meet, and in what number."""
    nodes, linkers = (sorted(one.kind for one in shapes if one.is_node == role) for role in (True, False))
    kinds = sorted(set(linkers))
    pairs = [f"{node} and {linker}" for node in sorted(set(nodes)) for linker in kinds]
    return [
        *pairs,
        f"only {kinds}",
        f"all {linkers}",
        f"{nodes} and only {kinds}",
        f"{nodes} and all {linkers}",
    ]
