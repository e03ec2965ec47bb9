"""A corpus's labels as a learning problem, with every fault found before training starts."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from mofkit.console import counted, say
from mofkit.corpus.store import Corpus
from mofkit.labels import splits
from mofkit.labels.scaling import Target
from mofkit.labels.splits import Split
from mofkit.options import SPLITS, TASKS, Finetune
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.table import categories, find_column, numbers

NET = "net"
RESERVED = ("id", "mofid", "cif", "note", "error", "in_domain", "fold", "variance")


@dataclass(frozen=True)
class Problem:
    corpus: Corpus
    task: Literal["regression", "classification", "twins"]
    targets: list[Target]
    labels: np.ndarray
    """(rows, targets), in the user's units or as class numbers. NaN is blank."""
    feature_names: list[str]
    features: np.ndarray
    splits: list[Split]

    @property
    def predicts_net(self) -> bool:
        return self.task == "classification" and self.targets[0].name.lower() == NET

    @property
    def split_hash(self) -> str:
        parts = [part for split in self.splits for part in (split.train, split.val, split.test)]
        return hashlib.sha256(b"|".join(part.astype(np.int64).tobytes() for part in parts)).hexdigest()[:12]


def pretraining_problem(corpus: Corpus, validation_share: float, seed: int) -> Problem:
    rows, nothing = np.arange(len(corpus)), np.zeros((len(corpus), 0))
    count = max(2, round(validation_share * len(rows)))
    train, val = splits.hold_out(rows, corpus.index["group"].to_numpy(), count, np.random.default_rng(seed))
    return Problem(corpus, "twins", [], nothing, [], nothing, [Split(train, val, rows[:0])])


def labelled_problem(corpus: Corpus, options: Finetune) -> Problem:
    table = corpus.labels
    columns = table.column_names[1:]
    if not options.target:
        raise InputError(f"name a --target; the corpus has: {', '.join([*columns, NET])}")
    available = columns if NET in map(str.lower, columns) else [*columns, NET]
    names = list(dict.fromkeys(find_column(available, name) for name in options.target))
    feature_names = list(dict.fromkeys(find_column(columns, name) for name in options.features))
    if clash := next((name for name in names if name in feature_names or name.lower() in RESERVED), None):
        raise InputError(f"{clash!r} cannot be a target: it is a feature, or the name of a result column")
    task = options.task or ("classification" if names[0].lower() == NET else "regression")
    if task not in TASKS:
        raise unknown_name("task", task, TASKS)

    groups = corpus.index["group"].to_numpy()
    if task == "regression":
        targets, labels = _quantities(table, names, options)
    elif len(names) > 1 or options.log or options.minimum is not None:
        raise InputError("a classifier has one --target, and takes neither --log nor --minimum")
    elif names[0].lower() == NET:
        from mofkit.labels.nets import net_labels

        cells, groups = net_labels(corpus, categories(table[names[0]]) if names[0] in columns else None)
        targets, labels = _classes(names[0], cells, options.rare_class)
    else:
        targets, labels = _classes(names[0], categories(table[names[0]]), options.rare_class)

    features = _numbers(table, feature_names)
    labelled = ~np.isnan(labels).all(1)
    if lacking := int((labelled & np.isnan(features).any(1)).sum()):
        say(f"Leaving out {counted(lacking, 'row')} with a blank in {' or '.join(feature_names)}.")
    rows = np.flatnonzero(labelled & ~np.isnan(features).any(1))
    _refuse_conflicts(table["id"].take(rows).to_pylist(), labels[rows], features[rows], names)
    chosen = [_limited(split, options) for split in _splits(corpus, rows, groups, options)]
    if names[0].lower() == NET:
        chosen = [splits.kept_apart(split, groups) for split in chosen]
    problem = Problem(corpus, task, targets, labels, feature_names, features, chosen)  # type: ignore[arg-type]
    for split in chosen:
        check_split(problem, split)
    return problem


