"""The splits, classes and tokens of mofkit 0.4.0. Its runs must resume, and it stored none of these."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mofkit.corpus.cached_view import CachedView
from mofkit.corpus.store import MANIFEST, VIEWS
from mofkit.labels.splits import Split, Splitter
from mofkit_data.reading import Reading

if TYPE_CHECKING:
    from mofkit.labels.problem import Problem

HELD_OUT = 0.15
LEEWAY = 1.35
# The folders of its token views.
TOKENS, BLOCK_TOKENS = "tokens-111f2b36bfde", "tokens-3e424b2899b4"


def has_same_classes(problem: "Problem") -> bool:
    """0.4.0 took `Co` and `CO` for one class, and `1` and `1.0` for two. Such weights fit no longer."""
    if problem.task != "classification" or problem.predicts_net:
        return True
    [target] = problem.targets
    cells = problem.corpus.labels[target.name].filter(~np.isnan(problem.labels[:, 0])).unique().to_pylist()
    spellings = {"".join(unicodedata.normalize("NFKC", cell).casefold().split()) for cell in cells}
    return len(spellings) == len(target.classes)


def vocabularies(problem: "Problem", readings: Sequence[Reading]) -> list[list[str]] | None:
    """Each split's tokens, from the views that 0.4.0 left. Today's views refuse or respell some rows."""
    home = problem.corpus.location / VIEWS
    folders = {name.partition("-")[0]: name for name in home.names()}
    folders["tokens"] = BLOCK_TOKENS if problem.predicts_net else TOKENS
    views = {
        reading.name: CachedView(home / folder, problem.corpus.shard_rows, [], 0)
        for reading in readings
        if (folder := folders.get(reading.name)) and (home / folder / MANIFEST).exists()
    }
    if "tokens" not in views:
        return None
    failed = np.any([view.summary()["error"].is_valid() for view in views.values()], axis=0)
    return [sorted(views["tokens"].count("tokens", one.train[~failed[one.train]])) for one in problem.splits]


class LegacySplitter(Splitter):
    def at_random(self, rows: np.ndarray, folds: int | None) -> list[Split]:
        random = np.random.default_rng(self.seed)
        if not folds:
            rest, test = self._shuffled_out(rows, round(HELD_OUT * len(rows)), random)
            return [Split(*self._shuffled_out(rest, round(HELD_OUT * len(rows)), random), test)]
        from sklearn.model_selection import GroupKFold

        shuffled = random.permutation(self.groups.max() + 1)[self.groups]
        return [
            Split(*self._shuffled_out(rows[rest], round(0.1 * len(rest)), random), rows[test])
            for rest, test in GroupKFold(folds).split(rows, groups=shuffled[rows])
        ]

    def validation(self, rows: np.ndarray, share: float, least: int = 0) -> tuple[np.ndarray, np.ndarray]:
        return self._shuffled_out(
            rows, max(least, round(share * len(rows))), np.random.default_rng(self.seed)
        )

    def sample(self, rows: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:count])

    def _leading_families(self, rows: np.ndarray, families: Sequence[frozenset[str]]) -> list[str]:
        counts = Counter(name for row in rows for name in families[row])
        return [min(own, key=lambda name: (counts[name], name), default="") for own in families]

    def _shuffled_out(
        self, rows: np.ndarray, count: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        names, sizes = np.unique(self.groups[rows], return_counts=True)
        chosen, total = [], 0
        for group in random.permutation(len(names)):
            if total >= count:
                break
            if total + sizes[group] <= count * LEEWAY:
                chosen.append(names[group])
                total += sizes[group]
        if not chosen and len(names) > 1:
            chosen.append(names[sizes.argmin()])
        held = np.isin(self.groups[rows], chosen)
        return rows[~held], rows[held]
