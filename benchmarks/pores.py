"""`mofkit describe` on random CoRE MOFs: agreement with the published values, and time beside Zeo++."""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import mofkit
from benchmarks.speed.timing import Row, Timing, resident_peak, table
from mofkit_data import core_mof, views
from mofkit_data.crystal.cif import read_cif
from mofkit_data.crystal.standard_cell import standard_cell
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.pores.geometry import measure_pores
from mofkit_data.sources import cif_files

SAMPLE, TIMED, WARM_UP = 1_000, 20, 200
ZEO_OPTIONS = "-ha -res out.res -sa 1.655 1.655 2000 out.sa -vol 0 0 50000 out.vol"
AGREEMENT = {
    # The absolute and the relative tolerance, of which one must hold, and the goal.
    "density": (0, 0.01, None),
    "largest_cavity_diameter": (0.1, 0, 0.97),
    "pore_limiting_diameter": (0.1, 0, 0.95),
    "largest_free_path_diameter": (0.1, 0, None),
    "void_fraction": (0.02, 0, 0.97),
    "pore_volume": (0.02, 0.05, None),
    "surface_area": (50, 0.05, 0.93),
    "volumetric_surface_area": (50, 0.05, None),
    "has_open_metal_site": (0, 0, 0.90),
}
SPEED_UPS = {"describe": 200, "the pores view": 150}


def sample(folder: Path) -> list[Path]:
    """In a random order, so that the first few are a sample too."""
    ids = random.Random(0).sample(sorted(core_mof.labels()["id"].to_pylist()), SAMPLE)
    paths = {name: folder / f"{name}.cif" for name in ids}
    if not all(map(Path.exists, paths.values())):
        folder.mkdir(parents=True, exist_ok=True)
        for file in cif_files(core_mof.archive()):
            if file.id in paths:
                paths[file.id].write_bytes(file.content)
    return list(paths.values())


def cpu_seconds(command: Sequence[str | Path], folder: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def agreement(results: Path) -> str:
    """A row with an error counts as a miss."""
    published = {row["id"]: row for row in core_mof.labels().to_pylist()}
    with results.open(newline="") as file:
        rows = list(csv.DictReader(file))
    numbers = {"true": 1.0, "Yes": 1.0, "false": 0.0, "No": 0.0, "": np.nan}
    lines = ["| column | agrees | median difference | goal |", "|" + " --- |" * 4]
    for column, (absolute, relative, goal) in AGREEMENT.items():
        pairs = [(row[column], published[row["id"]][column]) for row in rows]
        ours, theirs = np.array([[float(numbers.get(text, text)) for text in pair] for pair in pairs]).T
        share = np.mean(abs(ours - theirs) <= np.maximum(absolute, relative * theirs))
        verdict = f"{goal:.0%}, {'met' if share >= goal else 'missed'}" if goal else ""
        lines.append(f"| {column} | {share:.1%} | {np.nanmedian(abs(ours - theirs)):.2g} | {verdict} |")
    return "\n".join(lines)


def zeo_seconds(program: Path, files: list[Path], folder: Path) -> float:
    """For each file on average. Zeo++ is slow, so its times are kept."""
    if not (kept := folder / "zeo.json").exists():
        commands = {file.stem: [program.resolve(), *ZEO_OPTIONS.split(), file] for file in files}
        kept.write_text(json.dumps({name: cpu_seconds(one, folder) for name, one in commands.items()}))
    return float(np.mean(list(json.loads(kept.read_text()).values())))


def own_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def view_pores(files: list[Path]) -> None:
    view = views.view("pores")
    for file in files:
        with suppress(InputError):  # A few are no MOFs.
            view.compute(MOF(read_cif(file.read_bytes())).checked())


def speed(files: list[Path], zeo: float) -> str:
    """Each reads the CIFs too. Other files come first, untimed, until every loop runs compiled."""
    rows = []
    for name, work in {"describe": mofkit.describe, "the pores view": view_pores}.items():
        work(files[-WARM_UP:])
        seconds = [own_seconds(partial(work, files[:TIMED])) / TIMED for _ in range(9)]
        rows.append(Row(name, Timing(seconds), Timing([zeo] * len(seconds)), SPEED_UPS[name]))
    return table(rows)


def scaling(file: Path) -> str:
    """On supercells that are left as they are; `describe` would reduce them."""
    one = standard_cell(read_cif(file.read_bytes()))
    lines = ["| atoms | µs for each | kB for each |", "|" + " --- |" * 3]
    for repeats in (round((atoms / len(one)) ** (1 / 3)) for atoms in (1_000, 10_000, 80_000)):
        cells = np.array(list(product(range(repeats), repeat=3)))
        fractional = (one.fractional + cells[:, None]).reshape(-1, 3) / repeats
        many = Structure(one.cell * repeats, fractional, np.tile(one.numbers, len(cells)))
        peak, seconds = resident_peak(partial(measure_pores, many)), own_seconds(partial(measure_pores, many))
        lines.append(f"| {len(many):,} | {seconds / len(many) * 1e6:.0f} | {peak / len(many) / 1e3:.1f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zeo", type=Path, required=True, help="Zeo++'s program, `network`.")
    parser.add_argument(
        "--out", type=Path, default=Path("work/pores"), help="Keeps the CIFs and Zeo++'s times."
    )
    options = parser.parse_args()
    out = options.out.resolve()
    files = sample(out / "cifs")
    mofkit.describe(files[0])  # Compiles, if nothing has yet.
    command = [sys.executable, "-m", "mofkit", "describe", "--out", "described.csv"]
    one, every = (cpu_seconds([*command, source], out) for source in (files[0], "cifs"))
    print(f"The command takes {one:.1f} CPU seconds for one file, and {every:.1f} for {SAMPLE:,}.\n")
    print(agreement(out / "described.csv"), end="\n\n")
    print(scaling(files[0]), end="\n\n")
    print(speed(files, zeo_seconds(options.zeo, files[:TIMED], out)))


if __name__ == "__main__":
    main()
