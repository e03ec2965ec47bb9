"""A class target's test rows: the confusion matrix, each class's scores, calibration and the worst rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from mofkit.data.labels.scaling import Target
from mofkit.reports import nets, uncertainty
from mofkit.reports.drawing import BLUE, GUIDE, LONGEST_MOFID, in_percent, new_axes, number, short, svg
from mofkit.reports.parts import Plot, Section, Table
from mofkit.reports.quantities import WORST_ROWS
from mofkit.reports.subject import Subject

NAMED_CLASSES = 24


def baselines(subject: Subject) -> Iterator[Table]:
    several = len(subject.bundle.targets) > 1
    for target in subject.bundle.targets:
        if target.classes and len(rows := subject.rows(target)):
            yield _random_baseline(target.name * several, subject.class_sizes(target, "train"), rows)


def sections(subject: Subject) -> Iterator[Section]:
    several = len(subject.bundle.targets) > 1
    for target in subject.bundle.targets:
        if target.classes and len(rows := subject.rows(target)):
            for section in _sections(subject, target, rows):
                yield replace(section, title=f"{section.title}: {target.name}") if several else section


def _sections(subject: Subject, target: Target, rows: pd.DataFrame) -> Iterator[Section]:
    yield nets.distributions(target, subject.class_sizes(target, "all"))
    each = class_by_class(subject, target)
    yield Section(
        "Classes", [_confusion(target, rows), _against_size(each), _reliability(rows), _table(each)]
    )
    yield uncertainty.section(subject, target)
    yield Section("Worst rows", [_worst(rows)], "The most confident mistakes. Check these labels first.")


def class_by_class(subject: Subject, target: Target) -> pd.DataFrame:
    """Each tested class against all the others."""
    rows = subject.rows(target)
    true, predicted, right = (
        names.value_counts().reindex(target.classes, fill_value=0).astype(float)
        for names in (rows["truth"], rows["predicted"], rows["truth"][rows["truth"] == rows["predicted"]])
    )
    spread = (true * predicted * (len(rows) - true) * (len(rows) - predicted)) ** 0.5
    columns = {"training rows": subject.class_sizes(target, "train"), "test rows": true}
    columns |= {"precision": right / predicted, "recall": right / true}
    return pd.DataFrame(columns | {"MCC": ((len(rows) * right - true * predicted) / spread).fillna(0)})[
        true > 0
    ]


def _random_baseline(title: str, sizes: pd.Series, rows: pd.DataFrame) -> Table:
    chances = sizes / sizes.sum()
    scores = [chances[rows["truth"]].mean(), chances[rows["truth"].unique()].mean()]
    caption = "Expected scores of drawing each row's class at random, as often as it occurs in training."
    cells = ["weighted random", *map(number, scores), "0"]
    return Table(title, ["baseline", "accuracy", "balanced accuracy", "MCC"], [cells], caption)


def _confusion(target: Target, rows: pd.DataFrame) -> Plot:
    # A model of nets may name one that no label has.
    classes = pd.Index([*target.classes, *rows["predicted"]]).unique()
    size = min(len(classes), NAMED_CLASSES + 1)
    names = [short(name, 16) for name in classes[:size]]
    if len(classes) > size:
        names[-1] = f"{len(classes) - NAMED_CLASSES} others"
    counts = np.zeros((size, size), int)
    places = (classes.get_indexer(rows[name]).clip(max=size - 1) for name in ("truth", "predicted"))
    np.add.at(counts, tuple(places), 1)
    shares, wide = counts / counts.sum(1, keepdims=True).clip(min=1), size > 8
    axes = new_axes("predicted", "label", (10.3, 2 + 0.24 * size) if wide else (5.0, 3.7))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(size), names, rotation=90 if max(map(len, names)) > 4 and size > 3 else 0)
    axes.set_yticks(range(size), names)
    in_percent(axes.figure.colorbar(image, label="share of the label's rows", shrink=0.8).ax.yaxis)
    return Plot(
        "Confusion matrix", svg(axes), "Numbers are test rows. Those on the diagonal are correct.", wide
    )


def _against_size(each: pd.DataFrame) -> Plot:
    sizes = each["training rows"].clip(lower=1)
    axes = new_axes("training rows of the class", "MCC", xscale="log", xmargin=0.12)
    axes.scatter(sizes, each["MCC"], s=22, color=BLUE)
    for name in each.index[:NAMED_CLASSES]:
        place = (sizes[name], each["MCC"][name])
        axes.annotate(short(name, 16), place, (3, 3), textcoords="offset points", fontsize=7)
    axes.set_ylim(min(0, each["MCC"].min()) - 0.05, 1.08)
    caption = "The Matthews correlation of each class against the rest: 1 is perfect, 0 is chance."
    if min(sizes.nunique(), each["MCC"].nunique()) > 2:
        caption += (
            f" Spearman's correlation with size is {stats.spearmanr(sizes, each['MCC']).statistic:.2f}."
        )
    return Plot("MCC against class size", svg(axes), caption)


def _reliability(rows: pd.DataFrame) -> Plot:
    groups = np.clip(len(rows) // 25, 2, 10)
    ranked = rows.assign(right=rows["truth"] == rows["predicted"]).sort_values("probability")
    means = ranked[["probability", "right"]].groupby(np.arange(len(rows)) * groups // len(rows)).mean()
    axes = new_axes("stated probability of the first choice", "accuracy", xlim=(0, 1), ylim=(0, 1))
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.plot(means["probability"], means["right"], marker="o", clip_on=False)
    in_percent(axes.xaxis, axes.yaxis)
    return Plot("Calibration", svg(axes), "Equal-sized bins of test rows. Below the line is overconfident.")


def _table(each: pd.DataFrame) -> Table:
    cells = [
        [name, f"{trained:,.0f}", f"{tested:,.0f}", *map(number, scores)]
        for name, trained, tested, *scores in each.itertuples()
    ]
    return Table("Scores of each class", ["class", *each.columns], cells, folded=True)


def _worst(rows: pd.DataFrame) -> Table:
    worst = rows[rows["truth"] != rows["predicted"]].nlargest(WORST_ROWS, "probability")
    cells = [
        [
            row.id,
            row.truth,
            row.predicted,
            f"{row.probability:.1%}",
            row.second,
            row.note,
            short(row.mofid, LONGEST_MOFID),
        ]
        for row in worst.itertuples()
    ]
    header = ["id", "label", "prediction", "probability", "second choice", "note", "MOFid"]
    return Table("", header, cells, "" if cells else "No test row is wrong.", prose=2)
