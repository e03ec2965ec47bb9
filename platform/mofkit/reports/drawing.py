"""Plots as SVG whose labels are text, in one style."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from markupsafe import Markup
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from mofkit.data.labels.scaling import Target

COLOURS = [
    *("#2369a1", "#e07b28", "#2a9d78", "#c8434f", "#8062b0"),
    *("#8c6244", "#d879b8", "#a6a521", "#45b5d4", "#39424d"),
]
BLUE, ORANGE = COLOURS[:2]
GREY, PALE = "#77818c", "#ccd2d9"
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
HALF, THIRD, WHOLE = (5.0, 3.7), (3.5, 3.0), (10.3, 3.0)
LONGEST_LABEL = 36
LONGEST_MOFID = 160
_STYLE = {
    "text.parse_math": False,  # A `$` in a user's name is a dollar.
    "svg.fonttype": "none",
    "svg.hashsalt": "mofkit",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "figure.constrained_layout.use": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlesize": 9,
    "xtick.color": "#4a535d",
    "ytick.color": "#4a535d",
    "lines.linewidth": 1.7,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


@contextmanager
def styled() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, in its own fonts.
        yield


def new_axes(x: str = "", y: str = "", size: tuple[float, float] = HALF, **settings: Any) -> Axes:
    return plain_ticks(Figure(figsize=size).add_subplot(xlabel=x, ylabel=y, **settings))


def plain_ticks(axes: Axes) -> Axes:
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":  # Its usual labels are written as mathematics.
            axis.set_major_locator(ticker.LogLocator(numticks=7))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter(ticker.LogFormatter(minor_thresholds=(1.5, 0.5)))
    return axes


def in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))


def legend(axes: Axes, handles: Mapping[str, Any], outside: bool = False, **settings: Any) -> None:
    """Labels are given here because matplotlib drops an artist's own if it starts with `_`."""
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if outside else {}
    axes.legend(handles.values(), [short(name) for name in handles], **place, **settings)


def short(text: str, most: int = LONGEST_LABEL) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def with_unit(text: str, target: Target) -> str:
    return f"{short(text)} ({short(target.unit, 16)})" if target.unit else short(text)


def number(value: float) -> str:
    if value != value:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def svg(drawn: Axes | Figure) -> Markup:
    figure = drawn if isinstance(drawn, Figure) else drawn.get_figure(root=True)
    assert figure is not None
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text := io.StringIO(), format="svg", dpi=160, metadata=blank)
    return inline(text.getvalue())


def inline(document: str) -> Markup:
    return Markup(document[document.index("<svg") :])
