"""The graph of bonds, from a crystal or from a MOFid's molecules. Atoms bonded alike are stored once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from mofkit_data.chem.mofid import UNKNOWN, MOFid, mofid_traits
from mofkit_data.chem.reading_ahead import Step
from mofkit_data.elements import element_traits
from mofkit_data.errors import unknown_name
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row, View
from mofkit_data.views.skeleton.crystal import crystal_skeleton
from mofkit_data.views.skeleton.graph import Skeleton, classes_of, merged
from mofkit_data.views.skeleton.guests import bare_water, free_solvent, only
from mofkit_data.views.skeleton.molecules import BLOCK_STEPS, molecular_skeleton

Source = Literal["auto", "structure", "mofid"]

_FLOATS = pa.list_(pa.float32())


@dataclass(frozen=True)
class BondGraph(View):
    source: Source = "auto"
    """auto reads the structure where there is one, and the MOFid otherwise."""

    revision = 2
    # Tables are stored row after row. `skeleton.graph` describes them.
    fields = {
        # For each class of atoms: its element, its fraction of the heavy atoms and of the metals.
        "numbers": pa.list_(pa.uint8()),
        "share": _FLOATS,
        "metal_share": _FLOATS,
        "atom_facts": _FLOATS,
        "atom_shape": _FLOATS,
        # For each edge between classes, sorted by centre. The weight counts the bonds it stands for.
        "centre": pa.list_(pa.int32()),
        "neighbour": pa.list_(pa.int32()),
        "weight": _FLOATS,
        "bond_facts": _FLOATS,
        "stretch": _FLOATS,  # Its mean and its standard deviation.
        "bond_shape": _FLOATS,
        # For the whole MOF.
        "overall": _FLOATS,
        "tokens": pa.list_(pa.string()),
    }

    def __post_init__(self) -> None:
        if self.source not in get_args(Source):
            raise unknown_name("source", self.source, get_args(Source))

    def reads_structure(self, mof: MOF) -> bool:
        return self.source == "structure" or (self.source == "auto" and mof.given_structure is not None)

    @property
    def block_steps(self) -> Sequence[Step]:
        return BLOCK_STEPS

    def compute(self, mof: MOF) -> Row:
        row = _of_structure(mof) if self.reads_structure(mof) else _of_mofid(mof.mofid)
        return row | {"size": len(row["numbers"]) + len(row["centre"])}

    def atom_classes(self, mof: MOF) -> np.ndarray:
        """The class in the row of each atom of the structure, or of the MOFid's molecules, or else -1."""
        if not self.reads_structure(mof):
            return classes_of(molecular_skeleton(mof.mofid))
        skeleton, solvent, _ = _crystal(mof)
        classes = np.full(len(solvent), -1)
        classes[~solvent & (mof.structure.numbers > 1)] = classes_of(skeleton)
        return classes


def _of_mofid(mofid: MOFid) -> Row:
    tokens = [] if mofid.catenation is None else [f"catenation {mofid.catenation}"]
    if mofid.net != UNKNOWN:
        tokens += [f"net {mofid.net}", f"all-node net {mofid.nets[-1]}"]
    return {
        **_merged_blocks(mofid.fragments, mofid.catenation),
        "tokens": tokens,
        "traits": mofid_traits(mofid),
        "note": mofid.note,
    }


@lru_cache(maxsize=1)
def _merged_blocks(fragments: tuple[str, ...], catenation: int | None) -> Row:
    """A screen asks for the same blocks in several nets."""
    return merged(molecular_skeleton(MOFid(fragments, (), catenation)))


def _of_structure(mof: MOF) -> Row:
    skeleton, solvent, water = _crystal(mof)
    repairs = {
        "free solvent was left out": solvent.any(),
        "lone oxygens on metals were read as water": water.any(),
    }
    return {
        **merged(skeleton),
        "tokens": [],
        "traits": element_traits(mof.structure.numbers[~solvent]),
        "note": "; ".join(repair for repair, made in repairs.items() if made) or None,
    }


def _crystal(mof: MOF) -> tuple[Skeleton, np.ndarray, np.ndarray]:
    """With the atoms that are free solvent, and those of the rest that are read as water."""
    solvent = free_solvent(mof.structure.numbers, mof.bonds, mof.parts)
    structure, bonds = only(mof.structure, mof.bonds, ~solvent)
    water = bare_water(structure, bonds)
    return crystal_skeleton(structure, bonds, water, mof.parts.periodicity), solvent, water
