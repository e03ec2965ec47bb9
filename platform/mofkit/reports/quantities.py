"""A regression's test rows: parity, densities, calibration and the worst rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import colormaps, colors, ticker
from matplotlib.axes import Axes
from scipy import special

from mofkit.data.labels.scaling import Target
from mofkit.inference.conformal import COVERAGE
from mofkit.reports import drawing
from mofkit.reports.drawing import (
    BLUE,
    GUIDE,
    LONGEST_MOFID,
    ORANGE,
    in_percent,
    legend,
    new_axes,
    number,
    short,
    svg,
    with_unit,
)
from mofkit.reports.parts import Plot, Section, Table
from mofkit.reports.subject import Subject
from mofkit.runtime.console import counted

WORST_ROWS = 10
# More rows would hide each other, and are counted in hexagons.
MOST_POINTS = 1_000
PARITY = "On the dashed line a prediction is exact."
DENSITIES = "An uncertain model pulls its predictions towards the mean, so their distribution is narrower."
Tested = list[tuple[Target, pd.DataFrame]]


def sections(subject: Subject) -> Iterator[Section]:
    numbers = [target for target in subject.bundle.targets if not target.classes]
    tested = [(target, rows) for target in numbers if len(rows := subject.rows(target))]
    several = len(tested) > 1
    kinds = [("Parity", PARITY, _parity), ("Labels and predictions", DENSITIES, _densities)]
    if several:
        for title, caption, draw in kinds:
            plots = [Plot(target.name, draw(target, rows, drawing.THIRD)) for target, rows in tested]
            yield Section(title, plots, caption, dense=True)
    elif tested:
        plots = [Plot(title, draw(*tested[0], drawing.HALF), caption) for title, caption, draw in kinds]
        yield Section("Predictions", plots)
    if tested:
        yield Section("Calibration", [_error_bars(tested), *_coverage(tested)])
        lead = "The largest errors. Check these labels and structures first."
        yield Section("Worst rows", [_worst(target, rows, several) for target, rows in tested], lead)


def _scaled(target: Target, values: pd.Series) -> np.ndarray:
    return np.log10(values.to_numpy()) if target.log else values.to_numpy()


def _span(target: Target, rows: pd.DataFrame) -> tuple[np.ndarray, str]:
    """The range to plot, without a few rows that would squeeze the rest into a corner; and their count."""
    values = np.stack([_scaled(target, rows["truth"]), _scaled(target, rows["predicted"])])
    lowest, low, high, highest = np.quantile(values, [0, 0.005, 0.995, 1])
    if highest - lowest <= 2 * (high - low) or low == high:
        return np.array([lowest, highest if highest > lowest else lowest + 1]), ""
    span = np.array([max(lowest, low - 0.1 * (high - low)), min(highest, high + 0.1 * (high - low))])
    outside = ((values < span[0]) | (values > span[1])).any(0).sum()
    return span, f"{counted(outside, 'row')} beyond the axes"


def _parity(target: Target, rows: pd.DataFrame, size: tuple[float, float]) -> Markup:
    (span, left_out), scale = _span(target, rows), "log" if target.log else "linear"
    span += 0.04 * np.ptp(span) * np.array([-1, 1])
    axes = new_axes(with_unit("label", target), with_unit("prediction", target), size)
    if len(rows) > MOST_POINTS:
        _hexagons(axes, rows, span, scale)
    else:
        _points(axes, rows, scale)
    ends = 10**span if target.log else span
    axes.plot(ends, ends, **GUIDE)
    axes.set(xlim=ends, ylim=ends, box_aspect=1, title=left_out)
    return svg(drawing.plain_ticks(axes))


def _points(axes: Axes, rows: pd.DataFrame, scale: str) -> None:
    axes.set(xscale=scale, yscale=scale)
    look = {"s": np.clip(250 / len(rows) ** 0.5, 7, 28), "alpha": 0.7, "linewidths": 0}
    handles = {
        name: axes.scatter(own["truth"], own["predicted"], color=colour, **look)
        for name, inside, colour in (("in domain", True, BLUE), ("out of domain", False, ORANGE))
        if len(own := rows[rows["in_domain"] == inside])
    }
    if not rows["in_domain"].all():
        legend(axes, handles, handletextpad=0.1)


def _hexagons(axes: Axes, rows: pd.DataFrame, span: np.ndarray, scale: str) -> None:
    shades = colors.ListedColormap(colormaps["YlGnBu"](np.linspace(0.3, 1, 64)))
    look = {
        "cmap": shades,
        "mincnt": 1,
        "linewidths": 0.1,
        "rasterized": True,
        "xscale": scale,
        "yscale": scale,
    }
    bins = axes.hexbin(rows["truth"], rows["predicted"], gridsize=50, extent=(*span, *span), **look)  # type: ignore[arg-type]
    bins.set_norm(colors.LogNorm(1, max(2, np.max(np.asarray(bins.get_array())))))
    counts = ticker.LogLocator(subs=(1, 2, 5))
    axes.figure.colorbar(bins, label="rows", ticks=counts, format="{x:,g}", shrink=0.8).minorticks_off()


def _densities(target: Target, rows: pd.DataFrame, size: tuple[float, float]) -> Markup:
    axes = new_axes(
        with_unit(target.name, target), "share of rows", size, xscale="log" if target.log else "linear"
    )
    (low, high), left_out = _span(target, rows)
    edges = np.linspace(low, high, int(np.clip(len(rows) ** 0.5, 8, 45)))
    handles = {}
    for name, column, colour in (("labels", "truth", BLUE), ("predictions", "predicted", ORANGE)):
        shares = np.histogram(_scaled(target, rows[column]), edges)[0] / len(rows)
        look = {"fill": True, "facecolor": (colour, 0.22), "edgecolor": colour, "linewidth": 1.4}
        handles[name] = axes.stairs(shares, 10**edges if target.log else edges, **look)  # type: ignore[arg-type]
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set_title(left_out)
    legend(axes, handles)
    return svg(axes)


def _error_bars(tested: Tested) -> Plot:
    axes = new_axes("share that a normal distribution expects", "share observed", xlim=(0, 1), ylim=(0, 1))
    expected, handles = np.linspace(0, 1, 41), {}
    for target, rows in tested:
        predicted, truth = rows["predicted"], rows["truth"]
        errors = (
            np.abs(predicted * np.log(truth / predicted) if target.log else truth - predicted) / rows["std"]
        )
        observed = [(errors <= reach).mean() for reach in special.ndtri((1 + expected) / 2)]
        [handles[target.name]] = axes.plot(expected, observed)
    axes.plot([0, 1], [0, 1], **GUIDE)
    in_percent(axes.xaxis, axes.yaxis)
    if len(handles) > 1:
        legend(axes, handles, outside=True)
    caption = (
        "The share of rows within a given multiple of the stated error. Below the line is overconfident."
    )
    return Plot("Errors against the stated error bars", svg(axes), caption)


def _coverage(tested: Tested) -> Iterator[Plot]:
    if not (with_intervals := [(target, rows) for target, rows in tested if rows["low"].notna().all()]):
        return
    axes, handles = new_axes("fifth of the predictions", "labels inside the interval"), {}
    for target, rows in with_intervals:
        ranked = rows.sort_values("predicted")
        inside = ranked["truth"].between(ranked["low"], ranked["high"])
        shares = inside.groupby(np.arange(len(rows)) * 5 // len(rows)).mean()
        [handles[target.name]] = axes.plot(shares, marker="o", clip_on=False)
    axes.axhline(COVERAGE, **GUIDE)
    axes.set_xticks(range(5), ["lowest", "", "middle", "", "highest"])
    axes.set_ylim(max(0, min(0.5, axes.get_ylim()[0])), 1)
    in_percent(axes.yaxis)
    if len(handles) > 1:
        legend(axes, handles, outside=True)
    caption = "Below the dashed line, the intervals are too narrow for that range of predictions."
    yield Plot(f"Coverage of the {COVERAGE:.0%} interval", svg(axes), caption)


def _worst(target: Target, rows: pd.DataFrame, several: bool) -> Table:
    worst = rows.loc[(rows["predicted"] - rows["truth"]).abs().nlargest(WORST_ROWS).index]
    header = ["id", with_unit("label", target), "prediction", f"{COVERAGE:.0%} interval", "note", "MOFid"]
    cells = [
        [
            row.id,
            number(row.truth),
            number(row.predicted),
            f"{number(row.low)} to {number(row.high)}",
            row.note,
            short(row.mofid, LONGEST_MOFID),
        ]
        for row in worst.itertuples()
    ]
    return Table(target.name if several else "", header, cells, prose=2, folded=several)
