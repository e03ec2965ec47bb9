"""Scores of a table of predictions, in which `<target>_true` holds the label."""

import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import stats
from sklearn import metrics

from mofkit.data.labels.columns import evaluation_column
from mofkit.data.labels.scaling import Target

TOP_SHARE = 0.05
Scores = dict[str, float]


def target_scores(table: pa.Table, target: Target, targets: Sequence[Target] = ()) -> Scores:
    """`<target>_guess` is what a model that learnt nothing says: the median, or the commonest class."""
    own = {suffix: evaluation_column(target.name + suffix, targets) for suffix in ("_true", "_guess")}
    table = table.filter(table[own["_true"]].is_valid())
    if not len(table):
        return {}

    def column(suffix: str = "") -> np.ndarray:
        return table[own.get(suffix, target.name + suffix)].to_numpy()

    truth, predicted, in_domain = column("_true"), column(), table["in_domain"].to_numpy()
    with warnings.catch_warnings(action="ignore"):  # A score that too few rows leave undefined is left out.
        if target.classes:
            scores = class_scores(truth, predicted) | {
                "top3_accuracy": np.mean([column(rank) == truth for rank in ("", "_2", "_3")], 1).sum(),
                "guess_accuracy": np.mean(column("_guess") == truth),
            }
        else:
            top = max(1, round(TOP_SHARE * len(truth)))
            covered = (column("_lo") <= truth) & (truth <= column("_hi"))
            unbounded = np.isnan(column("_lo")).all()
            scores = {
                "mae": metrics.mean_absolute_error(truth, predicted),
                "rmse": metrics.root_mean_squared_error(truth, predicted),
                "r2": metrics.r2_score(truth, predicted),
                "spearman": stats.spearmanr(truth, predicted).statistic,
                "top5_found": len(np.intersect1d(np.argsort(-truth)[:top], np.argsort(-predicted)[:top]))
                / top,
                "coverage": np.nan if unbounded else covered.mean(),
                "in_domain_coverage": np.nan if unbounded else covered[in_domain].mean(),
                "guess_mae": metrics.mean_absolute_error(truth, column("_guess")),
            }
    scores |= {"in_domain": in_domain.mean(), "rows": len(truth)}
    return {name: float(score) for name, score in scores.items() if np.isfinite(score)}


def class_scores(truth: np.ndarray, predicted: np.ndarray) -> Scores:
    with warnings.catch_warnings(action="ignore"):
        return {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "mcc": metrics.matthews_corrcoef(truth, predicted),
        }


def all_scores(table: pa.Table, targets: list[Target]) -> Scores:
    """By `<target>/<score>`. Over several folds: their mean, and `_sd` for their standard deviation."""
    folds = table[evaluation_column("fold", targets)].to_numpy()
    scores = {}
    for target in targets:
        each = [target_scores(table.filter(folds == fold), target, targets) for fold in np.unique(folds)]
        for name in each[0] if each else ():
            values = [fold[name] for fold in each if name in fold]
            scores[f"{target.name}/{name}"] = float(np.sum(values) if name == "rows" else np.mean(values))
            if len(values) > 1 and name != "rows":
                scores[f"{target.name}/{name}_sd"] = float(np.std(values, ddof=1))
    return scores


LABELS = {
    "mae": "MAE",
    "guess_mae": "MAE of guessing the median",
    "rmse": "RMSE",
    "r2": "R²",
    "spearman": "Spearman",
    "top5_found": "share of the top 5% found",
    "coverage": "coverage of the 90% interval",
    "accuracy": "accuracy",
    "guess_accuracy": "accuracy of guessing the commonest",
    "balanced_accuracy": "balanced accuracy",
    "mcc": "MCC",
    "top3_accuracy": "top-3 accuracy",
    "in_domain": "share in domain",
    "in_domain_coverage": "coverage in domain",
}


def described(scores: Scores, target: Target) -> dict[str, str]:
    texts = {}
    for name, label in LABELS.items():
        if (key := f"{target.name}/{name}") in scores:
            spread = f" ± {scores[key + '_sd']:.2g}" if key + "_sd" in scores else ""
            unit = f" {target.unit}" if target.unit and name in ("mae", "guess_mae", "rmse") else ""
            value = scores[key]
            texts[label] = f"{value:,.0f}{spread}{unit}" if value >= 100 else f"{value:#.3g}{spread}{unit}"
    return texts
