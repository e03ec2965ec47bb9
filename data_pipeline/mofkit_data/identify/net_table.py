"""Compute the table of nets: python -m mofkit_data.identify.net_table RCSRnets-2019-06-01.arc.xz"""

import argparse
import lzma
import re
from pathlib import Path

import numpy as np

from mofkit_data.identify.net_keys import net_from_edges, primitive_net, walks
from mofkit_data.identify.nets import TABLE

_HEADER = """\
# Computed by net_table.py from the Systre archive of the Reticular Chemistry Structure Resource (RCSR):
# O'Keeffe, Peskov, Ramsden and Yaghi, Acc. Chem. Res. 41, 1782 (2008).
name,periodicity,coordination,edge_kinds,keys
"""


def read_archive(path: Path) -> dict[str, np.ndarray]:
    """Each net's edges, as rows `first, second, shift...`."""
    entries = re.findall(r"^key +(\d) (.*)\n.*\nid +(\S+)", lzma.decompress(path.read_bytes()).decode(), re.M)
    return {name: np.array(key.split(), dtype=int).reshape(-1, int(d) + 2) for d, key, name in entries}


def rewritten_net(edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same net in a skewed supercell, renumbered and with its vertices in other cells, to check keys."""
    size, axes, repeats = edges[:, :2].max() + 1, edges.shape[1] - 2, int(rng.integers(1, 4))
    basis = rng.permutation(np.eye(axes, dtype=int) + np.triu(rng.integers(-1, 2, (axes, axes)), 1))
    first, second, shift = np.split(np.tile(edges, (repeats, 1)), [1, 2], axis=1)
    shift, start = shift @ basis, np.repeat(np.arange(repeats), len(edges))
    shift[:, 0], end = np.divmod(start + shift[:, 0], repeats)
    ends = rng.permutation(size * repeats)[np.hstack([first, second]) + size * np.stack([start, end], axis=1)]
    cells = rng.integers(-2, 3, (size * repeats, axes))
    return rng.permutation(np.hstack([ends, shift + cells[ends[:, 0]] - cells[ends[:, 1]]]))


def table_row(name: str, edges: np.ndarray) -> str:
    net = primitive_net(net_from_edges(edges))
    if net is None:
        raise ValueError(f"the net {name} has no key")
    every = list(walks(net))
    symmetries = np.array([walk.edges for walk in every if walk.key == every[0].key])
    ends = list(zip(net.tail.tolist(), net.head.tolist(), map(tuple, net.shift.tolist()), strict=True))
    index = {edge: i for i, edge in enumerate(ends)}
    reverse = np.array([index[head, tail, tuple(-s for s in shift)] for tail, head, shift in ends])
    # Each column lists an orbit; its least member stands for it.
    vertices = np.unique(net.tail[symmetries].min(axis=0))
    edge_kinds = len(np.unique(np.minimum(symmetries, reverse[symmetries]).min(axis=0)))
    coordination = " ".join(map(str, sorted(np.bincount(net.tail)[vertices])))
    keys = " ".join(sorted({walk.key for walk in every}))
    return f"{name},{net.periodicity},{coordination},{edge_kinds},{keys}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    nets = read_archive(parser.parse_args().archive)
    TABLE.write_text(_HEADER + "".join(table_row(name, nets[name]) for name in sorted(nets)))
