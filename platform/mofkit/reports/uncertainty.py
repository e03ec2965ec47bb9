"""What a classifier gains by leaving out the rows that it doubts most."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from mofkit.data.labels.scaling import Target
from mofkit.inference.scores import LABELS, class_scores
from mofkit.reports.drawing import GUIDE, in_percent, legend, new_axes, short, svg
from mofkit.reports.nets import is_net, net_fact
from mofkit.reports.parts import Plot, Section, Table
from mofkit.reports.subject import Subject

GOAL = 0.9
MEASURES = ("accuracy", "balanced_accuracy", "mcc")
DROPPED = np.linspace(0, 0.9, 91)
SHOWN_CLASSES = 24
VARIANCE, PROBABILITY = "ensemble variance", "1 − probability of the first choice"


def scores_by_cut(rows: pd.DataFrame, doubt: pd.Series) -> pd.DataFrame:
    """For each `cut`, falling: the share `dropped` above it, and the scores of the rest."""
    truth, predicted = pd.factorize(pd.concat([rows["truth"], rows["predicted"]]))[0].reshape(2, -1)
    cuts = np.unique(np.quantile(doubt, 1 - DROPPED, method="higher"))[::-1]
    return pd.DataFrame(
        {"cut": cut, "dropped": 1 - kept.mean()} | class_scores(truth[kept], predicted[kept])
        for cut in cuts
        for kept in [doubt.to_numpy() <= cut]
    )


def section(subject: Subject, target: Target) -> Section:
    rows = subject.rows(target)
    is_ensemble = subject.bundle.members > subject.bundle.folds
    doubts = {VARIANCE: rows["variance"]} if is_ensemble and rows["variance"].notna().all() else {}
    doubts[PROBABILITY] = 1 - rows["probability"]
    curves = {name: scores_by_cut(rows, doubt) for name, doubt in doubts.items()}
    name = next(iter(doubts))
    curve, doubt = curves[name], doubts[name]
    parts: list[Plot | Table] = [
        Plot("Scores against the threshold", _scores(curve, "cut", f"threshold on {name}")),
        Plot("Scores against the share dropped", _scores(curve, "dropped", "share of test rows dropped")),
        _staying(rows["truth"], doubt, target.classes[:SHOWN_CLASSES]),
    ]
    if is_net(target):
        parts.append(_staying_by_periodicity(rows["truth"], doubt, curve))
    lead = f"Test rows are dropped in falling order of {name}, and the rest are scored."
    if not is_ensemble:
        lead += " One model has no ensemble variance; train with --ensemble for that."
    return Section("Dropping uncertain predictions", [*parts, _needed(curves)], lead)


def _scores(curve: pd.DataFrame, along: str, label: str) -> Markup:
    on_log = along == "cut" and bool((curve["cut"] > 0).any())
    axes = new_axes(label, "score of the rows kept", xscale="log" if on_log else "linear")
    curve = curve[curve["cut"] > 0] if on_log else curve
    legend(axes, {LABELS[name]: axes.plot(curve[along], curve[name])[0] for name in MEASURES})
    axes.axhline(GOAL, **GUIDE)
    if along == "dropped":
        in_percent(axes.xaxis)
    return svg(axes)


def _staying(truth: pd.Series, doubt: pd.Series, classes: list[str]) -> Plot:
    tested = [name for name in classes if (truth == name).any()]
    cuts = np.quantile(doubt, 1 - DROPPED, method="higher")
    shares = [(doubt[truth == name].to_numpy()[:, None] <= cuts).mean(0) for name in tested]
    axes = new_axes("share of all test rows dropped")
    frame = (0, DROPPED[-1], len(tested) - 0.5, -0.5)
    image = axes.imshow(
        shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=frame, interpolation="none"
    )
    axes.set_yticks(range(len(tested)), [short(name, 16) for name in tested], fontsize=8)
    in_percent(axes.xaxis, axes.figure.colorbar(image, label="share kept", shrink=0.8).ax.yaxis)
    return Plot("The share of each class that is kept", svg(axes), "The largest class is at the top.")


def _staying_by_periodicity(truth: pd.Series, doubt: pd.Series, curve: pd.DataFrame) -> Plot:
    axes, handles = new_axes("share of all test rows dropped", "share kept", ylim=(0, 1.02)), {}
    for name, own in doubt.groupby(truth.map(lambda net: net_fact(net, "Periodicity"))):
        [handles[name]] = axes.plot(curve["dropped"], [(own <= cut).mean() for cut in curve["cut"]])
    in_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles)
    return Plot("The share of each periodicity that is kept", svg(axes))


def _needed(curves: dict[str, pd.DataFrame]) -> Table:
    def least(curve: pd.DataFrame, measure: str) -> str:
        enough = curve["dropped"][curve[measure] >= GOAL]
        return f"{enough.min():.0%}" if len(enough) else "not reached"

    cells = [[name, *(least(curve, measure) for measure in MEASURES)] for name, curve in curves.items()]
    header = ["dropped by", *(LABELS[measure] for measure in MEASURES)]
    return Table(f"The share to drop for a score of {GOAL}", header, cells)
