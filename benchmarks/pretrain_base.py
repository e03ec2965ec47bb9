"""Pretrain mofkit-base on the public structures, and register it as `base`. Its card says how to ship it."""

from pathlib import Path

import pandas as pd

import mofkit
from benchmarks import workspace
from benchmarks.few_label_tasks import HMOF_CIFS, HMOF_LABELS, TOBACCO_CIFS, read_labels, sample

# Only their ids are read.
TABLES = [
    "core/adsorption.csv",
    "stability/thermal.csv",
    "stability/solvent_removal.csv",
    "qmof/gaps_all.csv",
    "tobacco/labels.csv",
]
HMOF_ROWS = 8_000


def corpus(data: Path, hmof_rows: int) -> str:
    """The hMOF rows keep their published MOFids, and mofkit finds those of the others."""
    ids = pd.concat(pd.read_csv(data / table, usecols=["id"]) for table in TABLES).drop_duplicates()
    hmof = read_labels(data / HMOF_LABELS).set_index("id")
    chosen = hmof.loc[sample(hmof.query("split == 'train'").index, hmof_rows, draw=-1), ["mofid"]]
    cifs = ["core-mof", data / workspace.QMOF_CIFS, data / TOBACCO_CIFS, *sorted(data.glob(HMOF_CIFS))]
    return workspace.corpus("public", table=pd.concat([ids, chosen.reset_index()]), cifs=cifs)


if __name__ == "__main__":
    parser = workspace.parser(__doc__)
    parser.add_argument("--hmof-rows", type=int, default=HMOF_ROWS, help="how many of hMOF's training rows")
    options = workspace.enter(parser)
    settings = {"threads": 1, "memory_mb": 2_048}
    mofkit.pretrain(corpus=corpus(options.data, options.hmof_rows), name="base", base=True, set=settings)
