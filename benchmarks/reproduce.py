"""Train the rows of docs/accuracy.md, and write its tables from the runs in MLflow.

A finished run is never repeated, and an interrupted one resumes. A row with no run here stays as it is.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import mofkit
from benchmarks import workspace
from mofkit.tracking.client import client

PAGE = Path(__file__).parents[1] / "docs/accuracy.md"
SPLITS = ("split1", "split2", "split3")
TWINS = "twins-all"
UPTAKES = [f"{gas}_{bar}" for gas in ("CO2", "CH4") for bar in (0.05, 0.5, 2.5)]
ALL_UPTAKES = [*UPTAKES, "CO2_0.01", "CO2_0.1", "CH4_0.9", "CH4_4.5"]
CURVE_ROWS = (100, 300, 1_000, 3_000)
# One run that takes longer than this stands for all three splits.
SLOW_SECONDS = 1_800


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    corpus: str
    options: dict[str, Any]
    paper: str = ""
    target: str = ""


def _both(name: str, kind: str, corpus: str, paper: tuple[str, str], target: tuple[str, str]) -> list[Row]:
    return [
        Row(name, f"`{kind}`, scratch", corpus, {"model": kind}, paper[0], target[0]),
        Row(
            f"{name}-twins",
            f"`{kind}`, pretrained",
            corpus,
            {"model": kind, "pretrained": TWINS},
            paper[1],
            target[1],
        ),
    ]


SOAP = {"model": "soap-xgb", "set": {"epochs": 10, "learning_rate": 0.1, "column_share": 0.15}}
FROM_MOFID = {"set": {"source": "mofid"}}
FROM_STRUCTURE = {"ensemble": 3, "set": {"epochs": 30, "dropout": 0.03}}
GAPS = [
    Row("gap-stoich", "`stoich-xgb`", "qmof-all", {"model": "stoich-xgb"}, "0.466", "0.47"),
    Row("gap-soap", "`soap-xgb`", "qmof-all", SOAP, "0.424", "0.43"),
    Row("gap-fingerprint", "`fingerprint-xgb`", "qmof", {"model": "fingerprint-xgb"}),
    *_both("gap-moformer", "moformer", "qmof", ("0.387", "0.367"), ("0.37", "0.35")),
    *_both("gap-cgcnn", "cgcnn", "qmof-all", ("0.275", "0.256"), ("0.275", "0.256")),
    Row("gap-mofid", "5 `bondnet` from the MOFid", "qmof", FROM_MOFID | {"ensemble": 5}, "0.367", "0.265"),
    Row("gap-structure", "3 `bondnet` from the structure", "qmof-all", FROM_STRUCTURE, "0.256", "0.195"),
]
HMOF = [
    Row("uptake-bondnet", "`bondnet`", "hmof", {"set": {"epochs": 20, "dropout": 0}}),
    *_both("uptake-moformer", "moformer", "hmof", ("", ""), ("", "")),
    *_both("uptake-cgcnn", "cgcnn", "hmof-cifs", ("", ""), ("", "")),
    Row("uptake-soap", "`soap-xgb`", "hmof-cifs", SOAP),
]
CURVES = [
    *_both("curve-moformer", "moformer", "qmof", ("", ""), ("", "")),
    *_both("curve-cgcnn", "cgcnn", "qmof", ("", ""), ("", "")),
    Row("curve-bondnet", "`bondnet` from the MOFid", "qmof", FROM_MOFID),
    Row("curve-fingerprint", "`fingerprint-xgb`", "qmof", {"model": "fingerprint-xgb"}),
]


def finished(name: str) -> Any:
    versions = client().search_model_versions(f"name = '{name}'", order_by=["version_number DESC"])
    return client().get_run(versions[0].run_id).data if versions else None


def planned() -> Iterator[tuple[str, Row, dict[str, Any]]]:
    """Every row on the first split comes before any on the others."""
    for split in SPLITS:
        for row in [*GAPS, *HMOF]:
            first = finished(f"{row.name}-{SPLITS[0]}")
            if split == SPLITS[0] or not first or first.metrics["training_seconds"] <= SLOW_SECONDS:
                yield f"{row.name}-{split}", row, {"split_column": split}
    for row in CURVES:
        for count in (*CURVE_ROWS, None):
            yield f"{row.name}-{count or 'all'}", row, {"split_column": SPLITS[0], "train_rows": count}


def train(name: str, row: Row, options: dict[str, Any], data: Path, hmof_cifs: Path | None) -> None:
    cifs, uptakes = data / workspace.QMOF_CIFS, data / "hmof/uptakes.csv"
    sources = {
        "qmof": {"table": data / "qmof/gaps_mofid.csv", "cifs": cifs},
        "qmof-all": {"table": data / "qmof/gaps_all.csv", "cifs": cifs, "identify": False},
        "hmof": {"table": uptakes},
        "hmof-cifs": {"table": uptakes, "cifs": hmof_cifs},
    }
    if "pretrained" in row.options and not finished(TWINS):
        mofkit.pretrain(corpus=workspace.all_pairs(data), name=TWINS, preset="cpu")
    labels = (
        {"target": ALL_UPTAKES, "unit": "mol/kg"} if row in HMOF else {"target": "band_gap", "unit": "eV"}
    )
    corpus = workspace.corpus(row.corpus, **sources[row.corpus])
    # One thread, so that training times compare between rows and machines.
    options = row.options | options | {"set": row.options.get("set", {}) | {"threads": 1}}
    mofkit.finetune(corpus=corpus, name=name, preset="cpu", minimum=0, **labels, **options)


def errors(runs: list[Any], target: str) -> str:
    values = [run.metrics[f"{target}/mae"] for run in runs]
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def measured(row: Row, targets: list[str]) -> list[str]:
    if not (runs := [run for split in SPLITS if (run := finished(f"{row.name}-{split}"))]):
        return []
    minutes = mean(run.metrics["training_seconds"] for run in runs) / 60
    time = f"{minutes:.1f} on a {'GPU' if runs[0].tags['mofkit.gpu'] == 'True' else 'core'}"
    return [*(errors(runs, target) for target in targets), str(len(runs)), time]


def curve(row: Row) -> list[str]:
    runs = [finished(f"{row.name}-{count}") for count in (*CURVE_ROWS, "all")]
    return [errors([run], "band_gap") if run else "" for run in runs] if any(runs) else []


def merged(old: str, header: list[str], rows: list[list[str]]) -> str:
    """A table in Markdown. A row that lacks its figures keeps those of the `old` table."""
    known = {line.split(" | ")[0].removeprefix("| "): line for line in old.splitlines(keepends=True)}

    def line(cells: list[str]) -> str:
        if lacking := len(header) - len(cells):
            return known.get(cells[0]) or line([*cells, "not run", *[""] * (lacking - 1)])
        return f"| {' | '.join(cells)} |\n"

    return "".join(map(line, [header, ["---"] * len(header), *rows]))


def write_tables() -> None:
    tables = {
        "gaps": [
            ["model", "corpus", "paper", "target", "MAE, eV", "splits", "minutes"],
            *(
                [row.label, f"`{row.corpus}`", row.paper, row.target, *measured(row, ["band_gap"])]
                for row in GAPS
            ),
        ],
        "uptakes": [
            ["MAE, mol/kg", *(name.replace("_", " ") + " bar" for name in UPTAKES), "splits", "minutes"],
            ["The paper's pretrained MOFormer", "0.158", "0.545", "0.982", "0.033", "0.161", "0.384", "", ""],
            ["Target", "0.150", "0.52", "0.98", "0.026", "0.145", "0.35", "", ""],
            *([row.label, *measured(row, UPTAKES)] for row in HMOF),
        ],
        "curves": [
            ["training rows", *(f"{count:,}" for count in CURVE_ROWS), "all"],
            *([row.label, *curve(row)] for row in CURVES),
        ],
    }
    page = PAGE.read_text()
    for name, (header, *rows) in tables.items():
        [old] = re.finditer(rf"(?<=<!-- {name} -->\n)(\|.*\n)*", page)
        page = page[: old.start()] + merged(old[0], header, rows) + page[old.end() :]
    PAGE.write_text(page)


def main() -> None:
    parser = workspace.parser(__doc__)
    parser.add_argument("--only", default="", help="train only the runs whose names match this pattern")
    parser.add_argument(
        "--hmof-cifs", type=lambda path: Path(path).resolve(), help="for hMOF's structure rows"
    )
    arguments = workspace.enter(parser)
    for name, row, options in planned():
        has_data = row.corpus != "hmof-cifs" or arguments.hmof_cifs
        if has_data and re.search(arguments.only, name) and not finished(name):
            train(name, row, options, arguments.data, arguments.hmof_cifs)
            write_tables()
    write_tables()


if __name__ == "__main__":
    main()
