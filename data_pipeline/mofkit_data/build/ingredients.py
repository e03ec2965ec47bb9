"""The parts that a MOFid's fragments play in a build."""

from typing import NamedTuple

from mofkit_data.build.cores import core_of, is_node
from mofkit_data.build.sites import binds_twice
from mofkit_data.chem.fragment import molecule
from mofkit_data.chem.mofid import MOFid
from mofkit_data.crystal.plausibility import MAX_SOLVENT_ATOMS
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_LINKER_ATOMS

_TWO_SITES = "two groups to link with, such as carboxylates, ring nitrogens or nitriles"
_ROD_BRIDGES = ("[OH]", "[O]", "[F]")


class Ingredients(NamedTuple):
    nodes: list[str]
    linkers: list[str]
    rod_bridge: str | None
    left_out: list[str]
    """Solvent, ions and modulators."""
    bridge_is_assumed: bool

    @property
    def fragments(self) -> tuple[str, ...]:
        return (*self.nodes, *self.linkers, *filter(None, [self.rod_bridge]))


def ingredients(mofid: MOFid) -> Ingredients:
    """Of nodes that differ only in what hangs on them, the plainest is taken."""
    fragments, cores = mofid.fragments, dict[tuple[frozenset[str], int], str]()
    for node in sorted(filter(is_node, fragments), key=len):
        cores.setdefault((core_of(node).identity, core_of(node).metals), node)
    nodes = list(cores.values())
    if not nodes:
        raise InputError("no block is a node: one of metals, with no carbon")
    others = [fragment for fragment in fragments if not is_node(fragment)]
    for fragment in others:
        if (size := molecule(fragment).GetNumAtoms()) > MAX_LINKER_ATOMS:
            raise InputError(f"a linker has {size:,} atoms besides hydrogen; the limit is {MAX_LINKER_ATOMS}")
        if size > MAX_SOLVENT_ATOMS and not binds_twice(fragment):
            raise InputError(f"{fragment[:80]} has no {_TWO_SITES}")
    if not (linkers := list(filter(binds_twice, others))):
        raise InputError(f"no linker has {_TWO_SITES}")
    lone_metal = len(nodes) == 1 and len(core_of(nodes[0]).atoms) == 1
    bridge = next((one for one in _ROD_BRIDGES if one in others and lone_metal), None)
    assumed = lone_metal and not bridge and mofid.net == "rna"
    left_out = [one for one in others if one not in linkers and one != bridge]
    return Ingredients(nodes, linkers, "[OH]" if assumed else bridge, left_out, assumed)
