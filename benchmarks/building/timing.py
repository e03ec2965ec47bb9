"""The CPU time of a dozen builds, in a process that has loaded its libraries and its nets.

mofkit starts from SMILES, and relaxes and checks each crystal. Its peers are handed finished blocks.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mofkit_data.build import conformers, linkers, nodes, shapes, sites
from mofkit_data.build.building import build
from mofkit_data.build.checks import CLASH
from mofkit_data.build.ingredients import ingredients
from mofkit_data.build.node_atoms import node_atoms
from mofkit_data.chem.mofid import MOFid, parse_mofid
from mofkit_data.crystal.neighbours import neighbour_pairs
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import symbol
from mofkit_data.identify.protons import as_bound

# The node, its number of links, the linker and the net.
CASES = [
    ("Zn4O", 6, "BDC", "pcu"),
    ("Zn4O", 6, "OC(=O)c1c(OC)cc(cc1OC)-c1cc(OC)c(C(O)=O)c(OC)c1", "pcu"),
    ("Zn4O", 6, "NTB", "pyr"),
    ("Cu-paddlewheel", 4, "BTC", "tbo"),
    ("Cu-paddlewheel", 4, "BTB", "pto"),
    ("Cu-paddlewheel", 4, "OC(=O)c1ccc(C(O)=O)c(Br)c1", "nbo"),
    ("Cu-paddlewheel", 4, "MTB", "pts"),
    ("Cr3O", 6, "1,4-NDC", "acs"),
    ("Zr6", 12, "BDC", "fcu"),
    ("Zr6", 12, "OC(=O)c1cc(CC)c(cc1CC)C(O)=O", "fcu"),
    ("Zr6", 12, "TCPP", "ftw"),
    ("Zr6", 12, "BPDC", "fcu"),
]
_HALF_BOND = 0.75
_CACHES = (conformers._ring_system, linkers.conformers, shapes._poses, sites._groups, sites.ways_to_bind)

_PORMAKE = """
import json, sys, time, pormake
pormake.log.disable_print(); pormake.log.disable_file_print()
database, builder, results = pormake.Database(), pormake.Builder(), []
cases = json.load(sys.stdin)
for net, files in [cases[0], *cases]:
    topology, blocks = database.get_topo(net), [pormake.BuildingBlock(file) for file in files]
    by_links = {block.n_connection_points: block for block in blocks}
    node_bbs = {kind: by_links[links] for kind, links in zip(topology.unique_node_types, topology.unique_cn)}
    edge_bbs = {tuple(kind): by_links[2] for kind in topology.unique_edge_types} if 2 in by_links else None
    start = time.process_time()
    atoms = builder.build_by_type(topology, node_bbs, edge_bbs).atoms
    seconds = time.process_time() - start
    results.append([seconds, *(array.tolist() for array in (atoms.cell, atoms.positions, atoms.numbers))])
print(json.dumps(results[1:]))
"""


class Timing(NamedTuple):
    seconds: float
    atoms: float
    clashing: int


def own() -> Timing:
    results = []
    for mofid in 2 * [_mofid(*case) for case in CASES]:
        for cache in _CACHES:
            cache.cache_clear()
        start = time.process_time()
        structure = build(mofid).structure
        results.append((time.process_time() - start, structure))
    return _summary(results[len(CASES) :])


def autografs() -> Timing:
    from autografs import Autografs
    from autografs.builder import build_framework
    from autografs.utils import xyz_to_sbu

    library, results = Autografs().topologies, []
    with tempfile.TemporaryDirectory() as folder:
        for net, files in _block_files(Path(folder)):
            blocks = {len(block.arm_units): block for file in files for block in xyz_to_sbu(file).values()}
            slots = {place: blocks.get(len(slot.arm_units)) for place, slot in enumerate(library[net].slots)}
            filled = {place: block.copy() for place, block in slots.items() if block}
            start = time.process_time()
            crystal = build_framework(
                library[net], filled, empty_slots=slots.keys() - filled.keys()
            ).structure
            structure = Structure(
                crystal.lattice.matrix, crystal.frac_coords, np.array(crystal.atomic_numbers)
            )
            results.append((time.process_time() - start, structure))
    return _summary(results)


def pormake(python: Path) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        cases = json.dumps(_block_files(Path(folder)))
        printed = subprocess.check_output([python, "-I", "-c", _PORMAKE], input=cases, text=True, cwd=folder)
    return _summary(
        [
            (seconds, Structure(np.array(cell), positions @ np.linalg.inv(cell), np.array(numbers)))
            for seconds, cell, positions, numbers in json.loads(printed.splitlines()[-1])
        ]
    )


def _mofid(node: str, links: int, linker: str, net: str) -> MOFid:
    return as_bound(parse_mofid(f"{node}.{linker}&&{net}.cat0"))


def _summary(results: list[tuple[float, Structure]]) -> Timing:
    seconds, structures = zip(*results, strict=True)
    return Timing(np.mean(seconds), np.mean([len(one) for one in structures]), sum(map(_clashes, structures)))


def _clashes(structure: Structure) -> bool:
    """Two hydrogens as near as mofkit refuses them, or any two atoms nearer than a bond."""
    pairs = neighbour_pairs(structure, 2 * 1.2 * CLASH, both_ways=False)
    return bool(((structure.numbers[pairs.ends] == 1).all(axis=0) | (pairs.distance < 0.9)).any())


def _block_files(folder: Path) -> list[tuple[str, list[str]]]:
    """mofkit's own blocks as its peers take them: cut behind the carboxylates, with an X at each cut."""
    cases = []
    for number, case in enumerate(CASES):
        parts = ingredients(_mofid(*case))
        [fragment] = parts.linkers
        [linker, *_] = linkers.conformers(
            fragment, sites.ways_to_bind(fragment, frozenset({shapes.CARBOXYLATE}))[0]
        )
        kept = np.setdiff1d(np.arange(len(linker.numbers)), [site.atoms for site in linker.sites])
        cuts = (
            linker.positions[[site.atoms[2] for site in linker.sites]] - _HALF_BOND * linker.shape.directions
        )
        files = [folder / f"{kind}{number}.xyz" for kind in ("node", "linker")]
        _write(files[0], *_node(parts.nodes[0], case[1]))
        _write(files[1], linker.numbers[kept], linker.positions[kept], cuts)
        cases.append((case[3], list(map(str, files))))
    return cases


def _node(fragment: str, links: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    node = next(
        one
        for one in nodes.usual_nodes(fragment, None)
        if (one.shape.kinds == shapes.CARBOXYLATE).sum() == links
    )
    atoms = node_atoms(node, frozenset(range(links)))
    numbers, places = atoms.numbers.copy(), np.array(list(atoms.sites.values()))
    numbers[places] = 8, 8, 6
    return (
        numbers,
        atoms.positions,
        atoms.positions[places[:, 2]] + _HALF_BOND * node.shape.directions[:links],
    )


def _write(file: Path, numbers: np.ndarray, positions: np.ndarray, cuts: np.ndarray) -> None:
    names = [*map(symbol, numbers), *"X" * len(cuts)]
    rows = [
        f"{name} {x:.4f} {y:.4f} {z:.4f}" for name, (x, y, z) in zip(names, [*positions, *cuts], strict=True)
    ]
    file.write_text("\n".join([str(len(rows)), f"name={file.stem}", *rows]) + "\n")
