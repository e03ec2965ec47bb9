"""The tables of docs/performance.md. Exits non-zero if a goal is missed."""

import argparse
import compileall
import shutil
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.overhead import measuring
from benchmarks.speed import calls, inputs, interfaces, parts
from benchmarks.speed.comparisons import Comparisons
from benchmarks.speed.results import Results, markdown
from benchmarks.speed.workloads import Inputs


def _parser() -> argparse.ArgumentParser:
    parser = measuring.parser(__doc__)
    parser.add_argument("rows", nargs="*", default=["*"], help="names or patterns such as 'uptake*'")
    sizes = {"action": "store_const", "dest": "sizes"}
    parser.add_argument("--full", const=inputs.FULL, help="18,000 MOFids and all of CoRE MOF", **sizes)
    parser.add_argument("--smoke", const=inputs.SMOKE, help="a few rows, to see that it all runs", **sizes)
    parser.add_argument("--resume", action="store_true", help="keep the rows that an earlier run measured")
    parser.add_argument("--chemprop", type=Path, help="its virtual environment; by default made in --work")
    parser.set_defaults(sizes=inputs.SAMPLE)
    return parser


def _with_bytecode(release: measuring.Tree, folder: Path) -> measuring.Tree:
    """A copy, compiled as an install is."""
    for package in ("data_pipeline", "models", "platform"):
        shutil.copytree(release.code / package, folder / package)
    compileall.compile_dir(folder, quiet=1)
    return replace(release, code=folder)


def main(scratch: Path) -> bool:
    options = (parser := _parser()).parse_args()
    folder = inputs.written(options.data, options.sizes, options.work)
    now, release = measuring.trees(options.release, scratch)
    release = _with_bytecode(release, scratch / "compiled")
    given = Inputs(folder, options.sizes, release.code)
    workloads, chemprop = given.workloads(), (options.chemprop or options.work / "chemprop").resolve()
    every = [
        *Comparisons(now, release, given, workloads, chemprop).measurements(),
        *interfaces.measurements(workloads, now),
        *parts.measurements(options.data, options.sizes),
    ]
    if not (chosen := [one for one in every if any(fnmatch(one.key, rows) for rows in options.rows)]):
        parser.error(f"the rows are {', '.join(one.key for one in every)}")
    results = Results(folder / "results.json")
    if not options.resume:
        results.forget(chosen)
    if waiting := [one for one in chosen if one.key not in results.lines]:
        calls.compile_kernels(now, folder)
    started = time.monotonic()
    with chdir(scratch):
        for one in waiting:
            results.measure(one)
            for line in results.of([one]):
                print(f"{time.monotonic() - started:4.0f} s", markdown(line.cells), file=sys.stderr)
    print(results.tables(chosen), end="\n\n")
    goals = [line for line in results.of(chosen) if line.goal]
    for line in goals:
        print(f"{'met   ' if line.met else 'missed'}  {line.cells[0]}: {line.goal}")
    return all(line.met for line in goals)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
