"""The CPU time of a `tiny` sweep of 12 trials on 200 MOFids in a new project, beside release 0.4.0's."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.overhead import measuring
from benchmarks.overhead.finetune import ROWS
from benchmarks.workspace import Checks

TRIALS, MOST_SHARE = 12, 1 / 6


def sweep_cost(tree: measuring.Tree, data: Path) -> measuring.Cost:
    tree.project.mkdir(parents=True, exist_ok=True)
    pd.read_csv(data / "qmof/gaps_mofid.csv", nrows=ROWS).to_csv(tree.project / "few.csv", index=False)
    tree.mofkit("prepare", "--table=few.csv", "--out=few")
    return tree.mofkit(
        "tune", "--corpus=few", "--target=band_gap", "--preset=tiny", "--name=gap", f"--trials={TRIALS}"
    )


def main() -> None:
    options, checks = measuring.parser(__doc__).parse_args(), Checks()
    with tempfile.TemporaryDirectory() as scratch:
        trees = measuring.trees(options.release, Path(scratch))
        now, before = (sweep_cost(tree, options.data).cpu_seconds for tree in trees)
    checks.judge(
        f"A `tiny` sweep of {TRIALS} trials on {ROWS} rows",
        f"{now:.1f} s, against {before:.1f} s: {now / before:.2f}",
        f"at most {MOST_SHARE:.3f}",
        now <= MOST_SHARE * before,
    )
    checks.exit()


if __name__ == "__main__":
    main()
