"""How well each kind of classifier predicts the net, beside the paper.

A finished run is reused, so this resumes.

python -m benchmarks.topology [PART...]
"""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mofkit
from benchmarks import workspace
from mofkit.config.options import Finetune
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.problem import labelled_problem
from mofkit.inference.scores import class_scores
from mofkit.reports.subject import find_subjects
from mofkit_data.chem.mofid import TAIL_MARK, UNKNOWN, net_name

TREES = {"epochs": 4, "learning_rate": 0.05, "depth": 8, "column_share": 0.3, "split_share": 0.2}
TREES |= {"min_child_weight": 0.05, "bins": 32, "min_rows": 15}
BEST = {"model": "fingerprint-xgb", "ensemble": 3, "set": TREES}
# Those of mofkit 0.4.0's `topology`. Today's has two thirds as many, to stay under 7 MB with its ranker.
SMALL_TREES = TREES | {"epochs": 3, "learning_rate": 0.06, "min_child_weight": 0.2, "min_rows": 20}
SHIPPED_TREES = SMALL_TREES | {"epochs": 2, "learning_rate": 0.09}
CG2NN = {"model": "cg2nn"}
AS_PAPER = {"counts": False, "width": 128, "convolutions": 3, "head": [], "input_dropout": 0.2}
FOLDS = 5
# The sources differ in which nets they hold, so a model that is scored on one is told each row's.
SOURCES = ["added", "in_core", "identified"]
TARGETS = {
    ("best", 50): {"accuracy": 0.83, "balanced_accuracy": 0.70, "mcc": 0.79, "dropped": 0.18},
    ("best", 10): {"accuracy": 0.78, "top3_accuracy": 0.92},
    ("cg2nn", 50): {"accuracy": 0.785, "mcc": 0.737},
    ("cg2nn", 10): {"accuracy": 0.752},
}
PLACES = ["net", "net_2", "net_3"]
MEASURES = ("accuracy", "balanced_accuracy", "mcc", "top3_accuracy")
CROSS_VALIDATED: dict[str, tuple[str, int, dict[str, Any]]] = {
    "best-50": ("published", 50, BEST),
    "best-more-50": ("larger", 50, BEST),
    "cg2nn-50": ("published", 50, CG2NN),
    "cg2nn-ensemble-50": ("published", 50, CG2NN | {"ensemble": 5}),
    "best-10": ("published", 10, BEST),
    "best-more-10": ("larger", 10, BEST),
    "cg2nn-10": ("published", 10, CG2NN),
    "no-symmetry-50": ("published", 50, CG2NN | {"set": {"symmetry": False}}),
    "as-paper-50": ("published", 50, CG2NN | {"set": AS_PAPER}),
    "bondnet-50": ("published", 50, {"model": "bondnet", "set": {"epochs": 12}}),
    "core-50": ("core", 50, BEST),
}
TABLES = {"published": "qmof/gaps_mofid.csv", "core": "core/mofids.csv"}


def corpus(name: str, rows: pd.DataFrame) -> str:
    rows.to_csv(f"{name}.csv", index=False)
    return workspace.corpus(name, table=f"{name}.csv")


def all_mofids(data: Path) -> pd.DataFrame:
    """QMOF's published MOFids, then CoRE MOF's, then mofkit's own for every structure of both."""
    published, core = (pd.read_csv(data / table)[["id", "mofid"]] for table in TABLES.values())
    identified = pd.read_parquet(Path(workspace.all_pairs(data), "index.parquet"))[["id", "mofid"]]
    sources = [published.assign(added=0), core.assign(added=1), identified.assign(added=1, identified=1)]
    rows = pd.concat(sources).fillna({"identified": 0}).dropna()
    return rows.assign(in_core=1 - rows["id"].str.startswith("qmof-"))


def larger_set(data: Path) -> pd.DataFrame:
    """The first MOFid of each structure that names a net."""
    rows = all_mofids(data)
    return rows[rows["mofid"].map(_net) != UNKNOWN].drop_duplicates("id")


def shipped_rows(data: Path) -> pd.DataFrame:
    """A combination of blocks that is in both sets counts as CoRE MOF's."""
    return larger_set(data).sort_values("in_core", ascending=False, kind="stable")


def _net(mofid: str) -> str:
    tail = TAIL_MARK.split(mofid)[1:]
    return net_name(re.split("[,;.]", tail[0])[0]) if tail else UNKNOWN


