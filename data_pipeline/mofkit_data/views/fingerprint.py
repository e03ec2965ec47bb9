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
from mofkit_data.chem.block_shape import block_shape, by_name, combination_words, role_measures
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
        blocks = [_block(fragment, self.radius) for fragment in mofid.fragments]
        features: dict[int, float] = {}
        for block in blocks:
            shared = {
                index: features[index] + block.counts[index] for index in features.keys() & block.counts
            }
            features |= block.counts
            features |= shared
        for name, values in by_name(block.measures for block in blocks).items():
            least, mean, greatest, _ = _summaries(name)
            features[least], features[greatest] = min(values), max(values)
            features[mean] = sum(values) / len(values)
        nets, frameworks = self.tail_indices(mofid)
        features |= dict.fromkeys(nets, 1)
        features[frameworks] = 0 if mofid.catenation is None else mofid.catenation + 1
        if not mofid.nets:
            features |= _shapes(mofid.fragments)
        indices, amounts = np.fromiter(features, np.int64), np.fromiter(features.values(), float)
        order = indices.argsort()
        return sparse_row(indices[order], amounts[order], mofid_traits(mofid)) | {"note": mofid.note}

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
    symmetries = ({"symmetry": shape.symmetry} for shape in shapes if not shape.is_node)
    for name, values in by_name([*(shape.measures for shape in shapes), *symmetries]).items():
        least, _, greatest, total = _summaries(name)
        features[least], features[greatest], features[total] = min(values), max(values), sum(values)
    return features | {_index(name): value for name, value in role_measures(shapes).items()}


@lru_cache(maxsize=2**12)
def _index(name: str) -> int:
    return zlib.crc32(name.encode()) % _RANGE


@cache
def _summaries(measure: str) -> list[int]:
    return [_index(f"{summary} {measure}") for summary in ("least", "mean", "greatest", "total")]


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
    return _Block(counts, {f"{role} {name}": value for name, value in measures.items()})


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
