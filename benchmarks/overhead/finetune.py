"""The CPU time of a whole `tiny` finetune of 200 MOFids in a new project, beside release 0.4.0's."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.overhead import measuring
from benchmarks.workspace import Checks

ROWS, MOST_SHARE = 200, 0.25


def main() -> None:
    options, checks, costs = measuring.parser(__doc__).parse_args(), Checks(), []
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "few.csv")
        pd.read_csv(options.data / "qmof/gaps_mofid.csv", nrows=ROWS).to_csv(table, index=False)
        for tree in measuring.trees(options.release, Path(scratch)):
            tree.mofkit("prepare", "--table", table, "--out=few")
            costs.append(
                tree.mofkit("finetune", "--corpus=few", "--target=band_gap", "--preset=tiny", "--name=gap")
            )
    now, before = (cost.cpu_seconds for cost in costs)
    measured = f"{now:.1f} s, against {before:.1f} s: {now / before:.2f}"
    checks.judge(
        f"A `tiny` finetune of {ROWS} rows", measured, f"at most {MOST_SHARE}", now <= MOST_SHARE * before
    )
    checks.exit()


if __name__ == "__main__":
    main()
