"""infra/slurm.sbatch on a real Slurm, whose two nodes are this machine."""

import os
import re
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from benchmarks.rigs.recipes import INFRA, SEARCHED, program
from benchmarks.rigs.running import background, descendants, environment, run, wait_for
from tests.data.crystals import small_cifs

NAMESPACES = ("unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child")


def test_a_command_runs_on_a_ray_over_two_nodes_with_a_private_token(tmp_path):
    for name in ("unshare", "ip", "munged", "slurmctld", "slurmd", "sbatch"):
        program(name)
    if run(*NAMESPACES, "true", check=False).returncode:
        pytest.skip("a Slurm of its own needs root's right to make namespaces")
    for name, text in small_cifs(3).items():
        (tmp_path / f"{name}.cif").write_text(text)
    job = (
        "--nodes=2",
        "--output=job.log",
        INFRA / "slurm.sbatch",
        "identify",
        ".",
        "--ray",
        "--out",
        "ids.csv",
    )

    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        settings = environment(RAY_TMPDIR=short)
        settings["PATH"] = os.pathsep.join([settings["PATH"], *SEARCHED])
        settings.pop("RAY_ADDRESS", None)
        command = (*NAMESPACES, Path(__file__).with_name("on_slurm.sh"), f"{short}/slurm", *job)
        with background(*command, log=tmp_path / "slurm.log", cwd=tmp_path, env=settings) as slurm:
            try:
                nodes = wait_for(lambda: len(found := raylet_environments(slurm)) == 2 and found, slurm)
                assert slurm.wait(400) == 0, (tmp_path / "job.log").read_text()
            finally:
                slurm.kill()  # unshare ignores a request to end.
        logs = [
            file.read_bytes() for file in (*tmp_path.iterdir(), *Path(short).rglob("*")) if file.is_file()
        ]

    assert "Ray is up on one two." in (tmp_path / "job.log").read_text()
    assert (tmp_path / "ids.csv").read_text().count("MOFid-v1") == 3
    [token] = {node["RAY_AUTH_TOKEN"] for node in nodes}
    assert re.fullmatch("[0-9a-f]{64}", token) and not any(token.encode() in log for log in logs)
    for node in nodes:
        assert node["RAY_AUTH_MODE"] == "token"
        assert (Path(node["HOME"]) / "ray_bootstrap_config.yaml").exists()


def raylet_environments(slurm):
    time.sleep(1)
    try:
        return [process.environ() for process in descendants(slurm) if process.name() == "raylet"]
    except psutil.NoSuchProcess:
        return []
