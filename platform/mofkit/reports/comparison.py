"""Several models side by side, one target at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps

from mofkit.data.labels.scaling import Target
from mofkit.reports import drawing
from mofkit.reports.classes import NAMED_CLASSES, class_by_class
from mofkit.reports.drawing import in_percent, legend, new_axes, number, short, svg, with_unit
from mofkit.reports.overview import score_table
from mofkit.reports.parts import Chapter, Plot, Section, Table
from mofkit.reports.subject import Subject

Entries = list[tuple[Subject, Target]]


def chapter(subjects: Sequence[Subject]) -> Chapter:
    by_target: dict[tuple[str, bool, str | None], Entries] = defaultdict(list)
    for subject in subjects:
        for target in subject.bundle.targets:
            by_target[target.name, bool(target.classes), target.unit].append((subject, target))
    cells = [
        [one.name, str(one.bundle.members), f"{one.bundle.training_rows:,}", _seconds(one), one.kind]
        for one in subjects
    ]
    header = ["model", "members", "training rows", "training time", "kind"]
    sections = [Section("Models", [Table("", header, cells, prose=1)])]
    sections += [_section(entries) for entries in by_target.values() if len(entries) > 1]
    summary = "Each model's own report follows the comparison."
    if len(sections) == 1:
        summary = "These models share no target, so their scores are not compared. Each one's report follows."
    return Chapter("Comparison", summary, sections)


def _seconds(subject: Subject) -> str:
    return f"{number(subject.bundle.scores.get('training_seconds', np.nan))} s"


def _section(entries: Entries) -> Section:
    target = entries[0][1]
    parts: list[Plot | Table] = [score_table("", "model", {entry[0].name: entry for entry in entries})]
    tested = [(subject, own) for subject, own in entries if len(subject.rows(own))]
    errors, lead = pd.DataFrame(), ""
    if len(tested) > 1:
        each = {subject.name: _errors(subject.rows(own), own) for subject, own in tested}
        errors = pd.concat(each, axis=1, join="inner")
        lead = f"Tested on the same {len(errors):,} rows."
        if any(len(own) != len(errors) for own in each.values()):
            lead = f"The test rows differ, so the table is not like for like. All share {len(errors):,} rows."
    if len(errors) > 1:
        parts += [_paired(errors, target), *([] if target.classes else [_error_shares(errors, target)])]
    return Section(target.name, [*parts, *_learning_curves(entries), *_classes_by_size(tested)], lead)


def _errors(rows: pd.DataFrame, target: Target) -> pd.Series:
    errors = (
        rows["predicted"] != rows["truth"] if target.classes else (rows["predicted"] - rows["truth"]).abs()
    )
    # An id may recur, as at several pressures; its labels then tell the rows apart.
    return errors.astype(float).groupby([rows["id"], rows["truth"]]).mean()


def _paired(errors: pd.DataFrame, target: Target) -> Plot:
    means = errors.mean().sort_values()
    margins = 1.96 * errors.sub(errors[means.index[0]], axis=0).sem()[means.index]
    label = "share of rows that are wrong" if target.classes else with_unit("MAE", target)
    axes = new_axes(label, size=(5.0, min(3.7, 1.2 + 0.5 * len(means))), xmargin=0.15)
    bars = axes.barh(range(len(means)), means, 0.6, xerr=margins, color=drawing.BLUE)
    axes.bar_label(bars, [number(mean) for mean in means], padding=4)
    axes.set_yticks(range(len(means)), [short(name, 24) for name in means.index])
    axes.invert_yaxis()
    caption = "A whisker is the 95% interval of the row-by-row difference from the best model, at the top."
    return Plot("Error on the shared rows", svg(axes), caption)


def _error_shares(errors: pd.DataFrame, target: Target) -> Plot:
    axes, shares = (
        new_axes(with_unit("error", target), "shared rows within this error"),
        np.linspace(0, 0.98, 99),
    )
    legend(axes, {name: axes.plot(errors[name].quantile(shares), shares)[0] for name in errors})
    in_percent(axes.yaxis)
    return Plot("Spread of the errors", svg(axes), "Higher is better.")


def _series(entries: Entries) -> dict[str, list[Subject]]:
    """Models of one kind and input that learnt from different numbers of rows, from the fewest up."""
    by_kind = defaultdict(list)
    for subject, _ in sorted(entries, key=lambda entry: entry[0].bundle.training_rows):
        source = next((view.settings.get("source") for view in subject.bundle.readings), None)
        by_kind[f"{subject.kind} ({source})" if source else subject.kind].append(subject)
    return {kind: own for kind, own in by_kind.items() if len({one.bundle.training_rows for one in own}) > 1}


def _learning_curves(entries: Entries) -> Iterator[Plot]:
    target, handles = entries[0][1], {}
    key, label = ("mcc", "MCC") if target.classes else ("mae", with_unit("MAE", target))
    axes = new_axes("training rows", label, xscale="log")
    for kind, series in _series(entries).items():
        scores = [one.bundle.scores.get(f"{target.name}/{key}", np.nan) for one in series]
        [handles[kind]] = axes.plot([one.bundle.training_rows for one in series], scores, marker="o")
    if handles:
        legend(axes, handles)
        yield Plot("Learning curve", svg(axes))


def _classes_by_size(tested: Entries) -> Iterator[Plot]:
    for kind, series in _series([entry for entry in tested if entry[1].classes]).items():
        targets = {subject.name: target for subject, target in tested}
        classes, handles = class_by_class(series[-1], targets[series[-1].name]).index[:NAMED_CLASSES], {}
        axes, width = (
            new_axes("class, from the largest", "MCC", drawing.WHOLE, xmargin=0.01),
            0.8 / len(series),
        )
        shades = colormaps["Blues"](np.linspace(0.35, 0.9, len(series)))
        for place, (one, shade) in enumerate(zip(series, shades, strict=True)):
            label = f"{one.bundle.training_rows / series[-1].bundle.training_rows:.0%}: {short(one.name, 24)}"
            scores = class_by_class(one, targets[one.name])["MCC"].reindex(classes)
            handles[label] = axes.bar(
                np.arange(len(classes)) - 0.4 + (place + 0.5) * width, scores, width, color=shade
            )
        axes.set_xticks(range(len(classes)), [short(name, 10) for name in classes])
        legend(axes, handles, outside=True, title="training rows")
        yield Plot(f"Each class's MCC as the data grows ({kind})", svg(axes), wide=True)
