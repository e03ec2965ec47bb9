"""Gradient-boosted trees on a sparse descriptor."""

import json
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import xgboost
from scipy import sparse

from mofkit_models.blueprint import Blueprint, Examples, Weights
from mofkit_models.outputs import target_errors
from mofkit_models.settings import ModelConfig, Views

ROUNDS_PER_EPOCH = 50
SKETCH_WIDTH = 256
FIRST_PORE_INDEX = 1_000
"""Among the columns of `pores-xgb`, past those of the stoichiometry."""

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The row, the index and the value of each entry of a descriptor."""


@dataclass(frozen=True)
class TreesConfig(ModelConfig):
    space: ClassVar[dict[str, Any]] = {
        "model.learning_rate": {"low": 0.02, "high": 0.3, "log": True},
        "model.depth": {"low": 4, "high": 12},
        "model.row_share": {"low": 0.6, "high": 1.0},
        "model.column_share": {"low": 0.05, "high": 0.8, "log": True},
        "model.min_child_weight": {"low": 0.1, "high": 10.0, "log": True},
        "model.l2": {"low": 0.1, "high": 30.0, "log": True},
    }

    epochs: int = 40
    """The most epochs of 50 boosting rounds."""
    patience: int = 3
    """Stop after this many epochs with no gain on validation."""
    learning_rate: float = 0.05
    """The share of each tree that is added."""
    depth: int = 8
    """The greatest depth of a tree."""
    row_share: float = 0.8
    """The share of rows that each tree sees."""
    column_share: float = 0.3
    """The share of descriptor columns that each tree sees."""
    split_share: float = 1.0
    """The share of a tree's columns that each of its splits sees."""
    min_child_weight: float = 1.0
    """The least curvature of the loss in a leaf."""
    l2: float = 1.0
    """The penalty on the squares of leaf values."""
    huber_width: float = 0.0
    """Above zero: a pseudo-Huber loss of this width, in standard deviations. Zero: squared error."""
    bins: int = 64
    """The most thresholds tried for a column."""
    min_rows: int = 3
    """A column that is set in fewer training rows is left out."""

    def __post_init__(self) -> None:
        if min(self.epochs, self.patience, self.depth, self.learning_rate, self.bins - 1) <= 0:
            raise ValueError("epochs, patience, depth and learning_rate must be positive, and bins above 1")
        if not all(0 < share <= 1 for share in (self.row_share, self.column_share, self.split_share)):
            raise ValueError("row_share, column_share and split_share must be above 0 and at most 1")

    def unused(self, tasks: Collection[str]) -> dict[str, str]:
        return {} if "regression" in tasks else {"huber_width": "on classes"}


