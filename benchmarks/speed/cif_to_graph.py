"""From a CIF's text to CGCNN's graph: mofkit, and pymatgen as the published code uses it."""

import warnings

import numpy as np
from pymatgen.core import Structure

from benchmarks.speed import timing
from mofkit_data.crystal.cif import read_cif
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row
from mofkit_data.views.crystal_graph import CrystalGraph

GRAPH = CrystalGraph()
CIFS, REPEATS = 12, 5


def ours(cif_text: str) -> Row:
    return GRAPH.compute(MOF(read_cif(cif_text)))


def peer(cif_text: str) -> dict[str, np.ndarray]:
    """Each atom's element, and (atoms, 12) tables of its nearest neighbours and their distances."""
    with warnings.catch_warnings(action="ignore"):
        crystal = Structure.from_str(cif_text, fmt="cif")
    shape = (len(crystal), GRAPH.neighbours)
    neighbour, distance = np.zeros(shape, np.int64), np.full(shape, GRAPH.radius + 1)
    for atom, around in enumerate(crystal.get_all_neighbors(GRAPH.radius, include_index=True)):
        nearest = sorted(around, key=lambda site: site.nn_distance)[: GRAPH.neighbours]
        neighbour[atom, : len(nearest)] = [site.index for site in nearest]
        distance[atom, : len(nearest)] = [site.nn_distance for site in nearest]
    return {"numbers": np.array(crystal.atomic_numbers), "neighbour": neighbour, "distance": distance}


def row(cif_texts: list[str]) -> timing.Row:
    """Each repeat reads other files."""
    works = {
        read.__name__: lambda repeat, read=read: [*map(read, cif_texts[repeat * CIFS : (repeat + 1) * CIFS])]
        for read in (ours, peer)
    }
    times = timing.measure(works, REPEATS)
    return timing.Row(f"{CIFS} CIFs to crystal graphs, against pymatgen", times["ours"], times["peer"], 30)
