"""Compute the nets that AuToGraFS lacks.

python -m mofkit_data.build.net_embeddings RCSRnets-2019-06-01.arc.xz
"""

import argparse
import json
from pathlib import Path

import numpy as np

from mofkit_data.build.blueprints import EMBEDDINGS
from mofkit_data.build.library import blueprint
from mofkit_data.crystal.periodic import components
from mofkit_data.identify.net_keys import barycentric, net_from_edges
from mofkit_data.identify.net_table import read_archive
from mofkit_data.identify.nets import describe

_CREDIT = "Computed by net_embeddings.py from the RCSR: O'Keeffe et al., Acc. Chem. Res. 41, 1782 (2008)."
_MOST_VERTICES, _MOST_KINDS = 12, 2


def embedding(edges: np.ndarray) -> dict[str, list]:
    """Each vertex at the centre of its neighbours, in the cell that favours no direction."""
    graph = net_from_edges(edges)
    [whole] = components(graph)
    whole = type(whole)(dict.fromkeys(graph, 0), ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
    places = dict(zip(graph, barycentric(graph, whole), strict=True))
    ends = np.array([[places[one], places[other] + shift] for one, other, *shift in edges.tolist()])
    vectors = ends[:, 1] - ends[:, 0]
    cell = np.linalg.cholesky(np.linalg.inv(3 * vectors.T @ vectors / len(vectors)))
    return {"cell": cell.round(4).tolist(), "edges": (ends @ cell).round(4).tolist()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    lacking = {
        name: embedding(edges)
        for name, edges in sorted(read_archive(parser.parse_args().archive).items())
        if (facts := describe(name)) and facts.periodicity == 3 and facts.vertex_kinds <= _MOST_KINDS
        if edges[:, :2].max() <= _MOST_VERTICES and not blueprint(name)
    }
    EMBEDDINGS.write_text(json.dumps({"credit": _CREDIT, "nets": lacking}, separators=(",", ":")) + "\n")
