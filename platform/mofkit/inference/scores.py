"""Scores of a table of predictions, in which `<target>_true` holds the label."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mofkit.data.labels.columns import RANKS, evaluation_column
from mofkit.data.labels.scaling import Target
from mofkit.inference.metrics import Metrics, class_metrics, mean, number_metrics

CONFIDENCE = 0.95
# Large tables get fewer resamples: their intervals are narrow anyway.
RESAMPLES, MOST_DRAWS = (200, 2_000), 1_000_000
# Shares of the rows. If no test row failed, no resample fails, which is no proof that none will.
SHARES = ("coverage", "in_domain_coverage", "in_domain", "accuracy", "balanced_accuracy", "top3_accuracy")
Scores = dict[str, float]


def target_scores(table: pa.Table, target: Target, targets: Sequence[Target] = ()) -> Scores:
    """Each with the ends of its bootstrap interval, as `_lo` and `_hi`. Undefined ones are left out.

    The rows of a `group`, which are copies and replicates, are drawn together. `mofs` counts the groups.
    """
    if not len(table := _labelled(table, target, targets)):
        return {}
    group = evaluation_column("group", targets)
    groups = table[group].to_numpy() if group in table.column_names else np.arange(len(table))
    names, places = np.unique(groups, return_inverse=True)
    mofs, tail = len(names), (1 - CONFIDENCE) / 2
    draws = np.random.default_rng(0).multinomial(
        mofs, np.full(mofs, 1 / mofs), np.clip(MOST_DRAWS // len(table), *RESAMPLES)
    )
    counts = np.vstack([np.ones(mofs), draws])[:, places]
    inside = len(np.unique(groups[table["in_domain"].to_numpy()]))
    scores = {"rows": float(len(table)), "mofs": float(mofs)}
    for name, values in _metrics(table, target, targets, counts).items():
        if not np.isfinite(score := values[0]):
            continue
        scores[name] = float(score)
        if mofs > 1:
            values = values[np.isfinite(values)]
            if name == "balanced_accuracy":  # A resample lacks many of the rarest classes, which shifts it.
                values = (values + score - np.median(values)).clip(0, 1)
            low, high = np.quantile(values, [tail, 1 - tail])
            low, high = min(low, score), max(high, score)
            if name in SHARES:
                bound = tail ** (1 / (inside if name == "in_domain_coverage" else mofs))
                low, high = min(low, bound), max(high, 1 - bound)
            scores |= {f"{name}_lo": float(low), f"{name}_hi": float(high)}
    return scores


def _labelled(table: pa.Table, target: Target, targets: Sequence[Target]) -> pa.Table:
    return table.filter(table[evaluation_column(f"{target.name}_true", targets)].is_valid())


@np.errstate(divide="ignore", invalid="ignore")
def _metrics(table: pa.Table, target: Target, targets: Sequence[Target], counts: np.ndarray) -> Metrics:
    """`<target>_guess` is what a model that learnt nothing says: the median, or the commonest class."""
    own = {suffix: evaluation_column(target.name + suffix, targets) for suffix in ("_true", "_guess")}

    def column(suffix: str = "") -> np.ndarray:
        return table[own.get(suffix, target.name + suffix)].to_numpy()

    truth, in_domain = column("_true"), table["in_domain"].to_numpy()
    if target.classes:
        return class_metrics(truth, table[target.name].fill_null("").to_numpy(), counts) | {
            "top3_accuracy": mean(np.any([column(rank) == truth for rank in RANKS], 0), counts),
            "guess_accuracy": mean(column("_guess") == truth, counts),
            "in_domain": mean(in_domain, counts),
        }
    covered, bounded = (column("_lo") <= truth) & (truth <= column("_hi")), ~np.isnan(column("_lo"))
    return number_metrics(truth, column(), counts) | {
        "coverage": mean(covered, counts * bounded),
        "in_domain_coverage": mean(covered, counts * (bounded & in_domain)),
        "guess_mae": mean(np.abs(column("_guess") - truth), counts),
        "in_domain": mean(in_domain, counts),
    }


def class_scores(truth: np.ndarray, predicted: np.ndarray) -> Scores:
    metrics = class_metrics(truth, predicted, np.ones((1, len(truth))))
    return {name: float(score) for name, [score] in metrics.items()}


def all_scores(table: pa.Table, targets: Sequence[Target]) -> Scores:
    """By `<target>/<score>`, on all rows. Over several folds, `_sd` is the standard deviation of theirs."""
    scores: Scores = {}
    for target in targets:
        own, rows = target_scores(table, target, targets), _labelled(table, target, targets)
        folds = rows[evaluation_column("fold", targets)].to_numpy()
        if len(numbers := np.unique(folds)) > 1:
            for name, values in _metrics(rows, target, targets, 1.0 * (numbers[:, None] == folds)).items():
                if len(values := values[np.isfinite(values)]) > 1:
                    own[f"{name}_sd"] = float(values.std(ddof=1))
        scores |= {f"{target.name}/{name}": score for name, score in own.items()}
    return scores


def part_scores(part: pa.Table, target: Target, targets: Sequence[Target], label: str) -> Scores:
    """Of some of the rows, by `<target>/<label>/<score>`."""
    scores = target_scores(part, target, targets)
    return {f"{target.name}/{label}/{name}": score for name, score in scores.items()}


def domain_scores(table: pa.Table, targets: Sequence[Target]) -> Scores:
    """By `<target>/inside_domain/<score>` and `<target>/outside_domain/<score>`."""
    inside = table["in_domain"].to_numpy()
    return {
        key: score
        for target in targets
        for label, rows in {"inside_domain": inside, "outside_domain": ~inside}.items()
        for key, score in part_scores(table.filter(rows), target, targets, label).items()
        if not key.rpartition("/")[2].startswith("in_domain")
    }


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


def described(scores: Scores, target: Target, intervals: bool = True) -> dict[str, str]:
    texts = {}
    for name, label in LABELS.items():
        is_trivial = name == "top3_accuracy" and len(target.classes) <= len(RANKS)
        if (key := f"{target.name}/{name}") in scores and not is_trivial:
            unit = f" {target.unit}" if target.unit and name in ("mae", "guess_mae", "rmse") else ""
            texts[label] = _figure(scores[key]) + unit
            if intervals and f"{key}_lo" in scores:
                texts[label] += f" ({_figure(scores[f'{key}_lo'])} to {_figure(scores[f'{key}_hi'])})"
    return texts


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
