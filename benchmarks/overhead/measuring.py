"""Run a command on this checkout or on release 0.4.0, and count the CPU time of all its processes. Linux."""

import argparse
import compileall
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from benchmarks import workspace

ROOT, RELEASE = Path(__file__).resolve().parents[2], "04eeac0"
# A search for new processes reads all of the machine's, and so takes CPU from the command.
SEARCH_SECONDS = 1.0
TREES = ("now", "release")
PACKAGES = ("data_pipeline", "models", "platform")


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    """Of the command and all that it started, Ray's processes too."""
    driver_seconds: float
    """The command's own part of that."""
    wall_seconds: float
    output: str


@dataclass(frozen=True)
class Tree:
    """A checkout's code, and a project folder of its own in which the commands run."""

    code: Path
    project: Path

    def mofkit(self, *arguments: object, sample_seconds: float = 0.1) -> Cost:
        return self.python("-m", "mofkit", *arguments, sample_seconds=sample_seconds)

    def warm_up(self, *arguments: object) -> None:
        """Apart from the project. numba compiles a command's loops once after an install."""
        replace(self, project=self.project.with_name("warm-up")).mofkit(*arguments)

    def python(self, *arguments: object, prefix: Sequence[str] = (), sample_seconds: float = 0.1) -> Cost:
        """Where wall time counts, sample rarely."""
        self.project.mkdir(parents=True, exist_ok=True)
        command = [*prefix, sys.executable, *map(str, arguments)]
        return measured(command, self.project, self.environment(), sample_seconds)

    def environment(self) -> dict[str, str]:
        """With the libraries' default threads, as a user has them."""
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
        # Importing this checkout's mofkit has set these.
        for name in ("GOMP_SPINCOUNT", "KMP_BLOCKTIME", "OPENBLAS_THREAD_TIMEOUT"):
            environment.pop(name, None)
        packages = [str(self.code / folder) for folder in PACKAGES]
        return environment | {"PYTHONPATH": os.pathsep.join(packages)}


def parser(description: str | None, parts: Sequence[str] = ()) -> argparse.ArgumentParser:
    parser = workspace.parser(description, parts)
    parser.add_argument("--release", type=Path, help=f"a checkout of {RELEASE}; by default made with git")
    return parser


def trees(release: Path | None, scratch: Path) -> tuple[Tree, Tree]:
    """This checkout, and the release. Both have their bytecode, as after an install."""
    code = scratch / "code"
    if release:
        shutil.copytree(release, code, ignore=shutil.ignore_patterns(".*"))
    else:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(code, filter="data")
    for package in PACKAGES:
        for root in (ROOT, code):
            compileall.compile_dir(root / package, quiet=1)
    return Tree(ROOT, scratch / "now"), Tree(code, scratch / "release")


def measured(
    command: Sequence[str], folder: Path, environment: dict[str, str], sample_seconds: float
) -> Cost:
    """By sampling: Ray does not wait for its workers, so the system adds their time to no parent's."""
    seconds: dict[psutil.Process, float] = {}
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        driver = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        ended, searched = False, started
        while not ended:
            time.sleep(sample_seconds)
            ended, found = driver.status() == psutil.STATUS_ZOMBIE, []
            if time.monotonic() > searched + SEARCH_SECONDS:
                found, searched = driver.children(recursive=True), time.monotonic()
            for process in {driver, *seconds, *found}:
                with suppress(psutil.Error):
                    times = process.cpu_times()
                    seconds[process] = times.user + times.system
        log.seek(0)
        output = log.read()
    cost = Cost(sum(seconds.values()), seconds[driver], time.monotonic() - started, output)
    if driver.wait():
        raise SystemExit(f"{' '.join(command)} failed:\n{output[-3000:]}")
    return cost
