"""Harm real runs on a cluster of two nodes. Needs Linux, for the full disk and the unshared one."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow import MlflowClient
from safetensors.numpy import load_file

from benchmarks import workspace
from benchmarks.rigs.nodes import Cluster, disturbed, two_nodes
from benchmarks.rigs.running import wait_for

TRAIN = ("mofkit", "pretrain", "--corpus=few", "--preset=tiny", "--workers=2")
SETTINGS = ("--set", "epochs=24", "batch_size=16", "moformer.dropout=0.1", "checkpoint_seconds=0")


def weights(folder: Path) -> dict[str, np.ndarray]:
    return load_file(next(folder.glob("*/*/weights.safetensors")))


def lost_processes(cluster: Cluster, checks: workspace.Checks) -> None:
    cluster.run(*TRAIN, *SETTINGS, "--name=calm")
    logs = disturbed(
        cluster, (*TRAIN, *SETTINGS), "stormy", product(("worker", "node", "driver"), ("epoch", "checkpoint"))
    )
    calm, stormy = (weights(cluster.folder / "runs" / name) for name in ("calm", "stormy"))
    difference = max(float(np.abs(calm[name] - stormy[name]).max()) for name in calm)
    versions = MlflowClient(f"sqlite:///{cluster.folder}/mlflow.db").search_model_versions("name = 'stormy'")
    resumed = sum("resuming from step" in log for log in logs)
    checks.judge(
        "A worker, a node and the driver killed, each in mid-epoch and in mid-checkpoint",
        f"weights differ by {difference:g}; resumed {resumed} times; {len(versions)} version",
        "0; 2; 1",
        (difference, resumed, len(versions)) == (0, 2, 1),
    )


def lose_node_during(cluster: Cluster, *command: object) -> None:
    with cluster.background("mofkit", *command) as driver:
        wait_for(lambda: cluster.processes("ray::MapBatches", cluster.nodes), driver)
        cluster.lose_node()
        if driver.wait():
            raise SystemExit(driver.log.read_text())
    cluster.add_node()


def lost_node_in_batches(cluster: Cluster, checks: workspace.Checks, data: Path) -> None:
    table = pd.read_csv(data / "qmof/gaps_mofid.csv")
    sources = ("--table", data / "qmof/gaps_mofid.csv", "--cifs", data / workspace.QMOF_CIFS)
    lose_node_during(cluster, "prepare", *sources, "--out=qmof")
    ids = pd.read_parquet(cluster.folder / "qmof/index.parquet")["id"]
    checks.judge(
        "A node lost in `prepare`", f"{len(ids):,} rows", "each once", sorted(ids) == sorted(table["id"])
    )
    lose_node_during(cluster, "predict", "qmof-bandgap", "qmof", "--ray", "--out=gaps.csv")
    gaps = pd.read_csv(cluster.folder / "gaps.csv").dropna(subset="band_gap")
    checks.judge(
        "A node lost in `predict`", f"{len(gaps):,} rows", "each once", gaps["id"].tolist() == ids.tolist()
    )


def with_own_disk(folder: Path, size: str) -> tuple[str, ...]:
    """A command's prefix: for that command alone, `folder` is an empty disk."""
    folder.mkdir(exist_ok=True)
    return (
        "unshare",
        "-rm",
        "sh",
        "-c",
        f'mount -t tmpfs -o size={size} disk "$0" && exec "$@"',
        str(folder),
    )


def unshared_disk(cluster: Cluster, checks: workspace.Checks) -> None:
    cluster.add_node(with_own_disk(cluster.folder / "unshared", "1m"))
    done = cluster.run(*TRAIN, "--name=apart", "--storage=unshared", check=False)
    checks.judge(
        "A node that lacks the shared disk",
        f"exit {done.returncode}",
        "refused at the start",
        "cannot see" in done.stderr,
    )


def full_disk(cluster: Cluster, checks: workspace.Checks) -> None:
    """The command has a Ray of its own, which shares its small disk. What is left on that is copied out."""
    alone = cluster.folder / "alone"
    alone.mkdir()
    train = f"mofkit pretrain --corpus=../few --preset=tiny {' '.join(SETTINGS)}"
    script = f"cd alone; {train} --storage=small; cp -r small kept; {train} --storage=kept"
    done = cluster.run(*with_own_disk(alone / "small", "2m"), "sh", "-c", script)
    met = (
        "No space left" in done.stderr
        and "Traceback" not in done.stderr
        and "resuming from step" in done.stderr
    )
    said = next((line for line in done.stderr.splitlines() if line.startswith("mofkit:")), "no error")
    checks.judge("A full disk", f"`{said.rpartition(': ')[0]}`", "a clear error, then resumed", met)


def main() -> None:
    data = workspace.enter(workspace.parser(__doc__)).data
    checks = workspace.Checks()
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch, two_nodes(Path(scratch)) as cluster:
        pd.read_csv(data / "qmof/gaps_mofid.csv", nrows=400).to_csv(cluster.folder / "few.csv", index=False)
        cluster.run("mofkit", "prepare", "--table=few.csv", "--cifs", data / workspace.QMOF_CIFS, "--out=few")
        lost_processes(cluster, checks)
        lost_node_in_batches(cluster, checks, data)
        full_disk(cluster, checks)
        unshared_disk(cluster, checks)
    checks.exit()


if __name__ == "__main__":
    main()
