"""The metal clusters of AuToGraFS's library, which were cut from published crystals."""

from functools import cache, lru_cache

import numpy as np
from scipy.sparse.csgraph import connected_components

from mofkit_data.build.clusters import Cluster, Port
from mofkit_data.build.library import blocks
from mofkit_data.build.metals import bond_length
from mofkit_data.build.shapes import AZOLATE, CARBOXYLATE, DONOR
from mofkit_data.crystal.bonds import SLACK, is_metal
from mofkit_data.elements import COVALENT_RADII

_LIKE_SIZE = 0.07


@lru_cache(maxsize=2**6)
def known_clusters(metal: int) -> list[Cluster]:
    """Those of metals of like size, scaled to this one; its own first."""
    found = []
    for own, cluster in sorted(_harvest(), key=lambda pair: pair[0] != metal):
        if abs((scale := bond_length(metal) / bond_length(own)) - 1) < _LIKE_SIZE:
            ports = [
                port._replace(atoms=port.atoms + (scale - 1) * port.atoms[:2].mean(0))
                for port in cluster.ports
            ]
            found.append(Cluster(scale * cluster.metals, scale * cluster.bridges, ports))
    return found


@cache
def _harvest() -> list[tuple[int, Cluster]]:
    found = []
    for numbers, positions in blocks():
        metals = set(numbers[is_metal(numbers)].tolist())
        if len(metals) == 1 and (numbers == 0).sum() > 2 and (cluster := _cluster(numbers, positions)):
            found.append((metals.pop(), cluster))
    return found


def _cluster(numbers: np.ndarray, positions: np.ndarray) -> Cluster | None:
    """None, unless every ligand is a bridge, water, or a group that ends in one connection point."""
    metal = is_metal(numbers)
    positions = positions - positions[metal].mean(0)
    radii = np.where(numbers == 0, 0.1, COVALENT_RADII[numbers])
    bonded = np.linalg.norm(positions[:, None] - positions, axis=2) < radii[:, None] + radii + SLACK
    count, ligand = connected_components(bonded & ~metal & ~metal[:, None])
    held = bonded[:, metal].sum(1) * (numbers > 6)
    bridges, ports = [], []
    for atoms in (np.flatnonzero((ligand == one) & ~metal & (numbers != 1)) for one in range(count)):
        donors, links = atoms[held[atoms] > 0], (numbers[atoms] == 0).sum()
        carbons = np.flatnonzero(bonded[donors].all(axis=0) & (numbers == 6))
        match links, numbers[donors].tolist():
            case 0, _ if len(atoms) < 2:
                bridges += [atom for atom in donors if held[atom] > 1]
            case 1, [8, 8] if len(carbons) == 1:
                ports.append(Port(CARBOXYLATE, positions[[*donors, *carbons]]))
            case 1, [7, 7] if bonded[donors[0], donors[1]]:
                ports.append(Port(AZOLATE, positions[donors]))
            case 1, [7]:
                ports.append(Port(DONOR, positions[donors]))
            case _:
                return None
    return Cluster(positions[metal], positions[bridges], ports)