def train(name: str, corpus: str, **choices: Any) -> tuple[Any, pd.DataFrame]:
    choices["set"] = choices.get("set", {}) | {"threads": 1}
    choices["pretrained"] = "none"
    trained = mofkit.finetune(corpus=corpus, target="net", name=f"net-{name}", preset="cpu", **choices)
    return trained, find_subjects(trained.model)[0].evaluation.predictions.to_pandas()


def with_more_rows(name: str, published: str, rare: int, data: Path, choices: dict[str, Any]) -> pd.DataFrame:
    """The folds of the published MOFids, each with the larger set's rows of its nets added to its training.

    `finetune` leaves out an added row whose blocks are among those held out.
    """
    options = Finetune(corpus=published, target=["net"], name=name, rare_class=rare, folds=FOLDS)
    problem = labelled_problem(Corpus(published), options)
    ids = problem.corpus.index["id"].to_numpy()
    rows = larger_set(data)
    rows = rows[rows["mofid"].map(_net).isin(problem.targets[0].classes)].set_index("id")
    # Added rows validate, so that the other four folds train whole.
    validates = (rows["added"] == 1) & (np.random.default_rng(0).random(len(rows)) < 0.08)
    for fold, split in enumerate(problem.splits):
        rows[f"fold{fold}"] = np.where(validates, "val", "train")
        rows.loc[ids[split.test], f"fold{fold}"] = "test"
    folded = corpus(f"nets-folds-{rare}", rows.reset_index())
    return pd.concat(
        train(f"{name}-{fold}", folded, split_column=f"fold{fold}", features=SOURCES, **choices)[1].assign(
            fold=fold
        )
        for fold in range(FOLDS)
    )


def classified(rows: pd.DataFrame) -> pd.DataFrame:
    """With the classifier's own answers, before the fit and the ranker."""
    nets = {name: rows["classified"].str[place] for place, name in enumerate(PLACES)}
    return rows.assign(**nets, net_probability=rows["classified_probability"])


def scores_of(rows: pd.DataFrame) -> pd.Series:
    top3 = rows[PLACES].eq(rows["net_true"], axis=0).any(axis=1).mean()
    scores = class_scores(rows["net_true"].to_numpy(), rows["net"].fillna("").to_numpy()) | {
        "top3_accuracy": top3
    }
    return pd.Series(scores)[list(MEASURES)]


def share_to_drop(rows: pd.DataFrame) -> float:
    """The least sure rows that must go for the rest to reach an accuracy of 0.9."""
    right = (rows["net"] == rows["net_true"]).to_numpy()[np.argsort(-rows["net_probability"].to_numpy())]
    reached = np.flatnonzero(np.cumsum(right) >= 0.9 * np.arange(1, len(right) + 1))
    return 1 - (reached.max(initial=-1) + 1) / len(right)


def cross_validate(name: str, options: argparse.Namespace, checks: workspace.Checks) -> None:
    source, rare, choices = CROSS_VALIDATED[name]
    tested = "published" if source == "larger" else source
    prepared = workspace.corpus(f"nets-{tested}", table=options.data / TABLES[tested])
    if source == "larger":
        rows = with_more_rows(name, prepared, rare, options.data, choices)
    else:
        trained, rows = train(name, prepared, rare_class=rare, folds=FOLDS, **choices)
        error = trained.scores["best_val_error"]
        checks.show(f"{name}: Brier score on the first fold's validation rows", f"{error:.3f}")
    rows = classified(rows)
    checks.show(f"{name}: rows, nets", f"{len(rows):,}, {rows['net_true'].nunique()}")
    targets = TARGETS.get((name.partition("-")[0], rare), {})
    for measure, by_fold in rows.groupby("fold").apply(scores_of).items():
        score = by_fold.mean()
        text = f"{name}: {measure}", f"{score:.3f} ± {by_fold.std():.3f}"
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
    """The shipped model, with its ranker. It is scored, and then trained again on every row."""
    rows = shipped_rows(options.data)
    draws = np.random.default_rng(0).choice(["train", "val", "test"], len(rows), p=[0.8, 0.1, 0.1])
    prepared = corpus("nets-larger", rows[["id", "mofid"]].assign(split=draws))
    choices = {"model": "fingerprint-xgb", "set": SHIPPED_TREES, "split_column": "split", "refit": True}
    _, rows = train("larger", prepared, **choices)
    in_qmof = rows["id"].str.startswith("qmof-")
    for name, part in {"all": rows, "QMOF": rows[in_qmof], "CoRE MOF": rows[~in_qmof]}.items():
        text = ", ".join(f"{measure} {score:.3f}" for measure, score in scores_of(part).items())
        checks.show(f"larger set, {name}: {len(part):,} test rows", text)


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