class Trees:
    """One booster for each target, so that blank labels are masked."""

    Config: ClassVar[type[TreesConfig]]
    margin = 0.0
    """Thresholds lie so far below training values, so that rounding sends no such row the other way."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.config: TreesConfig = blueprint.config(blueprint.kind)
        self.numbers, self.classes = blueprint.numbers, blueprint.classes
        self.columns = np.zeros(0, np.int32)
        self.boosters: list[xgboost.Booster] = []

    def fit(
        self,
        train: Examples,
        val: Examples,
        scales: list[float],
        settings: dict[str, int],
        after_epoch: Callable[[float], bool],
    ) -> Weights:
        """The best epoch's weights. `after_epoch` gets the validation error, and says whether to go on."""
        columns, counts = np.unique(self.entries(train.rows)[1], return_counts=True)
        self.columns = columns[counts >= min(self.config.min_rows, counts.max())]
        matrix, val_matrix = self.matrix(train.rows, train.features), self.matrix(val.rows, val.features)
        matrix.data -= self.margin
        val_set = xgboost.DMatrix(val_matrix)
        sets = [
            xgboost.QuantileDMatrix(matrix[known], labels[known], max_bin=self.config.bins)
            for labels in train.labels.T
            for known in [~np.isnan(labels)]
        ]
        self.boosters = [
            xgboost.Booster(self.parameters(classes) | settings, [rows, val_set])
            for rows, classes in zip(sets, [0] * self.numbers + self.classes, strict=True)
        ]
        errors: list[float] = []
        for epoch in range(self.config.epochs):
            for booster, rows in zip(self.boosters, sets, strict=True):
                for offset in range(ROUNDS_PER_EPOCH):
                    booster.update(rows, epoch * ROUNDS_PER_EPOCH + offset)
            error = target_errors(self.outputs(val_set), self.classes, val.labels).mean()
            errors.append(float(error) * geometric_mean(scales))
            if not after_epoch(errors[-1]) or epoch - np.argmin(errors) >= self.config.patience:
                break
        rounds = (int(np.argmin(errors)) + 1) * ROUNDS_PER_EPOCH
        return {"columns": self.columns} | {
            f"booster.{number}": _packed(booster[:rounds]) for number, booster in enumerate(self.boosters)
        }

    def parameters(self, classes: int) -> dict[str, Any]:
        config = self.config
        objective: dict[str, Any] = {"objective": "reg:squarederror"}
        if classes:
            objective = {"objective": "multi:softprob", "num_class": classes}
        elif config.huber_width:
            objective = {"objective": "reg:pseudohubererror", "huber_slope": config.huber_width}
            # The loss is flat far from a label, where a Newton step would overshoot.
            objective |= {"max_delta_step": 1.0, "base_score": 0.0}
        return objective | {
            "eta": config.learning_rate,
            "max_depth": config.depth,
            "subsample": config.row_share,
            "colsample_bytree": config.column_share,
            "colsample_bynode": config.split_share,
            "min_child_weight": config.min_child_weight,
            "lambda": config.l2,
            "max_bin": config.bins,
        }

    def entries(self, rows: pa.StructArray) -> Entries:
        index, value = (rows.field(name).flatten().to_numpy() for name in ("index", "value"))
        return np.repeat(np.arange(len(rows)), rows.field("index").value_lengths()), index, value

    def matrix(self, rows: pa.StructArray, features: np.ndarray) -> sparse.csr_matrix:
        row, index, value = self.entries(rows)
        column = np.searchsorted(self.columns, index).clip(max=len(self.columns) - 1)
        kept = self.columns[column] == index
        shape = (len(rows), len(self.columns))
        descriptor = sparse.csr_matrix((value[kept], (row[kept], column[kept])), shape=shape)
        # XGBoost reads an absent entry as missing, so a feature of zero must be stored.
        extra = sparse.csr_matrix(np.ones_like(features, np.float32))
        extra.data[:] = features.ravel()
        return sparse.hstack([descriptor, extra], format="csr")

    def outputs(self, matrix: xgboost.DMatrix) -> np.ndarray:
        return np.column_stack([booster.predict(matrix, output_margin=True) for booster in self.boosters])

    def load_weights(self, weights: Weights) -> None:
        self.columns = weights["columns"]
        self.boosters = [
            _unpacked(weights[f"booster.{number}"].tobytes()) for number in range(len(weights) - 1)
        ]

    def infer(self, rows: pa.StructArray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.matrix(rows, features)
        outputs = [booster.inplace_predict(matrix, predict_type="margin") for booster in self.boosters]
        return np.column_stack(outputs), _sketch(self.entries(rows), len(rows))

    def embed(self, rows: pa.StructArray, kind: str | None = None) -> np.ndarray:
        """The descriptor itself, on a scale that keeps its large entries from hiding the rest."""
        return np.arcsinh(self.matrix(rows, np.zeros((len(rows), 0))).toarray())


def _sketch(entries: Entries, count: int) -> np.ndarray:
    """The descriptor, hashed into few columns with random signs, which keeps distances.

    Unlike the trees' own columns, it holds the entries that training never had.
    """
    row, index, value = entries
    # Fibonacci hashing, which parts neighbouring indices.
    slot = (index.astype(np.int64) * 2_654_435_769 % 2**32 * 2 * SKETCH_WIDTH) >> 32
    sums = np.bincount(row * 2 * SKETCH_WIDTH + slot, np.arcsinh(value), count * 2 * SKETCH_WIDTH)
    added, taken = sums.reshape(count, 2, SKETCH_WIDTH).transpose(1, 0, 2)
    return (added - taken).astype(np.float32)


def _packed(booster: xgboost.Booster) -> np.ndarray:
    """XGBoost's own format, compressed. Without the statistics that no prediction or explanation reads."""
    model = json.loads(booster.save_raw("json"))
    for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
        for name in ("base_weights", "loss_changes"):
            tree[name] = [0.0] * len(tree[name])
    lean = xgboost.Booster(model_file=bytearray(json.dumps(model, separators=(",", ":")).encode()))
    return np.frombuffer(zlib.compress(lean.save_raw("ubj")), np.uint8)


def _unpacked(content: bytes) -> xgboost.Booster:
    return xgboost.Booster(model_file=bytearray(zlib.decompress(content)))


@dataclass(frozen=True)
class SoapConfig(TreesConfig):
    view: ClassVar[str] = "soap"


@dataclass(frozen=True)
class StoichiometryConfig(TreesConfig):
    view: ClassVar[str] = "stoichiometry"


@dataclass(frozen=True)
class FingerprintConfig(TreesConfig):
    view: ClassVar[str] = "fingerprint"
    view_fields: ClassVar[tuple[str, ...]] = ("radius",)

    radius: int = 2
    """The radius of the Morgan substructures, in bonds."""


@dataclass(frozen=True)
class PoresConfig(TreesConfig):
    @property
    def views(self) -> Views:
        return {"stoichiometry": {}, "pores": {}}


class PoresTrees(Trees):
    Config = PoresConfig
    margin = 2e-4

    def entries(self, rows: pa.StructArray) -> Entries:
        pores = rows.field("pores_view").field("pores")
        values = pores.flatten().to_numpy()
        row, number = np.divmod(np.arange(len(values), dtype=np.int32), len(values) // max(len(rows), 1) or 1)
        own = row, number + FIRST_PORE_INDEX, values
        row, index, values = map(np.concatenate, zip(super().entries(rows), own, strict=True))
        return row, index, values


class SoapTrees(Trees):
    Config = SoapConfig


class StoichiometryTrees(Trees):
    Config = StoichiometryConfig


class FingerprintTrees(Trees):
    Config = FingerprintConfig