def _numbers(table: pa.Table, names: list[str]) -> np.ndarray:
    columns = [numbers(table[name], name, table["id"]) for name in names]
    return np.column_stack([np.zeros((len(table), 0)), *columns])


def _quantities(table: pa.Table, names: list[str], options: Finetune) -> tuple[list[Target], np.ndarray]:
    if options.rare_class or NET in map(str.lower, names):
        raise InputError(f"--rare-class and the target {NET} are for --task classification, with one target")
    try:
        labels = _numbers(table, names)
    except InputError as error:
        raise InputError(f"{error}. For class labels, add --task classification") from None
    for name, values in zip(names, labels.T, strict=True):
        if options.log and len(wrong := np.flatnonzero(values <= 0)):
            row = wrong[0]
            raise InputError(
                f"--log needs positive labels, and {name} is {values[row]:g} for {table['id'][row]}"
            )
    return [Target(name, options.unit, options.log, options.minimum) for name in names], labels


def _classes(name: str, cells: list[str | None], rare: int) -> tuple[list[Target], np.ndarray]:
    counts = Counter(filter(None, cells))
    classes = sorted((cell for cell in counts if counts[cell] > rare), key=lambda cell: (-counts[cell], cell))
    if len(classes) > max(20, counts.total() / 2):
        raise InputError(
            f"{name} has {len(classes):,} different values in {counts.total():,} rows: no classes"
        )
    number: dict[str | None, int] = {cell: position for position, cell in enumerate(classes)}
    return [Target(name, classes=classes)], np.array([[number.get(cell, np.nan)] for cell in cells])


def _refuse_conflicts(ids: list[str], labels: np.ndarray, features: np.ndarray, names: list[str]) -> None:
    repeated = Counter(ids)
    seen: dict[tuple[str, bytes, str], float] = {}
    for row in (row for row, name in enumerate(ids) if name and repeated[name] > 1):
        for name, label in zip(names, labels[row], strict=True):
            if (
                not np.isnan(label)
                and seen.setdefault((ids[row], features[row].tobytes(), name), label) != label
            ):
                raise InputError(
                    f"the id {ids[row]!r} has two different labels for {name}; keep one, or name the column "
                    "that tells them apart with --features"
                )


def _splits(corpus: Corpus, rows: np.ndarray, groups: np.ndarray, options: Finetune) -> list[Split]:
    if options.split_column:
        if options.split or options.folds:
            raise InputError("--split-column fixes the split, so it goes with neither --split nor --folds")
        name = find_column(corpus.labels.column_names[1:], options.split_column)
        return [splits.by_column(corpus.labels[name], name, rows, groups, options.seed)]
    if options.split in (None, "random"):
        return splits.by_groups(rows, groups, options.folds, options.seed)
    if options.split not in SPLITS:
        raise unknown_name("split", str(options.split), SPLITS)
    from mofkit_data.families import families

    keys = [families(mofid, str(options.split)) for mofid in corpus.index["mofid"].to_pylist()]
    known = rows[[bool(keys[row]) for row in rows]] if len(rows) else rows
    if len(known) < len(rows):
        say(f"Leaving out {counted(len(rows) - len(known), 'row')} whose {options.split} is not known.")
    return splits.by_chemistry(known, keys, options.folds, options.seed)


def _limited(split: Split, options: Finetune) -> Split:
    if not options.train_rows:
        return split
    drawn = np.random.default_rng(options.seed).permutation(split.train)[: options.train_rows]
    return replace(split, train=np.sort(drawn))


def check_split(problem: Problem, split: Split) -> None:
    for target, values in zip(problem.targets, problem.labels.T, strict=True):
        for part, rows in (("train", split.train), ("val", split.val)):
            if np.isnan(values[rows]).all():
                raise InputError(f"the {part} split is empty: none of its rows has a label for {target.name}")
        if np.nanmin(values[split.train]) == np.nanmax(values[split.train]):
            raise InputError(f"the target {target.name} is constant over the training rows: nothing to learn")
