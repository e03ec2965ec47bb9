"""A t-SNE map of the test rows' embeddings, coloured by label and by net."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from sklearn.manifold import TSNE

from mofkit.data.labels.scaling import Target
from mofkit.reports import drawing
from mofkit.reports.drawing import COLOURS, PALE, legend, new_axes, svg, with_unit
from mofkit.reports.nets import is_net
from mofkit.reports.parts import Plot, Section
from mofkit.reports.subject import Subject
from mofkit_data.chem.mofid import UNKNOWN, parse_mofid

FEWEST_POINTS = 8
MOST_POINTS = 1_500


def sections(subject: Subject) -> Iterator[Section]:
    embeddings, predictions = subject.evaluation.embeddings, subject.evaluation.predictions
    if embeddings is None or predictions is None or embeddings.shape[1] < 2:
        return
    embeddings = embeddings[:MOST_POINTS]
    if len(np.unique(embeddings, axis=0)) < FEWEST_POINTS:
        return
    tsne = TSNE(perplexity=min(30, len(embeddings) / 4), max_iter=500, random_state=0)
    points = tsne.fit_transform(embeddings)
    targets = subject.bundle.targets
    size = drawing.THIRD if len(targets) > 1 else drawing.HALF
    plots = []
    for target in targets:
        labels = subject.rows(target)["truth"].reindex(range(len(points)))
        if labels.notna().any():
            drawn = (
                _by_name(points, labels, size) if target.classes else _by_value(points, labels, target, size)
            )
            plots.append(Plot(f"By {target.name}", drawn))
    mofids = predictions["mofid"][: len(points)].to_pylist()
    nets = pd.Series([parse_mofid(mofid).net if mofid else UNKNOWN for mofid in mofids])
    if not is_net(targets[0]) and (nets != UNKNOWN).any():
        plots.append(Plot("By net", _by_name(points, nets.where(nets != UNKNOWN), size)))
    lead = (
        f"t-SNE of {len(points):,} test rows. MOFs that the model sees as alike lie together; "
        "the axes, and distances between far clusters, mean nothing."
    )
    yield Section("Embeddings", plots, lead, dense=len(targets) > 1)


def _dots(axes: Axes, points: np.ndarray, of: int, **look: Any) -> Any:
    axes.set_axis_off()
    area = np.clip(16 * axes.figure.bbox.width / of, 4, 36)
    return axes.scatter(points[:, 0], points[:, 1], s=area, linewidths=0, rasterized=True, **look)


def _by_value(points: np.ndarray, labels: pd.Series, target: Target, size: tuple[float, float]) -> Markup:
    axes, known = new_axes(size=size), labels.notna().to_numpy()
    low, high = labels.quantile([0.02, 0.98])  # A few extreme labels would take all the colours.
    dots = _dots(axes, points[known], len(points), c=labels[known], vmin=low, vmax=high)
    axes.figure.colorbar(dots, label=with_unit("label", target), shrink=0.8, extend="both")
    return svg(axes)


def _by_name(points: np.ndarray, names: pd.Series, size: tuple[float, float]) -> Markup:
    axes, commonest = new_axes(size=size), names.value_counts().index[: len(COLOURS)]
    handles = {
        name: _dots(axes, points[(names == name).to_numpy()], len(points), color=colour)
        for name, colour in zip(commonest, COLOURS, strict=False)
    }
    if (rest := ~names.isin(commonest).to_numpy()).any():
        handles["the rest"] = _dots(axes, points[rest], len(points), color=PALE, zorder=0)
    legend(axes, handles, outside=True, markerscale=1.8, handletextpad=0.1)
    return svg(axes)
