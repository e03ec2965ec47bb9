"""The CPU time of a `tiny` sweep of 12 trials on 200 MOFids in a new project, beside release 0.4.0's.

`now` or `release` runs that checkout alone.
"""

from benchmarks.overhead.finetune import ROWS, compare

TRIALS, MOST_SHARE = 12, 1 / 6

if __name__ == "__main__":
    work = f"A `tiny` sweep of {TRIALS} trials on {ROWS} rows"
    compare(__doc__, work, ["tune", f"--trials={TRIALS}"], MOST_SHARE)
