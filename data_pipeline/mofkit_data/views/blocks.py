"""A MOFid's nodes and linkers, each as a bag of elements or substructures. The net is not part of it."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from rdkit.Chem import rdFingerprintGenerator

from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.block_marks import marks_of
from mofkit_data.chem.block_shape import LINKER_MEASURES, NODE_MEASURES, block_shape, combination_words
from mofkit_data.chem.building_blocks import building_blocks
from mofkit_data.chem.mofid import element_traits, molecule
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row, View

# Mol2vec's words: each atom, and each atom with its neighbours.
_MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=1)
_CODES = 2**31
_INTEGERS, _FLOATS = pa.list_(pa.int32()), pa.list_(pa.float32())
BAGS = ("elements", "metals", "substructures", "words")


@dataclass(frozen=True)
class Blocks(View):
    revision = 3
    fields = {
        "is_node": pa.list_(pa.bool_()),
        "symmetry": _INTEGERS,
        "measures": _FLOATS,  # A row for each block: those of a linker, then those of a node.
        "marks": pa.list_(pa.uint8()),  # A row for each block, at a bit each.
        # The blocks' bags, end to end: the distinct items, their counts, and how many items each block has.
        **{bag + part: _INTEGERS for bag in BAGS for part in ("", "_counts", "_sizes")},
        "combination": _INTEGERS,
    }

    def compute(self, mof: MOF) -> Row:
        fragments = building_blocks(mof.mofid).fragments
        blocks = [_block(fragment) for fragment in fragments]
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]} | {
            "combination": _codes(combination_words([block_shape(fragment) for fragment in fragments])),
            "size": len(blocks),
            "traits": element_traits(mof.mofid),
        }


def _codes(words: Iterable[str]) -> list[int]:
    return [zlib.crc32(word.encode()) % _CODES for word in words]


def substructures(linker: str) -> dict[int, int]:
    """How often the linker holds each substructure, by its code."""
    found = _MORGAN.GetSparseCountFingerprint(molecule(linker)).GetNonzeroElements()
    return {code % _CODES: count for code, count in found.items()}


@lru_cache(maxsize=2**14)
def _block(fragment: str) -> dict[str, np.ndarray]:
    mol, shape = molecule(fragment), block_shape(fragment)
    bags: dict[str, Any] = {"elements": {}, "substructures": {}, "words": Counter(_codes(shape.words))}
    bags["metals"] = Counter(metals_of(fragment))
    if shape.is_node:
        bags["elements"] = Counter(atom.GetAtomicNum() for atom in mol.GetAtoms())
    else:
        bags["substructures"] = substructures(fragment)
    integers = {"symmetry": [shape.symmetry]}
    for name, bag in bags.items():
        integers |= {name: list(bag), f"{name}_counts": list(bag.values()), f"{name}_sizes": [len(bag)]}
    measures = [shape.measures.get(name, 0) for name in (*LINKER_MEASURES, *NODE_MEASURES)]
    return {name: np.array(values, np.int32) for name, values in integers.items()} | {
        "is_node": np.array([shape.is_node]),
        "measures": np.array(measures, np.float32),
        "marks": np.packbits(marks_of(shape)),
    }
