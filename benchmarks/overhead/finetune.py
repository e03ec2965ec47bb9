"""The CPU time of a whole `tiny` finetune of 200 MOFids in a new project, beside release 0.4.0's.

`now` or `release` runs that checkout alone.
"""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.overhead import measuring
from benchmarks.workspace import Checks

ROWS, MOST_SHARE = 200, 0.25


def compare(description: str | None, work: str, command: list[str], most_share: float) -> None:
    options, checks, seconds = measuring.parser(description, measuring.TREES).parse_args(), Checks(), {}
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "few.csv")
        pd.read_csv(options.data / "qmof/gaps_mofid.csv", nrows=ROWS).to_csv(table, index=False)
        trees = dict(zip(measuring.TREES, measuring.trees(options.release, Path(scratch)), strict=True))
        trees["now"].warm_up("predict", "qmof-bandgap", table)
        for name in options.parts:
            trees[name].mofkit("prepare", "--table", table, "--out=few")
            arguments = (*command, "--corpus=few", "--target=band_gap", "--preset=tiny", "--name=gap")
            seconds[name] = trees[name].mofkit(*arguments).cpu_seconds
            checks.show(f"{work}, {name}", f"{seconds[name]:.1f} s")
    if len(seconds) == len(trees):
        share = seconds["now"] / seconds["release"]
        checks.judge(f"{work}, as a share", f"{share:.2f}", f"at most {most_share:.3g}", share <= most_share)
    checks.exit()


if __name__ == "__main__":
    compare(__doc__, f"A `tiny` finetune of {ROWS} rows", ["finetune"], MOST_SHARE)
