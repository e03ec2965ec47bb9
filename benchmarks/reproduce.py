"""Train the rows of docs/accuracy.md, and write its tables from the runs in MLflow.

A finished run is never repeated, and an interrupted one resumes. The figures of each run are kept in
reproduced.json, so that the runs can be shared out among machines.
"""

import json
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import mofkit
from benchmarks import workspace
from mofkit.tracking.client import client

PAGE = Path(__file__).parents[1] / "docs/accuracy.md"
RECORD = Path(__file__).with_name("reproduced.json")
SPLITS = ("split1", "split2", "split3")
TWINS = "twins-all"
UPTAKES = [f"{gas}_{bar}" for gas in ("CO2", "CH4") for bar in (0.05, 0.5, 2.5)]
ALL_UPTAKES = [*UPTAKES, "CO2_0.01", "CO2_0.1", "CH4_0.9", "CH4_4.5"]
FIGURES = {"training_seconds", *(f"{target}/mae" for target in ["band_gap", *UPTAKES])}
CURVE_ROWS = (100, 300, 1_000, 3_000)
# One run that takes longer than this stands for all three splits.
SLOW_SECONDS = 1_800
# The larger corpora get fewer epochs than the preset gives `qmof`.
EPOCHS = {"qmof-all": {"epochs": 12}, "hmof": {"epochs": 6}, "hmof-cifs": {"epochs": 6}}

Figures = dict[str, float]
Record = dict[str, Figures]


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    corpus: str
    options: dict[str, Any]
    paper: str = ""
    target: str = ""


def _both(
    name: str, kind: str, corpus: str, paper: Sequence[str] = ("", ""), target: Sequence[str] = ("", "")
) -> list[Row]:
    scratch = {"model": kind, "set": EPOCHS.get(corpus, {})}
    pretrained = scratch | {"pretrained": TWINS}
    return [
        Row(name, f"`{kind}`, scratch", corpus, scratch, paper[0], target[0]),
        Row(f"{name}-twins", f"`{kind}`, pretrained", corpus, pretrained, paper[1], target[1]),
    ]


SOAP = {"model": "soap-xgb", "set": {"epochs": 10, "learning_rate": 0.1, "column_share": 0.15}}
FROM_MOFID = {"pretrained": "none", "set": {"source": "mofid"}}
FROM_STRUCTURE = {"pretrained": "none", "ensemble": 3, "set": {"epochs": 30, "dropout": 0.03, "pores": False}}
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
    Row("uptake-bondnet", "`bondnet`", "hmof", {"pretrained": "none", "set": {"epochs": 20, "dropout": 0}}),
    *_both("uptake-moformer", "moformer", "hmof"),
    *_both("uptake-cgcnn", "cgcnn", "hmof-cifs"),
    Row("uptake-soap", "`soap-xgb`", "hmof-cifs", SOAP),
]
UPTAKE_TARGETS = ("0.150", "0.52", "0.98", "0.026", "0.145", "0.35")
# A curve that has the name of a row above ends in that row's run.
CURVES = [
    *_both("gap-moformer", "moformer", "qmof"),
    *_both("curve-cgcnn", "cgcnn", "qmof"),
    Row("curve-bondnet", "`bondnet` from the MOFid", "qmof", FROM_MOFID),
    Row("gap-fingerprint", "`fingerprint-xgb`", "qmof", {"model": "fingerprint-xgb"}),
]


def finished(name: str) -> Any:
    versions = client().search_model_versions(f"name = '{name}'", order_by=["version_number DESC"])
    return client().get_run(versions[0].run_id).data if versions else None


def planned() -> Iterator[tuple[str, Row, dict[str, Any]]]:
    """Every run on the first split comes before any on the others."""
    for row in [*GAPS, *HMOF, *CURVES]:
        yield f"{row.name}-{SPLITS[0]}", row, {"split_column": SPLITS[0]}
    for row in CURVES:
        for count in CURVE_ROWS:
            yield f"{row.name}-{count}", row, {"split_column": SPLITS[0], "train_rows": count}
    for split in SPLITS[1:]:
        for row in [*GAPS, *HMOF]:
            first = finished(f"{row.name}-{SPLITS[0]}")
            if not first or first.metrics["training_seconds"] <= SLOW_SECONDS:
                yield f"{row.name}-{split}", row, {"split_column": split}


