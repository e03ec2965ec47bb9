"""The names of the RCSR nets, from the table that `net_table.py` computes."""

import csv
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from mofkit_data.chem.mofid import UNKNOWN
from mofkit_data.crystal.periodic import Graph, Site
from mofkit_data.identify.net_keys import primitive_net, walks

TABLE = Path(__file__).with_name("rcsr_nets.csv")


@dataclass(frozen=True)
class NetFacts:
    periodicity: int
    coordination: tuple[int, ...]
    """The coordination number of each kind of vertex, in rising order."""
    vertex_kinds: int
    edge_kinds: int


def describe(name: str) -> NetFacts | None:
    return _table()[0].get(name)


def name_net(graph: Graph) -> str:
    """The name of a connected 2- or 3-periodic net."""
    index = {vertex: i for i, vertex in enumerate(graph)}
    return _name(tuple(tuple(sorted((index[v], shift) for v, shift in sites)) for sites in graph.values()))


@lru_cache(maxsize=4096)
def _name(neighbours: tuple[tuple[Site, ...], ...]) -> str:
    net = primitive_net({vertex: list(sites) for vertex, sites in enumerate(neighbours)})
    return UNKNOWN if net is None else _table()[1].get(next(walks(net)).key, UNKNOWN)


@cache
def _table() -> tuple[dict[str, NetFacts], dict[str, str]]:
    facts, names = {}, {}
    for row in csv.DictReader(line for line in TABLE.read_text().splitlines() if not line.startswith("#")):
        degrees = tuple(map(int, row["coordination"].split()))
        facts[row["name"]] = NetFacts(int(row["periodicity"]), degrees, len(degrees), int(row["edge_kinds"]))
        names.update(dict.fromkeys(row["keys"].split(), row["name"]))
    return facts, names
