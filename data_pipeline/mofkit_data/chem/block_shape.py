"""What a net follows from: where a linker binds and how it bends in between, and what a node is made of."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from mofkit_data.chem.binding_sites import site_pattern
from mofkit_data.chem.block_atoms import block_graph, metals_of
from mofkit_data.chem.block_symmetry import symmetry_count
from mofkit_data.chem.building_blocks import framework_of
from mofkit_data.chem.linker_paths import span_measures, span_of, turns_of
from mofkit_data.chem.mofid import molecule
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import COVALENT_RADII, LAST_ELEMENT

# As `framework_of` writes them. A linker is taken to bind through the strong ones.
_STRONG = {
    "carboxylate": site_pattern("carboxylate"),
    "azine": site_pattern("azine"),
    "azole": site_pattern("azole"),
    "nitrile": site_pattern("end nitrogen"),
    "oxyanion": site_pattern("phosphonate", "phosphinate"),
    "cage": site_pattern("cage amine", "phosphine"),
}
_PATTERNS = _STRONG | {
    "oxygen": site_pattern("lone oxygen"),
    "sulfur": site_pattern("sulfur"),
    "amine": site_pattern("amine"),
    "chelate": site_pattern("chelate with oxygen", "chelate with nitrogen"),
}
_CROWDED = {
    "crowded carboxylates": Chem.MolFromSmarts("[$([#6X3](~[OD1])(~[OD1])~*~@[D3])]"),
    "crowded nitrogens": Chem.MolFromSmarts("[$([#7D2H0R]~[D3])]"),
}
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
    role: str = "node"
    """Of a linker: small, acid, base, both or other."""


@lru_cache(maxsize=2**14)
def block_shape(fragment: str) -> Shape:
    framework = framework_of(fragment)
    return _node(block_graph(framework).atoms) if metals_of(fragment) else _linker(framework)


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


def _linker(fragment: str) -> Shape:
    mol, atoms = molecule(fragment), block_graph(fragment).numbers.tolist()
    found = {name: [atom for (atom,) in mol.GetSubstructMatches(form)] for name, form in _PATTERNS.items()}
    sites = {atom: name for name in _STRONG for atom in found[name]}
    rings = mol.GetRingInfo()
    # The nitrogens of one ring are one arm of the linker.
    arms = Counter(
        name for name, _ in {(name, rings.AtomMembers(at)[:1] or at) for at, name in sites.items()}
    )
    kind = ", ".join(f"{arms[name]} {name}" for name in _STRONG if arms[name]) or "no site"
    backbone: set[int] = set()
    words, lengths, bends, hinges, spans = [], [], [], [], []
    for first, second in combinations(sorted(sites)[:_MOST_SITES], 2):
        path = Chem.GetShortestPath(mol, first, second)
        bendings = turns_of(mol, path)
        turns = [turn.name for turn in bendings]
        if len(sites) == 2 or not rings.AreAtomsInSameRing(first, second):
            spans.append(span_of(len(path) - 1, bendings))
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
    measures = dict(zip(LINKER_MEASURES, values, strict=True)) | span_measures(spans)
    measures |= {
        name: len(mol.GetSubstructMatches(form)) / max(1, len(sites)) for name, form in _CROWDED.items()
    }
    measures |= {"rings": rings.NumRings(), "bulk": len(atoms) / (measures["longest"] + 1)}
    acids = len(found["carboxylate"]) + len(found["oxyanion"])
    measures["donors"] = len(sites) + acids + len(found["oxyanion"])
    role = _role(atoms, acids, len(sites) - acids)
    return Shape(False, kind, words, measures, symmetry_count(fragment), role)


def _role(numbers: list[int], acids: int, bases: int) -> str:
    """Acids balance the metal's charge, and neutral bases then join what they have made."""
    if len(numbers) <= 4 or numbers.count(6) <= 1:
        return "small"
    return "both" if acids and bases else "acid" if acids else "base" if bases else "other"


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


def by_name(measures: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
    """The values of each measure, among the blocks that have it."""
    found = defaultdict(list)
    for own in measures:
        for name, value in own.items():
            found[name].append(value)
    return found


def role_measures(shapes: list[Shape]) -> dict[str, float]:
    """The greatest measures among the linkers of each role, and how the acid compares with the base."""
    greatest: dict[str, float] = dict(Counter(f"{shape.role} blocks" for shape in shapes))
    for role in {shape.role for shape in shapes if not shape.is_node}:
        measured = by_name(shape.measures for shape in shapes if shape.role == role)
        greatest |= {f"{role}: {name}": max(values) for name, values in measured.items()}
    for name in ("longest", "size", "farthest straightest", "farthest most_bent", "farthest hinges"):
        acid, base = greatest.get(f"acid: {name}"), greatest.get(f"base: {name}")
        if acid is not None and base is not None:
            greatest |= {
                f"acid and base: {name}": acid + base,
                f"acid by base: {name}": (acid + 1) / (base + 1),
            }
    return greatest