def train(name: str, row: Row, options: dict[str, Any], arguments: Namespace) -> None:
    data = arguments.data
    cifs, uptakes = data / workspace.QMOF_CIFS, data / "hmof/uptakes.csv"
    sources = {
        "qmof": {"table": data / "qmof/gaps_mofid.csv", "cifs": cifs},
        "qmof-all": {"table": data / "qmof/gaps_all.csv", "cifs": cifs, "identify": False},
        "hmof": {"table": uptakes},
        "hmof-cifs": {"table": uptakes, "cifs": arguments.hmof_cifs},
    }
    from_twins = row.options.get("pretrained") == TWINS
    if from_twins and arguments.twins:
        options = options | {"pretrained": arguments.twins}
    elif from_twins and not finished(TWINS):
        mofkit.pretrain(corpus=workspace.all_pairs(data), name=TWINS, preset="cpu")
    labels = (
        {"target": ALL_UPTAKES, "unit": "mol/kg"} if row in HMOF else {"target": "band_gap", "unit": "eV"}
    )
    corpus = workspace.corpus(row.corpus, **sources[row.corpus])
    # One thread, so that training times compare between rows and machines.
    options = row.options | options | {"set": row.options.get("set", {}) | {"threads": 1}}
    mofkit.finetune(corpus=corpus, name=name, preset="cpu", minimum=0, **labels, **options)


def recorded() -> Record:
    """The committed figures, with those of this project's runs in their place."""
    record = json.loads(RECORD.read_text())
    for name, _, _ in planned():
        if run := finished(name):
            figures = {key: round(value, 4) for key, value in run.metrics.items() if key in FIGURES}
            record[name] = figures | {"gpu": run.tags["mofkit.gpu"] == "True"}
    return record


def errors(runs: list[Figures], target: str) -> str:
    values = [run[f"{target}/mae"] for run in runs]
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def measured(record: Record, row: Row, targets: list[str]) -> list[str]:
    if not (runs := [run for split in SPLITS if (run := record.get(f"{row.name}-{split}"))]):
        return ["not run", *[""] * (len(targets) + 1)]
    minutes = mean(run["training_seconds"] for run in runs) / 60
    time = f"{minutes:.1f} on a {'GPU' if runs[0]['gpu'] else 'core'}"
    return [*(errors(runs, target) for target in targets), str(len(runs)), time]


def curve(record: Record, row: Row) -> list[str]:
    runs = [record.get(f"{row.name}-{count}") for count in (*CURVE_ROWS, SPLITS[0])]
    return [errors([run], "band_gap") if run else "not run" for run in runs]


def write_tables() -> None:
    record = recorded()
    tables = {
        "gaps": [
            ["model", "corpus", "paper", "MAE, eV", "splits", "minutes"],
            *(
                [row.label, f"`{row.corpus}`", row.paper, *measured(record, row, ["band_gap"])]
                for row in GAPS
            ),
        ],
        "uptakes": [
            ["MAE, mol/kg", *(name.replace("_", " ") + " bar" for name in UPTAKES), "splits", "minutes"],
            ["The paper's pretrained MOFormer", "0.158", "0.545", "0.982", "0.033", "0.161", "0.384", "", ""],
            *(
                [row.label, *measured(record, row, UPTAKES)]
                for row in HMOF
                if f"{row.name}-{SPLITS[0]}" in record
            ),
        ],
        "curves": [
            ["training rows", *(f"{count:,}" for count in CURVE_ROWS), "all"],
            *([row.label, *curve(record, row)] for row in CURVES),
        ],
    }
    page = PAGE.read_text()
    for name, (header, *rows) in tables.items():
        table = "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])
        page = re.sub(rf"(?<=<!-- {name} -->\n)(\|.*\n)*", table, page)
    PAGE.write_text(page)
    lines = (f" {json.dumps(name)}: {json.dumps(record[name], sort_keys=True)}" for name in sorted(record))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def print_targets() -> None:
    record = recorded()
    goals = [(row, "band_gap", row.target) for row in GAPS if row.target]
    goals += [(HMOF[0], *goal) for goal in zip(UPTAKES, UPTAKE_TARGETS, strict=True)]
    for row, column, target in goals:
        print(f"{row.name}, {column}: {measured(record, row, [column])[0]}; the target is {target}")


def main() -> None:
    parser = workspace.parser(__doc__)
    parser.add_argument("--only", default="", help="train only the runs whose names match this pattern")
    parser.add_argument(
        "--hmof-cifs", type=lambda path: Path(path).resolve(), help="for hMOF's structure rows"
    )
    parser.add_argument(
        "--missing", action="store_true", help=f"train only the runs that {RECORD.name} lacks"
    )
    parser.add_argument("--twins", help="start the pretrained rows from this model, such as mofkit-twins")
    arguments = workspace.enter(parser)
    known = recorded() if arguments.missing else {}
    for name, row, options in planned():
        has_data = row.corpus != "hmof-cifs" or arguments.hmof_cifs
        if has_data and re.search(arguments.only, name) and name not in known and not finished(name):
            train(name, row, options, arguments)
            write_tables()
    write_tables()
    print_targets()


if __name__ == "__main__":
    main()
