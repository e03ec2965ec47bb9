"""What a report is about: a bundle, with the evaluation that its training left."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mofkit.data.labels.columns import evaluation_column
from mofkit.data.labels.scaling import Target
from mofkit.inference.bundle import Bundle, read_bundle
from mofkit.inference.domain import listed
from mofkit.inference.evaluation import Evaluation
from mofkit.tracking.finding import bundles_in, find, local_bundle
from mofkit_data.errors import InputError
from mofkit_models.blueprint import Weights

_QUANTITY = {"predicted": "", "std": "_std", "low": "_lo", "high": "_hi"}
_CLASS = {"predicted": "", "probability": "_probability", "second": "_2"}

_NO_CLASS = {"predicted": "none", "probability": 0.0}


@dataclass(frozen=True)
class Subject:
    name: str
    bundle: Bundle
    weights: Weights
    """Of the first member."""
    evaluation: Evaluation
    run_id: str | None = None
    tested_on: str | None = None
    """What the scores are of, if not of the run's own test rows."""

    @property
    def kind(self) -> str:
        start = ", pretrained" if self.bundle.made_from.get("pretrained") else ""
        return listed(self.bundle.kinds) + start

    @property
    def folds(self) -> int:
        predictions = self.evaluation.predictions
        fold = evaluation_column("fold", self.bundle.targets)
        return 0 if predictions is None else len(predictions[fold].unique())

    def rows(self, target: Target) -> pd.DataFrame:
        """The test rows that have a label, under names that do not depend on the target's."""
        suffixes = _CLASS if target.classes else _QUANTITY
        columns = {name: name for name in ("id", "mofid", "in_domain", "note")}
        for name, stored in {"variance": "variance", "truth": f"{target.name}_true"}.items():
            columns[name] = evaluation_column(stored, self.bundle.targets)
        columns |= {name: target.name + suffix for name, suffix in suffixes.items()}
        if (table := self.evaluation.predictions) is None:
            return pd.DataFrame(columns=list(columns))
        if lacking := set(columns.values()) - set(table.column_names):
            raise InputError(f"the evaluation of {self.name} is another model's: it lacks {min(lacking)!r}")
        rows = table.select(list(columns.values())).rename_columns(list(columns)).to_pandas()
        # No net may fit a row's blocks.
        blanks = {"id": "", "mofid": "", "note": ""} | (_NO_CLASS if target.classes else {})
        return rows.dropna(subset="truth").fillna(blanks)

    def class_sizes(self, target: Target, part: str) -> pd.Series:
        """The rows of each class in `all` the data or in `train`. Unrecorded, they follow the test rows."""
        if sizes := self.evaluation.class_sizes.get(part):
            start = sum(len(one.classes) for one in self.bundle.targets[: self.bundle.targets.index(target)])
            return pd.Series(sizes[start : start + len(target.classes)], target.classes)
        tested = self.rows(target)["truth"].value_counts().reindex(target.classes, fill_value=0)
        return tested if part == "all" else (tested * self.bundle.training_rows / tested.sum()).round()


def find_subjects(model: str) -> list[Subject]:
    """One, unless the model holds alternatives."""
    found, subjects = find(model), []
    name = Path(model).expanduser().absolute().name if local_bundle(model) else found.name
    for folder, evaluation in zip(bundles_in(found.folder), found.evaluations(), strict=True):
        bundle, members = read_bundle(folder)
        own_name = name if folder == found.folder else f"{name}/{folder.name}"
        subjects.append(Subject(own_name, bundle, members[0], evaluation, found.run_id))
    return subjects
