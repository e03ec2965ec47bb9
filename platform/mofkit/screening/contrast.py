"""The property in one net against that in another, and the best polymorph against the most likely one."""

from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa

from mofkit.runtime.console import counted
from mofkit.screening.polymorphs import WAYS, net_column
from mofkit.screening.ranking import Ranking
from mofkit_data.errors import InputError

MOST_ROWS = 20_000
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"cannot plot to {path}: the name must end in {' or '.join(PLOT_SUFFIXES)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot plot to {path}: there is no folder {path.parent}")


class Contrast:
    """Of the two nets that most candidates have in common, on a seeded sample if there are many."""

    def __init__(self, ranking: Ranking, polymorphs: int, label: str) -> None:
        random, share = np.random.default_rng(0), MOST_ROWS / ranking.count
        self.label, self.is_sample = label, share < 1
        drawn = (table.filter(random.random(len(table)) < share) for table in ranking.tables())
        self.rows = pa.concat_tables(table.filter(table["error"].is_null()) for table in drawn)
        names, values = (
            np.column_stack([self.rows[net_column(place) + part] for place in range(polymorphs)])
            for part in ("", "_value")
        )
        names = np.where(np.isnan(values), "", names).astype(str)
        pairs = Counter(pair for own in names.tolist() for pair in combinations(sorted(filter(None, own)), 2))
        self.nets = max(pairs, key=pairs.__getitem__, default=("first net", "second net"))
        both = np.isin(names, self.nets).sum(1) == 2
        self.first, self.second = (values[both][names[both] == net] for net in self.nets)

    def summary(self) -> str:
        if not len(self.first):
            return "No candidate has a value in two nets, so none are compared."
        first, second = self.nets
        among = "a sample of " * self.is_sample + counted(len(self.first), "candidate")
        return (
            f"{second} against {first}, in {among}: "
            f"they differ by {np.abs(self.first - self.second).mean():.3g} on average, "
            f"and {second} is higher in {np.mean(self.second > self.first):.0%}."
        )

    def plot(self, path: Path) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        panels = [
            (self.first, self.second, self.nets),
            (
                np.array(self.rows["likeliest"]),
                np.array(self.rows["best"]),
                (WAYS["likeliest"], WAYS["best"]),
            ),
        ]
        with rc_context({"text.parse_math": False}):
            figure = Figure((9, 4.6), layout="constrained")
            figure.suptitle(self.label)
            for axes, (across, up, names) in zip(figure.subplots(1, 2), panels, strict=True):
                axes.scatter(
                    across, up, s=14, alpha=0.6 if len(up) < 1000 else 0.15, linewidths=0, rasterized=True
                )
                middle = np.mean(axes.get_xlim())
                axes.axline((middle, middle), slope=1, color="grey", linewidth=0.8)
                ends = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
                axes.set(xlabel=names[0], ylabel=names[1], xlim=ends, ylim=ends, aspect="equal")
            figure.savefig(path, dpi=130)
