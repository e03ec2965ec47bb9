"""A corpus's labels as a learning problem, with every fault found before training starts."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.config.options import SPLITS, Finetune
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels import splits
from mofkit.data.labels.columns import check_names
from mofkit.data.labels.keys import mof_keys
from mofkit.data.labels.outliers import outliers
from mofkit.data.labels.scaling import Target
from mofkit.data.labels.splits import Split, Splitter
from mofkit.data.labels.targets import (
    NET,
    classes,
    number_columns,
    numbers_and_classes,
    quantities,
    replicates,
)
from mofkit.data.migrations import LegacySplitter
from mofkit.runtime.console import counted, say
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.io.table import categories, find_column

# Labels below this share of the median count as all but equal when a search takes their logarithms.
LOG_OFFSET = 0.3


@dataclass(frozen=True)
class Problem:
    corpus: Corpus
    targets: list[Target]
    """The numbers, and then the classes."""
    labels: np.ndarray
    """(rows, targets), in the user's units or as class numbers. NaN is blank."""
    feature_names: list[str]
    features: np.ndarray
    splits: list[Split]
    legacy: "Callable[[], Problem]"
    """The same as mofkit 0.4.0 split it."""
    rows: np.ndarray
    """All that may be learnt. The splits may drop some, to keep their sides apart."""
    splitter: Splitter
    """It keeps together what the splits do."""

    @property
    def tasks(self) -> list[str]:
        own = ("classification" if target.classes else "regression" for target in self.targets)
        return list(dict.fromkeys(own)) or ["twins"]

    @property
    def task(self) -> str:
        return " and ".join(self.tasks)

    @property
    def predicts_net(self) -> bool:
        return any(target.name.lower() == NET for target in self.targets)

    @property
    def split_hash(self) -> str:
        parts = [part for split in self.splits for part in (split.train, split.val, split.test)]
        return hashlib.sha256(b"|".join(part.astype(np.int64).tobytes() for part in parts)).hexdigest()[:12]

    def target_facts(self) -> dict[str, object]:
        """What a run's facts lack, as they describe only the first target."""
        numbers = [target for target in self.targets if not target.classes]
        each: dict[str, list[object]] = {
            "units": [target.unit for target in numbers],
            "minima": [target.minimum for target in numbers],
        }
        facts: dict[str, object] = {name: values for name, values in each.items() if len(set(values)) > 1}
        return facts | ({"balance": True} if any(target.class_weights for target in self.targets) else {})

    def cross_validated(self, rows: np.ndarray, folds: int) -> "Problem":
        """With a split for each fold of these rows, which validates on it. The test rows stay."""
        [split], rows, groups = self.splits, np.sort(rows), self.corpus.index["group"].to_numpy()
        folded = [
            Split(rows[~np.isin(rows, val) & ~np.isin(groups[rows], groups[val])], val, split.test)
            for val in self.splitter.even_folds(rows, folds)
        ]
        for one in folded:
            check_split(self, one)
        return replace(self, splits=folded)

    def with_logarithms(self) -> "Problem":
        """Of each target that has no negative label."""

        def logarithmic(target: Target, labels: np.ndarray) -> Target:
            if target.classes or target.log or np.nanmin(labels) < 0:
                return target
            seen = labels[self.splits[0].seen]
            return replace(target, log=True, offset=LOG_OFFSET * float(np.median(seen[seen > 0])))

        return replace(self, targets=[*map(logarithmic, self.targets, self.labels.T)])

    def outliers(self, split: Split) -> np.ndarray:
        """A mask of `labels`. Test labels have no say in which of the others are outliers."""
        found = np.zeros(self.labels.shape, bool)
        for column, target in enumerate(one for one in self.targets if not one.classes):
            for rows in (np.concatenate([split.seen, split.test]), split.seen):
                found[rows, column] = outliers(target.encode(self.labels[rows, column]))
        return found

    def without_outliers(self, split: Split) -> tuple["Problem", Split]:
        """They are blank, and a training or validation row that has no other label is left out."""
        found = self.outliers(split)
        labels = np.where(found, np.nan, self.labels)
        emptied = np.asarray(found.any(1) & np.isnan(labels).all(1))
        train, val = (rows[~emptied[rows]] for rows in (split.train, split.val))
        return replace(self, labels=labels), Split(train, val, split.test)

    def copies(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """A mask of the test rows: those that share an id, a MOFid or a structure with a training row."""
        groups = self.corpus.index["group"].to_numpy()
        return np.isin(groups[test], groups[train])


def pretraining_problem(corpus: Corpus, validation_share: float, seed: int, legacy: bool = False) -> Problem:
    rows, nothing = np.arange(len(corpus)), np.zeros((len(corpus), 0))
    splitter = (LegacySplitter if legacy else Splitter)(
        mof_keys(corpus), corpus.index["group"].to_numpy(), seed
    )
    split = Split(*splitter.validation(rows, validation_share, least=2), rows[:0])
    again = partial(pretraining_problem, corpus, validation_share, seed, legacy=True)
    return Problem(corpus, [], nothing, [], nothing, [split], again, rows, splitter)


def labelled_problem(corpus: Corpus, options: Finetune, legacy: bool = False) -> Problem:
    table = corpus.labels
    columns = table.column_names[1:]
    if not options.target:
        raise InputError(f"name a --target; the corpus has: {', '.join([*columns, NET])}")
    if options.refit and options.train_rows:
        raise InputError("--refit trains on every row, and --train-rows on some: give one of them")
    available = columns if NET in map(str.lower, columns) else [*columns, NET]
    names = list(dict.fromkeys(find_column(available, name) for name in options.target))
    feature_names = list(dict.fromkeys(find_column(columns, name) for name in options.features))
    number_names, class_names = numbers_and_classes(table, names, options)
    check_names(number_names, class_names, feature_names)
    names, features = number_names + class_names, number_columns(table, feature_names)

    cells = {name: categories(table[name]) for name in class_names if name in columns}
    if names[0].lower() == NET:
        from mofkit.data.labels.nets import net_labels, without_rare_classes

        order = range(len(corpus)) if legacy else _precedence(corpus, options)
        cells[names[0]], keys, groups = net_labels(corpus, cells.get(names[0]), features, order)
    else:
        keys, groups = mof_keys(corpus), corpus.index["group"].to_numpy()
    targets, labels = quantities(table, number_names, options)
    for name in class_names:
        target, numbered = classes(name, cells[name], options.rare_class, options.balance)
        if name.lower() == NET and not legacy:
            target = without_rare_classes(target, numbered)
        targets, labels = [*targets, target], np.column_stack([labels, numbered])

    tell = (lambda _: None) if legacy else say
    labelled = ~np.isnan(labels).all(1)
    if lacking := int((labelled & np.isnan(features).any(1)).sum()):
        tell(f"Leaving out {counted(lacking, 'row')} with a blank in {' or '.join(feature_names)}.")
    rows = np.flatnonzero(labelled & ~np.isnan(features).any(1))
    splitter = (LegacySplitter if legacy else Splitter)(keys, groups, options.seed)
    chosen, splitter_within = _splits(corpus, rows, splitter, options, tell)
    repeats = replicates(table["id"].to_pylist(), features)
    _name_replicates(table["id"].take(rows), repeats[rows], labels[rows], tell)
    if options.split_column:
        [marked] = chosen
        rows = np.sort(np.concatenate([marked.seen, marked.test]))
        chosen = chosen if legacy else [splits.reunited(marked, repeats)]
    if options.train_rows:
        values = np.column_stack([features, labels[:, : len(number_names)]])
        chosen = [
            replace(one, train=splitter.sample(one.train, options.train_rows, values)) for one in chosen
        ]
    if names[0].lower() == NET or not (legacy or options.split_column):
        chosen = [splits.kept_apart(split, groups) for split in chosen]
    again = partial(labelled_problem, corpus, options, legacy=True)
    problem = Problem(corpus, targets, labels, feature_names, features, chosen, again, rows, splitter_within)
    for split in chosen:
        check_split(problem, split)
    return problem


def _name_replicates(
    ids: pa.ChunkedArray, repeats: np.ndarray, labels: np.ndarray, tell: Callable[[str], None]
) -> None:
    low, high = np.full((2, repeats.max(initial=0) + 1, labels.shape[1]), np.nan)
    np.fmin.at(low, repeats, labels)
    np.fmax.at(high, repeats, labels)
    if count := int((differ := (low < high).any(1)).sum()):
        tell(
            f"Found {counted(count, 'id')} with several labels, such as {ids[differ[repeats].argmax()]}. "
            "They count as replicates, and stay on one side of the split. If a column such as the pressure "
            "tells them apart, name it with --features."
        )


def _precedence(corpus: Corpus, options: Finetune) -> list[int]:
    """Which of several repeats stays must not hang on the table's order. A held-out one comes first."""
    rows = pc.sort_indices(corpus.index, [("mofid", "ascending"), ("id", "ascending")]).to_pylist()
    if options.split_column:
        parts = splits.marked_parts(corpus.labels[_split_column(corpus, options.split_column)])
        rows.sort(key=lambda row: [parts[row] != part for part in ("test", "val", "train")])
    return rows


def _split_column(corpus: Corpus, wanted: str) -> str:
    return find_column(corpus.labels.column_names[1:], wanted)


def _splits(
    corpus: Corpus, rows: np.ndarray, splitter: Splitter, options: Finetune, tell: Callable[[str], None]
) -> tuple[list[Split], Splitter]:
    if options.split_column:
        if options.split or options.folds:
            raise InputError("--split-column fixes the split, so leave out --split and --folds")
        name = _split_column(corpus, options.split_column)
        return [splits.by_column(corpus.labels[name], name, rows, splitter)], splitter
    if options.split in (None, "random"):
        return splitter.at_random(rows, options.folds), splitter
    if options.split not in SPLITS:
        raise unknown_name("split", str(options.split), SPLITS)
    from mofkit_data.chem.families import families

    own = [families(mofid, str(options.split)) for mofid in corpus.index["mofid"].to_pylist()]
    known = rows[np.array([bool(own[row]) for row in rows], bool)]
    if unknown := len(rows) - len(known):
        tell(f"Leaving out {counted(unknown, 'row')} whose {options.split} is not known.")
    return splitter.by_family(known, own, options.folds), splitter.of_families(known, own)


def check_split(problem: Problem, split: Split) -> None:
    for target, values in zip(problem.targets, problem.labels.T, strict=True):
        for part, rows in (("train", split.train), ("val", split.val)):
            if np.isnan(values[rows]).all():
                raise InputError(f"the {part} split is empty: none of its rows has a label for {target.name}")
        if np.nanmin(values[split.train]) == np.nanmax(values[split.train]):
            raise InputError(f"the target {target.name} is constant over the training rows: nothing to learn")
