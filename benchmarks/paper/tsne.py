"""Draw docs/tsne.png, the paper's Figure 3, from the pretrained hMOF runs of benchmarks.reproduce."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from sklearn.manifold import TSNE

import mofkit
from benchmarks import workspace
from benchmarks.paper.runs import hmof_sample
from mofkit.data.corpus.store import Corpus
from mofkit.reports.drawing import COLOURS, PALE, styled
from mofkit_data.chem.mofid import parse_mofid

PICTURE = Path(__file__).parents[2] / "docs/tsne.png"
MODELS = {"MOFormer": "uptake-moformer-twins", "CGCNN": "uptake-cgcnn-twins"}
NETS = 7


def by_uptake(axes: Axes, points: np.ndarray, uptakes: pd.Series) -> None:
    dots = axes.scatter(*points.T, c=uptakes, vmax=uptakes.quantile(0.98), s=6, linewidths=0)
    axes.figure.colorbar(dots, label="CO2 uptake at 0.5 bar (mol/kg)", shrink=0.8, extend="max")


def by_net(axes: Axes, points: np.ndarray, nets: pd.Series) -> None:
    """The commonest net is pale, or it would hide the others."""
    for net, colour in zip(nets.value_counts().index[:NETS], [PALE, *COLOURS], strict=False):
        axes.scatter(*points[nets == net].T, color=colour, s=6, linewidths=0, label=net)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2.5)


def main() -> None:
    corpus = Corpus(name := hmof_sample(workspace.enter(workspace.parser(__doc__)).data))
    rows = corpus.index.to_pandas().merge(corpus.labels.to_pandas(), on="id")
    figure = Figure(figsize=(9, 6.6))
    for (left, right), (label, model) in zip(figure.subplots(2, 2), MODELS.items(), strict=True):
        embeddings = mofkit.load(model).embed(name)
        shown = (rows["split"] == "test") & np.isfinite(embeddings).all(1)
        uptakes = rows["CO2_0.5"][shown].astype(float)
        nets = rows["mofid"][shown].map(lambda mofid: parse_mofid(mofid).net)
        points = TSNE(random_state=0).fit_transform(embeddings[shown])
        by_uptake(left, points, uptakes)
        by_net(right, points, nets)
        for axes, colouring in ((left, "uptake"), (right, "net")):
            axes.set_title(f"{label}, by {colouring}")
            axes.set_axis_off()
    figure.savefig(drawn := io.BytesIO(), dpi=110)
    Image.open(drawn).convert("RGB").quantize(256).save(PICTURE, optimize=True)


if __name__ == "__main__":
    with styled():
        main()
