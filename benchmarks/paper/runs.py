"""The runs behind the MOFormer paper's tables and learning curves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import shipped, workspace
from benchmarks.few_label_tasks import HMOF_CIFS, HMOF_LABELS, read_labels, sample

TWINS = "twins-public"
SPLITS = ("split1", "split2", "split3")
UPTAKES = [f"{gas}_{bar}" for gas in ("CO2", "CH4") for bar in (0.05, 0.5, 2.5)]
GAP_CURVE_ROWS, UPTAKE_CURVE_ROWS = (100, 300, 1_000, 3_000), (100, 1_000, 10_000)
# A point of the uptake curve has the preset's 30 epochs, or as many as make this many rows.
_ROWS_OF_A_POINT = 40_000

Corpus = Callable[[Path], str]


def hmof_sample(data: Path) -> str:
    """Rows with a CIF and a MOFid, so that all models learn and predict the same MOFs."""
    labels = read_labels(data / HMOF_LABELS).set_index("id")
    counts = {"train": max(UPTAKE_CURVE_ROWS), "val": 500, "test": 3_000}
    parts = [labels.loc[sample(labels.index[labels["split"] == part], n)] for part, n in counts.items()]
    table = pd.concat(parts)[["mofid", "CO2_0.5", "split"]].reset_index()
    return workspace.corpus("hmof-sample", table=table, cifs=sorted(data.glob(HMOF_CIFS)))


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    corpus: Corpus
    options: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    paper: tuple[float, ...] = ()
    """The MAE of Cao et al. (2023) for each target."""


@dataclass(frozen=True)
class Run:
    name: str
    row: Row
    options: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)

    def keywords(self, data: Path) -> dict[str, Any]:
        """For `mofkit.finetune`. One thread, so that training times compare."""
        settings = self.row.settings | self.settings | {"threads": 1, "memory_mb": 8_192}
        own = {"name": self.name, "corpus": self.row.corpus(data), "minimum": 0, "set": settings}
        return self.row.options | self.options | own


def _both(name: str, kind: str, corpus: Corpus, *paper: tuple[float, ...], **settings: Any) -> list[Row]:
    scratch, pretrained = paper or ((), ())
    options = {"model": kind}
    return [
        Row(name, f"`{kind}`, scratch", corpus, options, settings, scratch),
        Row(
            f"{name}-twins",
            f"`{kind}`, pretrained",
            corpus,
            options | {"pretrained": TWINS},
            settings,
            pretrained,
        ),
    ]


def _trees(name: str, kind: str, corpus: Corpus, paper: tuple[float, ...] = (), **settings: Any) -> Row:
    return Row(name, f"`{kind}`", corpus, {"model": kind}, settings, paper)


_QUICK_TREES = {"epochs": 10, "learning_rate": 0.1, "column_share": 0.15}
_SCRATCH = {"pretrained": "none"}
GAPS = [
    _trees("gap-stoich", "stoich-xgb", workspace.all_qmof, (0.466,)),
    _trees("gap-soap", "soap-xgb", workspace.all_qmof, (0.424,), **_QUICK_TREES),
    _trees("gap-fingerprint", "fingerprint-xgb", workspace.qmof),
    *_both("gap-moformer", "moformer", workspace.qmof, (0.387,), (0.367,)),
    *_both("gap-cgcnn", "cgcnn", workspace.all_qmof, (0.275,), (0.256,), epochs=18),
    Row(
        "gap-mofid",
        "5 `bondnet` from the MOFid",
        workspace.qmof,
        _SCRATCH | {"ensemble": 5},
        {"source": "mofid"},
    ),
    Row(
        "gap-structure",
        "3 `bondnet` from the structure",
        workspace.all_qmof,
        _SCRATCH | {"ensemble": 3},
        {"epochs": 30, "dropout": 0.03, "pores": False},
    ),
]
HMOF = [
    _trees(
        "uptake-stoich",
        "stoich-xgb",
        shipped.hmof,
        (0.282, 0.983, 1.895, 0.050, 0.269, 0.631),
        huber_width=0.1,
    ),
    _trees(
        "uptake-soap",
        "soap-xgb",
        shipped.hmof,
        (0.115, 0.339, 0.666, 0.022, 0.106, 0.239),
        **_QUICK_TREES | {"epochs": 6},
    ),
    *_both(
        "uptake-moformer",
        "moformer",
        shipped.hmof_mofids,
        (0.178, 0.558, 1.000, 0.034, 0.174, 0.385),
        (0.158, 0.545, 0.982, 0.033, 0.161, 0.384),
        epochs=2,
        dropout=0,
        weight_decay=0.03,
    ),
    *_both(
        "uptake-cgcnn",
        "cgcnn",
        shipped.hmof,
        (0.126, 0.391, 0.818, 0.028, 0.121, 0.333),
        (0.110, 0.330, 0.645, 0.025, 0.099, 0.258),
        epochs=6,
        weight_decay=0.03,
    ),
]
# A curve that has the name of a row of GAPS ends in that row's run.
GAP_CURVES = [
    *_both("gap-moformer", "moformer", workspace.qmof),
    *_both("curve-cgcnn", "cgcnn", workspace.qmof),
    Row("curve-bondnet", "`bondnet` from the MOFid", workspace.qmof, _SCRATCH, {"source": "mofid"}),
    _trees("gap-fingerprint", "fingerprint-xgb", workspace.qmof),
]
# Each ends in the run of its name in HMOF.
UPTAKE_CURVES = [
    _trees("uptake-soap", "soap-xgb", hmof_sample, **_QUICK_TREES | {"epochs": 6}),
    *_both("uptake-moformer", "moformer", hmof_sample),
    *_both("uptake-cgcnn", "cgcnn", hmof_sample),
]


def planned() -> Iterator[Run]:
    gap = {"target": "band_gap", "unit": "eV", "split_column": "split1"}
    uptake = {"target": UPTAKES, "unit": "mol/kg", "split_column": "split"}
    yield from (Run(row.name, row, uptake) for row in HMOF)
    for row in UPTAKE_CURVES:
        for count in UPTAKE_CURVE_ROWS:
            epochs = {} if "epochs" in row.settings else {"epochs": min(30, _ROWS_OF_A_POINT // count)}
            yield Run(f"{row.name}-{count}", row, uptake | {"target": "CO2_0.5", "train_rows": count}, epochs)
    for split in SPLITS:
        yield from (Run(f"{row.name}-{split}", row, gap | {"split_column": split}) for row in GAPS)
    for row in GAP_CURVES:
        yield from (Run(f"{row.name}-{count}", row, gap | {"train_rows": count}) for count in GAP_CURVE_ROWS)
        yield Run(f"{row.name}-{SPLITS[0]}", row, gap)
