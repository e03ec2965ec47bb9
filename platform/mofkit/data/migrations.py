"""The bundles and runs that earlier releases stored, as today's code takes them."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mofkit.data.corpus.cached_view import CachedView
from mofkit.data.corpus.store import MANIFEST, VIEWS
from mofkit.data.labels.splits import Split, Splitter
from mofkit_data.view_spec import ViewSpec

if TYPE_CHECKING:
    from mofkit.config.resolving import Config
    from mofkit.data.labels.problem import Problem

# The settings that came later than their model, with the values by which it ran until then.
_LATER_SETTINGS: dict[str, dict[str, Any]] = {
    "cg2nn": {"mol2vec": False, "counts": False, "symmetry_scale": 1.0, "input_dropout": 0.0},
    "bondnet": {"pores": False},
}
_LATER_TRAINING = {"train.increasing": False, "train.keep": "best", "train.warm_up": 0}
# Until 0.4.0, a run recorded the settings of both of these tasks.
_TASK_SETTINGS = {"regression": "train.loss", "classification": "train.label_smoothing"}
# Formats 1 to 3 recorded no revisions. By format 3, only these views were past their first.
_FORMAT_3_REVISIONS = {"blocks": 2, "fingerprint": 3}
_HELD_OUT, _LEEWAY = 0.15, 1.35
# The folders of 0.4.0's token views.
TOKENS, BLOCK_TOKENS = "tokens-111f2b36bfde", "tokens-3e424b2899b4"


def migrated_bundle(content: dict[str, Any]) -> dict[str, Any]:
    """Of `bundle.json`. Its predictions and intervals stay as they were."""
    if content["format"] >= 4:
        return content
    names = [reading["name"] for reading in content["readings"]]
    blueprint, calibration = (
        _blueprint(content["blueprint"], content["made_from"]),
        content.get("calibration"),
    )
    temperatures = [calibration["temperature"]] if blueprint["classes"] and calibration else []
    return content | {
        "format": 4,
        "blueprint": blueprint,
        "revisions": {name: _FORMAT_3_REVISIONS.get(name, 1) for name in names},
        "calibration": calibration and calibration | {"temperatures": temperatures},
        "domain": {"variance_limit": calibration and calibration.get("variance_limit")},
    }


def _blueprint(old: dict[str, Any], made_from: Collection[str]) -> dict[str, Any]:
    """It had one task. Of a task's settings, only the projector's width shapes the weights."""
    task, width = old["task"], old["outputs"]
    is_network = task == "twins" or "train.epochs" in made_from
    return old | {
        "models": {kind: _LATER_SETTINGS.get(kind, {}) | own for kind, own in old["models"].items()},
        "tasks": {task: {"projector": width} if task == "twins" else {}} if is_network else {},
        "numbers": width if task == "regression" else 0,
        "classes": [width] if task == "classification" else [],
    }


def migrated_facts(facts: dict[str, Any], config: "Config") -> dict[str, Any]:
    """Those of a stored run, to compare with a run of `config`. What has no effect makes no difference."""
    later = {
        f"{section}.{name}": value
        for kind, section in config.kinds.items()
        for name, value in _LATER_SETTINGS.get(kind, {}).items()
    }
    later |= {name: value for name, value in _LATER_TRAINING.items() if name in config.flat()}
    foreign = {name for task, name in _TASK_SETTINGS.items() if task not in config.tasks}
    unused = {name: value for name, value in config.flat().items() if name in config.unused()}
    return {name: value for name, value in (later | facts | unused).items() if name not in foreign}


def has_same_classes(problem: "Problem") -> bool:
    """0.4.0 took `Co` and `CO` for one class, and `1` and `1.0` for two. Such weights fit no longer."""
    if problem.task != "classification" or problem.predicts_net:
        return True
    target = problem.targets[0]
    cells = problem.corpus.labels[target.name].filter(~np.isnan(problem.labels[:, 0])).unique().to_pylist()
    spellings = {"".join(unicodedata.normalize("NFKC", cell).casefold().split()) for cell in cells}
    return len(spellings) == len(target.classes)


def vocabularies(problem: "Problem", readings: Sequence[ViewSpec]) -> list[list[str]] | None:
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
    """How 0.4.0 split. It stored only a hash of the split, and its runs must resume."""

    def at_random(self, rows: np.ndarray, folds: int | None) -> list[Split]:
        random = np.random.default_rng(self.seed)
        if not folds:
            rest, test = self._shuffled_out(rows, round(_HELD_OUT * len(rows)), random)
            return [Split(*self._shuffled_out(rest, round(_HELD_OUT * len(rows)), random), test)]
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
            if total + sizes[group] <= count * _LEEWAY:
                chosen.append(names[group])
                total += sizes[group]
        if not chosen and len(names) > 1:
            chosen.append(names[sizes.argmin()])
        held = np.isin(self.groups[rows], chosen)
        return rows[~held], rows[held]
