"""Morgan counts of a MOFid's building blocks, with their sizes, the net and the catenation."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

from mofkit_data.chem.binding_sites import NITROGEN_DONORS, site_pattern
from mofkit_data.chem.block_atoms import block_graph, metals_of
from mofkit_data.chem.block_shape import block_shape, combination_words, role_measures
from mofkit_data.chem.mofid import MOFid, mofid_traits, molecule
from mofkit_data.chem.reading_ahead import Step
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row
from mofkit_data.views.sparse import SparseView, sparse_row

# Hashes are folded into ranges so wide that hardly any two meet.
_RANGE = 2**28
_NODES, _LINKERS = _RANGE, 2 * _RANGE  # Named features come first.
_MAX_RADIUS = 8

_BINDING_GROUPS = {
    "carboxylates": site_pattern("carboxylate"),
    "N donors": site_pattern(*NITROGEN_DONORS),
    "oxyanions": site_pattern("phosphonate"),
}


class _Block(NamedTuple):
    role: str
    counts: dict[int, int]
    """Added up over the blocks."""
    measures: dict[str, int]
    """Given as the least, mean and greatest among the blocks of one role."""


@dataclass(frozen=True)
class Fingerprint(SparseView):
    """Nodes, which hold a metal, and linkers are counted apart."""

    revision = 4

    radius: int = 2

    def __post_init__(self) -> None:
        if not 0 <= self.radius <= _MAX_RADIUS:
            raise InputError(f"the fingerprint's radius must be from 0 to {_MAX_RADIUS}, not {self.radius}")

    @property
    def block_steps(self) -> Sequence[Step]:
        return (lambda fragment: _block(fragment, self.radius),)

    def compute(self, mof: MOF) -> Row:
        mofid = mof.mofid
        features: dict[int, float] = {}
        measured: dict[tuple[str, str], list[int]] = {}
        for fragment in mofid.fragments:
            block = _block(fragment, self.radius)
            for index, count in block.counts.items():
                features[index] = features.get(index, 0) + count
            for name, value in block.measures.items():
                measured.setdefault((block.role, name), []).append(value)
        for (role, name), values in measured.items():
            features[_index(f"least {role} {name}")] = min(values)
            features[_index(f"mean {role} {name}")] = sum(values) / len(values)
            features[_index(f"greatest {role} {name}")] = max(values)
        nets, frameworks = self.tail_indices(mofid)
        features |= dict.fromkeys(nets, 1)
        features[frameworks] = 0 if mofid.catenation is None else mofid.catenation + 1
        if not mofid.nets:
            features |= _shapes(mofid.fragments)
        indices = sorted(features)
        amounts = np.array([features[index] for index in indices])
        return sparse_row(np.array(indices), amounts, mofid_traits(mofid)) | {"note": mofid.note}

    def tail_indices(self, mofid: MOFid) -> tuple[list[int], int]:
        """Those of the nets, and that of the catenation."""
        all_node = mofid.nets[-1] if mofid.nets else mofid.net
        return [_index(f"net {mofid.net}"), _index(f"all-node net {all_node}")], _index("frameworks")

    def counted_atoms(self, fragment: str) -> Iterator[tuple[int, list[int]]]:
        """Each element and substructure of a block: its index, and its atoms."""
        graph, (role, start) = block_graph(fragment), _role(fragment)
        for atom, number in enumerate(graph.numbers.tolist()):
            yield _index(f"{role} element {number}"), [atom]
        (found := rdFingerprintGenerator.AdditionalOutput()).AllocateBitInfoMap()
        _morgan(self.radius).GetSparseCountFingerprint(molecule(fragment), additionalOutput=found)
        for key, places in found.GetBitInfoMap().items():
            for centre, radius in places:
                yield start + key % _RANGE, np.flatnonzero(graph.steps([centre])[0] <= radius).tolist()


def _role(fragment: str) -> tuple[str, int]:
    return ("node", _NODES) if metals_of(fragment) else ("linker", _LINKERS)


def _shapes(fragments: tuple[str, ...]) -> dict[int, float]:
    """Where no net is given, what it follows from."""
    shapes = [block_shape(fragment) for fragment in fragments]
    words = [*combination_words(shapes), *(word for shape in shapes for word in shape.words)]
    features: dict[int, float] = dict(Counter(map(_index, words)))
    measured: dict[str, list[float]] = {}
    for shape in shapes:
        for name, value in (shape.measures | ({} if shape.is_node else {"symmetry": shape.symmetry})).items():
            measured.setdefault(name, []).append(value)
    for name, values in measured.items():
        features[_index(f"least {name}")] = min(values)
        features[_index(f"greatest {name}")] = max(values)
        features[_index(f"total {name}")] = sum(values)
    return features | {_index(name): value for name, value in role_measures(shapes).items()}


@lru_cache(maxsize=2**12)
def _index(name: str) -> int:
    return zlib.crc32(name.encode()) % _RANGE


@cache
def _morgan(radius: int) -> Any:
    return rdFingerprintGenerator.GetMorganGenerator(radius=radius)


@lru_cache(maxsize=2**14)
def _block(fragment: str, radius: int) -> _Block:
    mol = molecule(fragment)
    numbers, metals = block_graph(fragment).numbers, metals_of(fragment)
    role, start = _role(fragment)
    elements = Counter(numbers.tolist())
    counts = Counter({_index(f"{role} element {number}"): count for number, count in elements.items()})
    counts[_index(f"{role}s")] = 1
    for key, count in _morgan(radius).GetSparseCountFingerprint(mol).GetNonzeroElements().items():
        counts[start + key % _RANGE] += count
    measures = {"atoms": len(numbers), "rings": mol.GetNumBonds() - len(numbers) + 1}
    if metals:
        measures |= {"metals": len(metals), "lightest": min(metals), "heaviest": max(metals)}
    else:
        measures |= _linker_shape(fragment)
    return _Block(role, counts, measures)


def _linker_shape(fragment: str) -> dict[str, int]:
    """A linker's length sets the size of the pores, and what hangs off it fills them."""
    mol, graph = molecule(fragment), block_graph(fragment)
    groups = {name: mol.GetSubstructMatches(pattern) for name, pattern in _BINDING_GROUPS.items()}
    sites = [atom for matches in groups.values() for (atom,) in matches]
    length = 0
    if sites:
        between = graph.steps(sites)[:, sites]
        length = int(between[between[0].argmax()].max())
    return {name: len(matches) for name, matches in groups.items()} | {
        "binding groups": len(sites),
        "length": length,
        "bulk": round(10 * mol.GetNumAtoms() / (length + 1)),
        "aromatic atoms": sum(map(Chem.Atom.GetIsAromatic, graph.atoms)),
        "charge": Chem.GetFormalCharge(mol),
    }
