"""Time per row and peak memory at the size of the paper's corpus, against a tenth of it, on two nodes.

The rows are QMOF's small structures, strained and shaken. They serve for speed and memory alone.
"""

import io
import json
import subprocess
import tarfile
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import psutil

from benchmarks import workspace
from mofkit_data.cif import read_cif, write_cif
from mofkit_data.sources import cif_files
from mofkit_data.structure import Structure
from tests.platform.nodes import Cluster, two_nodes
from tests.platform.running import descendants

PAPER_ROWS, MOST_ATOMS, LIMIT = 413_535, 36, 1.3
STRAIN, SHAKE = 0.05, 0.08  # The second in Å.
Originals = list[tuple[Structure, dict]]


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


def measured(cluster: Cluster, *arguments: object) -> tuple[float, float]:
    """Seconds, and the peak memory of the command and all Ray's processes, with shared pages counted once."""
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


def run_all(real: Originals, rows: int) -> dict[str, tuple[float, float]]:
    with (
        tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch,
        two_nodes(folder := Path(scratch)) as cluster,
    ):
        write_perturbed(real, rows, folder / "made")
        results = {
            "prepare": measured(cluster, "prepare", "--table=made.csv", "--cifs=made.tar", "--out=made")
        }
        assert json.loads((folder / "made/manifest.json").read_text())["rows"] == rows
        pretrain = ("pretrain", "--corpus=made", "--preset=tiny", "--workers=2")
        results["pretrain, with its views"] = measured(
            cluster, *pretrain, "--set", "epochs=1", "batch_size=256"
        )
        [progress] = folder.glob("runs/twins/*/twins/progress.json")
        [epoch] = json.loads(progress.read_text())["history"]
        results["its epoch alone, and one worker's memory"] = epoch["seconds"], epoch["memory_mb"] * 2**20
        finetune = ("finetune", "--corpus=few", "--target=band_gap", "--model=moformer", "--from=twins")
        pd.read_csv(folder / "made.csv", nrows=len(real)).to_csv(folder / "few.csv", index=False)
        cluster.run("mofkit", "prepare", "--table=few.csv", "--out=few")
        cluster.run("mofkit", *finetune, "--name=gap", "--preset=tiny", "--set", "epochs=1")
        results["predict"] = measured(cluster, "predict", "gap", "made.csv", "--ray", "--out=gaps.parquet")
        assert pd.read_parquet(folder / "gaps.parquet")["band_gap"].count() == rows
    return results


def main() -> None:
    parser = workspace.parser(__doc__)
    parser.add_argument("--rows", type=int, default=PAPER_ROWS)
    options = workspace.enter(parser)
    real, sizes = originals(options.data), (round(options.rows / 10), options.rows)
    print(f"{sizes[0]:,} and {sizes[1]:,} rows, from {len(real)} structures.\n")
    small, large = (run_all(real, rows) for rows in sizes)
    checks = workspace.Checks()
    for name in small:
        (few, little), (many, much) = np.array([small[name], large[name]]) / [[n / 1e3, 2**30] for n in sizes]
        for what, one, other in (("ms per row", few, many), ("GiB", little, much)):
            text = f"{one:.2f}, then {other:.2f} {what}: {other / one:.2f} times"
            checks.judge(name, text, f"at most {LIMIT}", other <= LIMIT * one)
    checks.exit()


if __name__ == "__main__":
    main()
