"""The quickstart's wall time on two cores of which another process keeps one busy, against one free core.

It needs a quiet machine. `now` or `release` runs that checkout alone.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.overhead import measuring
from benchmarks.workspace import Checks

MOST_RATIO = 1.5


def seconds(tree: measuring.Tree, cores: str) -> float:
    fresh = replace(tree, project=tree.project / cores)
    script = tree.code / "examples/quickstart.py"
    return fresh.python(script, prefix=("taskset", "--cpu-list", cores), sample_seconds=1).wall_seconds


def main() -> None:
    options, checks = measuring.parser(__doc__, measuring.TREES).parse_args(), Checks()
    free, busy = map(str, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        trees = dict(zip(measuring.TREES, measuring.trees(options.release, Path(scratch)), strict=True))
        for name in options.parts:
            alone = seconds(trees[name], free)
            with subprocess.Popen(
                ["taskset", "--cpu-list", busy, sys.executable, "-c", "while 1: 0"]
            ) as other:
                try:
                    crowded = seconds(trees[name], f"{free},{busy}")
                finally:
                    other.kill()
            check = f"The quickstart beside a busy core, {name}"
            measured = f"{crowded:.0f} s, against {alone:.0f} s: {crowded / alone:.2f}"
            if name == "now":
                checks.judge(check, measured, f"at most {MOST_RATIO}", crowded <= MOST_RATIO * alone)
            else:
                checks.show(check, measured)
    checks.exit()


if __name__ == "__main__":
    main()
