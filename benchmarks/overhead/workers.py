"""The speed-up of two workers on two cores, as a share of that of two independent loops.

It pretrains at `cpu` size, with one thread for each worker, and needs a quiet machine. `now` or `release`
runs that checkout alone.
"""

import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from statistics import median

from benchmarks.overhead import measuring
from benchmarks.speed import training
from benchmarks.speed.sample import write_cifs
from benchmarks.workspace import Checks
from mofkit.runtime.storage import Location

LEAST_SHARE = 0.9


def epoch_seconds(tree: measuring.Tree, workers: int) -> float:
    """The median epoch after the first, with its validation and checkpoint."""
    options = ("--corpus=corpus", "--preset=cpu", f"--name=on-{workers}", f"--workers={workers}")
    tree.mofkit("pretrain", *options, "--set", f"epochs={training.EPOCHS}", "threads=1", sample_seconds=1)
    [file] = tree.project.glob(f"runs/on-{workers}/*/twins/[hp]*.json")  # Releases differ in its name.
    return median(epoch["seconds"] for epoch in json.loads(file.read_text())["history"][1:])


def main() -> None:
    options, checks = measuring.parser(__doc__, measuring.TREES).parse_args(), Checks()
    with tempfile.TemporaryDirectory() as scratch:
        trees = dict(zip(measuring.TREES, measuring.trees(options.release, Path(scratch)), strict=True))
        now = trees["now"]
        write_cifs(options.data, training.MOFS, Path(scratch))
        now.mofkit("prepare", "--table=../labels.csv", "--cifs=../cifs", "--out=corpus")
        shutil.copytree(now.project / "corpus", trees["release"].project / "corpus")
        with chdir(now.project):
            job = training.plan("corpus").job(Location.of("bare"))
        ceiling = training.bare_loops(job, 1)[0] / training.bare_loops(job, 2)[0]
        checks.show("Two independent loops, against one", f"{ceiling:.2f}")
        for name in options.parts:
            one, two = (epoch_seconds(trees[name], workers) for workers in (1, 2))
            share, check = one / two / ceiling, f"Two workers against one, {name}"
            measured = f"{two:.2f} s an epoch, against {one:.2f} s: {one / two:.2f}, or {share:.0%} of that"
            if name == "now":
                checks.judge(check, measured, f"at least {LEAST_SHARE:.0%}", share >= LEAST_SHARE)
            else:
                checks.show(check, measured)
    checks.exit()


if __name__ == "__main__":
    main()
