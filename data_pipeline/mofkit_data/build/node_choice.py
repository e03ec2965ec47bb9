"""The layouts of a net with each shape that its nodes may have."""

import numpy as np

from mofkit_data.build.blueprints import primitive
from mofkit_data.build.ingredients import Ingredients
from mofkit_data.build.layout import UNSTRAINED, Layout, layouts
from mofkit_data.build.nodes import Node, known_nodes, usual_nodes
from mofkit_data.build.plans import plans
from mofkit_data.errors import InputError

_GOOD = 1.5
_ROD_PACKINGS = {"rna": "pcu", "etb": "bnn"}
"""The nets in which a whole repeat of the rod is one vertex."""


def best_layouts(net: str, parts: Ingredients, seed: int, random: np.random.Generator) -> list[Layout]:
    """With the usual nodes, and unless those fit well, with the library's too. The best come first."""

    def on(name: str, nodes: list[Node]) -> list[Layout]:
        return layouts(plans(primitive(name), nodes, parts.linkers, seed), random)

    usual = [node for fragment in parts.nodes for node in usual_nodes(fragment, parts.rod_bridge)]
    rods = [node for node in usual if node.cluster.period]
    if parts.rod_bridge and net != "rna":
        raise InputError(f"a rod of metals and {parts.rod_bridge} can be built only as MIL-53's, on rna")
    found = on(_ROD_PACKINGS[net], rods) if net in _ROD_PACKINGS else []
    if found or parts.rod_bridge:
        return found
    usual = [node for node in usual if node not in rods]
    found = on(net, usual) if _fragments(usual) == set(parts.nodes) else []
    if found and found[0].score < _GOOD and not found[0].charge:
        return found
    known = [node for fragment in parts.nodes for node in known_nodes(fragment)]
    if unknown := set(parts.nodes) - _fragments(usual + known):
        raise InputError(f"no shape is known for the node {min(unknown)[:80]}")
    others = [node for node in usual if node.fragment not in _fragments(known)]
    more = [one._replace(score=one.score + UNSTRAINED) for one in on(net, known + others)] if known else []
    return sorted(found + more, key=lambda layout: layout.score)


def _fragments(nodes: list[Node]) -> set[str]:
    return {node.fragment for node in nodes}
