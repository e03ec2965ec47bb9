"""Six tasks with few labels: their rows, and the draws of labelled rows.

A task's table has a split column for each draw. It marks the drawn rows `train`, so that mofkit takes its
validation rows from among them, and the scored rows `test`.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks import workspace

ROWS, DRAWS = 300, 3
CURVE_ROWS = (100, ROWS, 1_000, 3_000)
# The most rows that are scored: a recipe is chosen on `val`, and reported on `test`.
SCORED = {"val": 600, "test": 1_500}


@dataclass(frozen=True)
class Task:
    name: str
    target: str
    unit: str
    labels: str
    cifs: str
    split: str = "split"
    has_curve: bool = False

    def draws(self) -> Iterator[tuple[int, int]]:
        """The number of labelled rows and the number of the draw. The larger sizes are drawn once."""
        for rows in CURVE_ROWS if self.has_curve else [ROWS]:
            yield from ((rows, draw) for draw in range(DRAWS if rows <= ROWS else 1))

    def table(self, data: Path, part: str) -> pd.DataFrame:
        """The rows of all draws, and those of `part` that are scored."""
        labelled = read_labels(data / self.labels).dropna(subset=self.target)
        train, scored = (labelled["id"][labelled[self.split] == name] for name in ("train", part))
        table = labelled.filter(["id", "mofid", self.target])
        for rows, draw in self.draws():
            marks = dict.fromkeys(sample(train, rows, draw), "train")
            marks |= dict.fromkeys(sample(scored, SCORED[part]), "test")
            table[split_column(rows, draw)] = table["id"].map(marks)
        return table.dropna(subset=[split_column(*draw) for draw in self.draws()], how="all")

    def corpus(self, data: Path, part: str) -> str:
        cifs = [self.cifs] if self.cifs == "core-mof" else sorted(data.glob(self.cifs))
        return workspace.corpus(f"few-{self.name}-{part}", table=self.table(data, part), cifs=cifs)


HMOF_LABELS, HMOF_CIFS = "hmof/uptakes_all.parquet", "hmof/structures/*.tar.xz"
TOBACCO_CIFS = "tobacco/structures.tar.xz"
TASKS = [
    Task("core-co2", "CO2_0.15", "mol/kg", "core/adsorption.csv", "core-mof", has_curve=True),
    Task("core-xenon", "logD_Xe", "log10 cm²/s", "core/adsorption.csv", "core-mof"),
    Task("tobacco-h2", "H2_77K_100", "g/L", "tobacco/labels.csv", TOBACCO_CIFS),
    Task("thermal", "T_decomposition_C", "°C", "stability/thermal.csv", "core-mof"),
    Task("qmof-gap", "band_gap", "eV", "qmof/gaps_all.csv", workspace.QMOF_CIFS, "split1", has_curve=True),
    Task("hmof-co2", "CO2_0.5", "mol/kg", HMOF_LABELS, HMOF_CIFS),
]


def read_labels(file: Path) -> pd.DataFrame:
    """Of hMOF, the rows whose published MOFid names a net."""
    return pd.read_csv(file) if file.suffix == ".csv" else pd.read_parquet(file).query("in_paper_mofid_set")


def sample(ids: pd.Series, count: int, draw: int = 0) -> list[str]:
    """At random, by a hash of each id. A larger sample holds every smaller one."""
    return sorted(ids, key=lambda name: hashlib.sha256(f"{draw} {name}".encode()).digest())[:count]


def split_column(rows: int, draw: int) -> str:
    return f"draw_{draw}_of_{rows}"
