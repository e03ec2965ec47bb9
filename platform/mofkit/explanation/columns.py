"""The columns of `explain`. There is one row for each MOF, so its lists are JSON."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from mofkit.explanation.parts import LIGAND, LINKER, NODE, OTHER, PORE, SKELETON, WHOLE, Part, sites_of
from mofkit_data.chem.block_atoms import block_graph
from mofkit_data.elements import symbol
from mofkit_data.records import Record

TOTALS = {
    "node_share": [NODE],
    "linker_share": [LINKER],
    "pore_share": [PORE],
    "other_share": [LIGAND, OTHER],
}
LISTS = ("blocks", "pores", "others", "nearest")
LARGEST = 4
SCHEMA = pa.schema(
    dict.fromkeys(("id", "target", "class"), pa.string())
    | dict.fromkeys(("prediction", "baseline", *TOTALS), pa.float64())
    | dict.fromkeys(("largest_shares", *LISTS), pa.string())
    | {"in_domain": pa.bool_(), "note": pa.string(), "error": pa.string()}
)


def share_cells(shares: Mapping[Part, float], nearest: list[Record]) -> Record:
    ranked = sorted(shares.items(), key=lambda pair: (-abs(pair[1]), pair[0]))
    causes = [pair for pair in ranked if pair[0] != SKELETON]
    lists = {
        "blocks": [*_blocks(shares)],
        "pores": {part.name: _rounded(share) for part, share in ranked if part.kind == PORE},
        "others": {part.name: _rounded(share) for part, share in ranked if part.kind == OTHER},
        "nearest": nearest,
    }
    return (
        {name: sum(share for part, share in ranked if part.kind in kinds) for name, kinds in TOTALS.items()}
        | {"largest_shares": "; ".join(f"{part_name(part)} {share:+.3g}" for part, share in causes[:LARGEST])}
        | {name: json.dumps(cells, ensure_ascii=False) for name, cells in lists.items()}
    )


def read_row(row: Record) -> Record:
    """With its lists as Python's."""
    return row | {name: json.loads(row[name]) for name in LISTS if row[name]}


def _blocks(shares: Mapping[Part, float]) -> Iterator[dict[str, Any]]:
    """`atoms` follows the SMILES. A site's atoms divide its share equally, as do a whole block's."""
    blocks: dict[Part, dict[int, float]] = defaultdict(dict)
    for part, share in shares.items():
        if part.kind not in (PORE, OTHER):
            blocks[part._replace(site=WHOLE)][part.site] = share
    for block in sorted(blocks, key=lambda block: ([NODE, LINKER, LIGAND].index(block.kind), block)):
        sites = np.array(sites_of(block.name))
        atoms = np.zeros(len(sites))
        for site, share in blocks[block].items():
            own = (sites == site) | (site not in sites)
            atoms[own] += share / own.sum()
        facts = {"role": block.kind, "smiles": block.name, "share": _rounded(atoms.sum())}
        yield facts | {"atoms": [*map(_rounded, atoms)]}


def part_name(part: Part) -> str:
    """An atom is named by its element and its neighbours', as `linker N(C,O,O)`."""
    if part.kind in (PORE, OTHER):
        return part.name
    if part.site not in (sites := sites_of(part.name)):
        return f"{part.kind} {part.name}"
    graph, atom = block_graph(part.name), sites.index(part.site)
    around = sorted(map(symbol, graph.numbers[graph.neighbour[graph.centre == atom]].tolist()))
    around += ["H"] * int(graph.hydrogens[atom])
    return f"{part.kind} {symbol(int(graph.numbers[atom]))}" + f"({','.join(around)})" * bool(around)


def _rounded(share: float) -> float:
    return float(f"{share:.5g}")
