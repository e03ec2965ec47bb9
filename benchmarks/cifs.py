"""The figures of docs/cifs.md: how public CIFs are read, duplicates, graph sizes, and time against size."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import workspace
from benchmarks.few_label_tasks import TOBACCO_CIFS
from benchmarks.rigs.crystals import rewritten, same_crystal, supercell
from benchmarks.speed.timing import resident_peak
from mofkit_data import core_mof, views
from mofkit_data.crystal.cif import read_cif, write_cif
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.sources import cif_files

SOURCES = {
    "QMOF": workspace.QMOF_CIFS,
    "hMOF": "hmof/structures/part-0.tar.xz",
    "ToBaCCo": TOBACCO_CIFS,
    "CoRE MOF": core_mof.archive(),
}
EVERY, SAMPLE, MAX_ATOMS, MOVE = 10, 250, 700, 0.05
MOF_5, SUPERCELLS = "EDUSIF_clean", [(1, 2, 5), (4, 5, 5), (9, 10, 10)]


@cache
def read(source: Path) -> list[Structure | None]:
    """Every tenth file, with None for one that is refused."""

    def structure(content: bytes) -> Structure | None:
        try:
            return read_cif(content)
        except InputError:
            return None

    return [structure(file.content) for file in islice(cif_files(source), 0, None, EVERY)]


def sample(source: Path) -> list[Structure]:
    small = [one for one in read(source) if one and len(one) < MAX_ATOMS]
    return [small[row] for row in np.random.default_rng(0).choice(len(small), SAMPLE, replace=False)]


def reading(checks: workspace.Checks, data: Path) -> None:
    for name, source in SOURCES.items():
        files = read(data / source)
        structures = [one for one in files if one]
        merged = sum(any(note.startswith("merged overlapping") for note in one.notes) for one in structures)
        counts = len(files) - len(structures), merged, sum(bool(one.doubts) for one in structures)
        shares = ", ".join(f"{count / len(files):.1%}" for count in counts)
        checks.show(f"{name}, {len(files):,} files: refused, overlaps merged, flagged", shares)


def rounded(structure: Structure, decimals: int) -> Structure:
    other = rewritten(structure, seed=decimals)
    return replace(other, fractional=other.fractional.round(decimals))


def moved(structure: Structure, atoms: int) -> Structure:
    steps = np.random.default_rng(0).normal(size=(len(structure), 3))
    steps *= MOVE / np.linalg.norm(steps, axis=1, keepdims=True)
    steps[atoms:] = 0
    return replace(structure, fractional=(structure.fractional + steps @ np.linalg.inv(structure.cell)) % 1)


CHANGES: dict[str, Callable[[Structure], Structure]] = {
    "another order, origin, setting and supercell, with 4 decimals": lambda one: rounded(one, 4),
    "the same with 6 decimals": lambda one: rounded(one, 6),
    "1% strain along one axis": lambda one: replace(one, cell=one.cell * [1.01, 1, 1]),
    f"every atom moved by {MOVE} Å": lambda one: moved(one, len(one)),
    f"one atom moved by {MOVE} Å": lambda one: moved(one, 1),
}


def duplicates(checks: workspace.Checks, data: Path) -> None:
    for name in ("QMOF", "CoRE MOF"):
        for description, change in CHANGES.items():
            share = np.mean([same_crystal(one, change(one)) for one in sample(data / SOURCES[name])])
            checks.show(f"Taken for a duplicate, {name}: {description}", f"{share:.1%}")


def graphs(checks: workspace.Checks, data: Path) -> None:
    structures = sample(data / SOURCES["QMOF"])
    checks.show("Mean atoms of a QMOF structure", f"{np.mean([*map(len, structures)]):.0f}")
    for name in ("crystal_graph", "bond_graph"):
        nodes = [len(views.view(name).compute(MOF(one))["share"]) for one in structures]
        checks.show(f"... and nodes of its `{name}`", f"{np.mean(nodes):.0f}")


def size(checks: workspace.Checks, data: Path) -> None:
    """From a CIF's text to the crystal graph. The first pass, which may compile, is not timed."""
    one = read_cif(next(file.content for file in cif_files(core_mof.archive()) if file.id == MOF_5))
    for repeats in SUPERCELLS:
        text = write_cif(many := supercell(one, repeats))

        def work(text: str = text) -> None:
            views.view("crystal_graph").compute(MOF(read_cif(text)))

        work()
        peak, start = resident_peak(work), time.process_time()
        work()
        cost = f"{time.process_time() - start:.2g} CPU s, {peak / 1e6:.0f} MB more"
        checks.show(f"MOF-5 with {len(many):,} atoms", cost)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, duplicates, graphs, size)}
    options = workspace.enter(workspace.parser(__doc__, list(parts)))
    table = workspace.Checks()
    for chosen in options.parts:
        parts[chosen](table, options.data)
