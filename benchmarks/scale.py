"""Time per row and peak memory at the size of the paper's corpus, against a tenth of it, on two nodes.

The rows are QMOF's small structures, strained and shaken. They serve for speed and memory alone.
Each stage reads what the one before it wrote.
"""

import io
import json
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import psutil

from benchmarks import workspace
from benchmarks.rigs.nodes import Cluster, two_nodes
from benchmarks.rigs.running import descendants
from mofkit_data.crystal.cif import read_cif, write_cif
from mofkit_data.crystal.structure import Structure
from mofkit_data.sources import cif_files

PAPER_ROWS, MOST_ATOMS, LIMIT = 413_535, 36, 1.3
STRAIN, SHAKE = 0.05, 0.08  # The second in Å.
Originals = list[tuple[Structure, dict]]
Figures = tuple[float, float]
"""Seconds, and the peak memory of the command and all Ray's processes, with shared pages counted once."""
Stage = Callable[[Cluster, int], Figures]
CACHE_VIEWS = """
from mofkit.config.options import Training
from mofkit.training.setup import pretraining_recipe
pretraining_recipe(Training(corpus="made", name="twins", preset="tiny"), []).plan()
"""


def originals(data: Path) -> Originals:
    rows = pd.read_csv(data / "qmof/gaps_mofid.csv", index_col="id")[["mofid", "band_gap"]].to_dict("index")
    files = (file for file in cif_files(data / workspace.QMOF_CIFS) if file.id in rows)
    crystals = ((read_cif(file.content), rows[file.id]) for file in files)
    return [pair for pair in crystals if len(pair[0]) <= MOST_ATOMS]


def write_perturbed(real: Originals, rows: int, name: Path) -> None:
    random, table = np.random.default_rng(0), []
    with tarfile.open(f"{name}.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for number in range(rows):
            structure, labels = real[number % len(real)]
            shifts = random.uniform(-SHAKE, SHAKE, structure.fractional.shape) @ np.linalg.inv(structure.cell)
            cell = structure.cell * random.uniform(1, 1 + STRAIN, 3)
            text = write_cif(
                replace(structure, cell=cell, fractional=(structure.fractional + shifts).round(6))
            )
            member = tarfile.TarInfo(f"{number}.cif")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
            table.append({"id": number} | labels)
    pd.DataFrame(table).to_csv(f"{name}.csv", index=False)


def measured(cluster: Cluster, *arguments: object) -> Figures:
    start, peak = perf_counter(), 0
    with cluster.background("mofkit", *arguments) as driver:
        while driver.poll() is None:
            total = 0
            for process in [*descendants(driver), *cluster.processes(), psutil.Process(driver.pid)]:
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
            peak = max(peak, total)
            with suppress(subprocess.TimeoutExpired):
                driver.wait(6)
    if driver.returncode:
        raise SystemExit(driver.log.read_text())
    return perf_counter() - start, peak


def prepare(cluster: Cluster, rows: int) -> Figures:
    figures = measured(cluster, "prepare", "--table=made.csv", "--cifs=made.tar", "--out=made", "--overwrite")
    assert json.loads((cluster.folder / "made/manifest.json").read_text())["rows"] == rows
    return figures


def epoch(cluster: Cluster, rows: int) -> Figures:
    """The epoch's own time, with the views cached before."""
    cluster.run("python", "-c", CACHE_VIEWS, timeout=None)
    shutil.rmtree(cluster.folder / "runs/twins", ignore_errors=True)
    options = ("--corpus=made", "--preset=tiny", "--workers=2", "--set", "epochs=1", "batch_size=256")
    _, peak = measured(cluster, "pretrain", *options)
    [history] = cluster.folder.glob("runs/twins/*/twins/history.json")
    return json.loads(history.read_text())["history"][0]["seconds"], peak


def predict(cluster: Cluster, rows: int) -> Figures:
    pd.read_csv(cluster.folder / "made.csv", nrows=200).to_csv(cluster.folder / "few.csv", index=False)
    cluster.run("mofkit", "prepare", "--table=few.csv", "--out=few", "--overwrite")
    options = ("--corpus=few", "--target=band_gap", "--model=moformer", "--from=twins", "--preset=tiny")
    cluster.run("mofkit", "finetune", *options, "--name=gap", "--set", "epochs=1")
    figures = measured(cluster, "predict", "gap", "made.csv", "--ray", "--out=gaps.parquet")
    assert pd.read_parquet(cluster.folder / "gaps.parquet")["band_gap"].count() == rows
    return figures


def run_stages(stages: list[Stage], data: Path, rows: int) -> dict[str, Figures]:
    (folder := Path(f"scale-{rows}").absolute()).mkdir(exist_ok=True)
    if not (folder / "made.csv").exists():
        write_perturbed(originals(data), rows, folder / "made")
    with two_nodes(folder) as cluster:
        return {stage.__name__: stage(cluster, rows) for stage in stages}


def main() -> None:
    stages = {stage.__name__: stage for stage in (prepare, epoch, predict)}
    parser = workspace.parser(__doc__, list(stages))
    parser.add_argument("--rows", type=int, default=PAPER_ROWS)
    options = workspace.enter(parser)
    sizes = round(options.rows / 10), options.rows
    chosen = [stages[name] for name in options.parts]
    small, large = (run_stages(chosen, options.data, rows) for rows in sizes)
    print(f"{sizes[0]:,} and {sizes[1]:,} rows.\n")
    checks = workspace.Checks()
    for name in small:
        (few, little), (many, much) = np.array([small[name], large[name]]) / [[n / 1e3, 2**30] for n in sizes]
        for what, one, other in (("ms per row", few, many), ("GiB", little, much)):
            text = f"{one:.2f}, then {other:.2f} {what}: {other / one:.2f} times"
            checks.judge(name, text, f"at most {LIMIT}", other <= LIMIT * one)
    checks.exit()


if __name__ == "__main__":
    main()
