"""How a classifier's data is shared among its classes, and among the kinds of net."""

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes

from mofkit.data.labels.scaling import Target
from mofkit.reports import drawing
from mofkit.reports.drawing import BLUE, new_axes, short, svg
from mofkit.reports.parts import Plot, Section
from mofkit_data.identify.nets import NetFacts, describe

NOT_LISTED = "not in RCSR"
FACTS: dict[str, Callable[[NetFacts], str]] = {
    "Transitivity": lambda net: f"[{net.vertex_kinds} {net.edge_kinds}]",
    "Connectivity": lambda net: f"({','.join(map(str, sorted(set(net.coordination))))})-c",
    "Periodicity": lambda net: f"{net.periodicity}-periodic",
}
CAPTIONS = {
    "Transitivity": "Kinds of vertex and of edge.",
    "Connectivity": "Edges at each kind of vertex.",
    "Periodicity": "Layers, or frameworks in three dimensions.",
}


def is_net(target: Target) -> bool:
    return bool(target.classes) and target.name.lower() == "net"


def net_fact(name: str, fact: str) -> str:
    return FACTS[fact](net) if (net := describe(name)) else NOT_LISTED


def distributions(target: Target, sizes: pd.Series) -> Section:
    plots = [Plot(target.name, svg(_bars(sizes, 24, drawing.WHOLE)), wide=True)]
    for fact in FACTS if is_net(target) else ():
        grouped = sizes.groupby([net_fact(name, fact) for name in sizes.index]).sum()
        plots.append(Plot(fact, svg(_bars(grouped, 7, drawing.THIRD)), CAPTIONS[fact]))
    return Section("Data", plots, f"{sizes.sum():,} rows in {len(sizes)} classes.", dense=True)


def _bars(sizes: pd.Series, most: int, size: tuple[float, float]) -> Axes:
    sizes = sizes.sort_values(ascending=False, kind="stable")
    names, counts = [short(name, 16) for name in sizes.index], sizes.tolist()
    if len(sizes) > most + 1:
        names, counts = [*names[:most], f"{len(sizes) - most} others"], [*counts[:most], sum(counts[most:])]
    axes = new_axes("", "rows", size, ymargin=0.1)
    bars = axes.bar(range(len(counts)), counts, color=BLUE)
    axes.bar_label(bars, [f"{count / sizes.sum():.1%}" for count in counts], fontsize=6.5, padding=2)
    crowded = len(names) * sorted(map(len, names))[-1] > 11 * size[0]
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(names)), names, **slanted)  # type: ignore[arg-type]
    return axes
