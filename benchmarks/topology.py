"""How well the net is predicted from building blocks. A finished run is reused, so this resumes.

python -m benchmarks.topology [PART...]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mofkit
from benchmarks import workspace
from mofkit.evaluation.scores import class_scores
from mofkit.reports.subject import find_subjects
from mofkit_data.mofid import TAIL_MARK, UNKNOWN, net_name

TREES = {"epochs": 2, "learning_rate": 0.075, "depth": 14, "column_share": 0.2, "split_share": 0.15}
TREES |= {"min_child_weight": 0.05, "bins": 32, "min_rows": 5}
BEST = {"model": "fingerprint-xgb", "set": TREES}
# Smaller trees keep the shipped model under 5 MB.
SHIPPED_TREES = TREES | {"depth": 9, "split_share": 0.3, "min_child_weight": 0.2, "min_rows": 10}
WITH_SHAPES = {"shapes": True, "dropout": 0.35, "word_dropout": 0.5, "epochs": 24}
CG2NN_ENSEMBLE = {"model": "cg2nn", "ensemble": 5, "set": WITH_SHAPES}
TARGETS = {
    ("best", 50): {"accuracy": 0.83, "balanced_accuracy": 0.70, "mcc": 0.79, "dropped": 0.18},
    ("best", 10): {"accuracy": 0.78, "top3_accuracy": 0.92},
    ("cg2nn", 50): {"accuracy": 0.785, "mcc": 0.737},
    ("cg2nn", 10): {"accuracy": 0.752},
}
MEASURES = ("accuracy", "balanced_accuracy", "mcc", "top3_accuracy")
CROSS_VALIDATED: dict[str, tuple[str, int, dict[str, Any]]] = {
    "best-50": ("published", 50, BEST),
    "cg2nn-50": ("published", 50, {"model": "cg2nn"}),
    "best-10": ("published", 10, BEST),
    "cg2nn-10": ("published", 10, {"model": "cg2nn"}),
    "no-symmetry-50": ("published", 50, {"model": "cg2nn", "set": {"symmetry": False}}),
    "shapes-50": ("published", 50, {"model": "cg2nn", "set": {"shapes": True}}),
    "ensemble-50": ("published", 50, CG2NN_ENSEMBLE),
    "ensemble-10": ("published", 10, CG2NN_ENSEMBLE),
    "bondnet-50": ("published", 50, {"model": "bondnet", "set": {"epochs": 12}}),
    "core-50": ("core", 50, BEST),
}


def corpus(name: str, options: argparse.Namespace) -> str:
    tables = {"published": options.data / "qmof/gaps_mofid.csv", "core": options.data / "core/mofids.csv"}
    if name == "larger" and not Path("larger.csv").exists():
        identified = Path(workspace.all_pairs(options.data))
        found = [*map(pd.read_csv, tables.values()), pd.read_parquet(identified / "index.parquet")]
        rows = pd.concat(table[["id", "mofid"]].dropna() for table in found)
        rows = rows[rows["mofid"].map(_has_net)].drop_duplicates("id")
        # A combination of blocks that is in both sets counts as CoRE MOF's.
        rows.sort_values("id", key=lambda ids: ids.str.startswith("qmof-"), kind="stable").to_csv(
            "larger.csv", index=False
        )
    return workspace.corpus(f"nets-{name}", table=tables.get(name, "larger.csv"))


def _has_net(mofid: str) -> bool:
    tail = TAIL_MARK.split(mofid)[1:]
    return bool(tail) and net_name(tail[0].replace(",", ".").replace(";", ".").partition(".")[0]) != UNKNOWN


def train(name: str, corpus: str, rare: int, **choices: Any) -> tuple[Any, pd.DataFrame]:
    choices["set"] = choices.get("set", {}) | {"threads": 1}
    trained = mofkit.finetune(
        corpus=corpus, target="net", name=f"net-{name}", preset="cpu", rare_class=rare, **choices
    )
    return trained, find_subjects(trained.model)[0].evaluation.predictions.to_pandas()


def share_to_drop(rows: pd.DataFrame) -> float:
    """The least sure rows that must go for the rest to reach an accuracy of 0.9."""
    right = (rows["net"] == rows["net_true"]).to_numpy()[np.argsort(-rows["net_probability"].to_numpy())]
    reached = np.flatnonzero(np.cumsum(right) >= 0.9 * np.arange(1, len(right) + 1))
    return 1 - (reached.max(initial=-1) + 1) / len(right)


def cross_validate(name: str, options: argparse.Namespace, checks: workspace.Checks) -> None:
    source, rare, choices = CROSS_VALIDATED[name]
    trained, rows = train(name, corpus(source, options), rare, folds=5, **choices)
    checks.show(f"{name}: rows, nets", f"{len(rows):,}, {rows['net_true'].nunique()}")
    checks.show(
        f"{name}: Brier score on the first fold's validation rows", f"{trained.scores['best_val_error']:.3f}"
    )
    targets = TARGETS.get((name.rpartition("-")[0], rare), {})
    for measure in MEASURES:
        score = trained.scores[f"net/{measure}"]
        text = f"{name}: {measure}", f"{score:.3f} ± {trained.scores[f'net/{measure}_sd']:.3f}"
        if measure in targets:
            checks.judge(*text, str(targets[measure]), score >= targets[measure])
        else:
            checks.show(*text)
    text = f"{name}: dropped to reach accuracy 0.9", f"{share_to_drop(rows):.1%}"
    if "dropped" in targets:
        checks.judge(*text, f"at most {targets['dropped']:.0%}", share_to_drop(rows) <= targets["dropped"])
    else:
        checks.show(*text)


def larger(options: argparse.Namespace, checks: workspace.Checks) -> None:
    _, rows = train("larger", corpus("larger", options), 15, model="fingerprint-xgb", set=SHIPPED_TREES)
    in_qmof = rows["id"].str.startswith("qmof-")
    for name, part in {"all": rows, "QMOF": rows[in_qmof], "CoRE MOF": rows[~in_qmof]}.items():
        scores = class_scores(part["net_true"].to_numpy(), part["net"].to_numpy())
        scores["top3_accuracy"] = (
            part[["net", "net_2", "net_3"]].eq(part["net_true"], axis=0).any(axis=1).mean()
        )
        text = ", ".join(f"{measure} {score:.3f}" for measure, score in scores.items())
        checks.show(
            f"larger set, {name}: {len(part):,} test rows", f"{text}, dropped {share_to_drop(part):.1%}"
        )


def main() -> None:
    parser = workspace.parser(__doc__, [*CROSS_VALIDATED, "larger"])
    options = workspace.enter(parser)
    checks = workspace.Checks()
    for part in options.parts:
        if part == "larger":
            larger(options, checks)
        else:
            cross_validate(part, options, checks)
    checks.exit()


if __name__ == "__main__":
    main()
