"""A table's columns as quantities or classes."""

from collections import Counter
from typing import Literal

import numpy as np
import pyarrow as pa

from mofkit.labels.scaling import Target
from mofkit.options import TASKS, Finetune
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.table import numbers

NET = "net"


def task_of(names: list[str], options: Finetune) -> Literal["regression", "classification"]:
    """Refuses the options that the task has no use for."""
    task = options.task or ("classification" if names[0].lower() == NET else "regression")
    if task not in TASKS:
        raise unknown_name("task", task, TASKS)
    if task == "regression":
        if options.rare_class or NET in map(str.lower, names):
            raise InputError(
                f"--rare-class and the target {NET} are for --task classification, with one target"
            )
        return "regression"
    if len(names) > 1:
        raise InputError("a classifier has one --target")
    given = {"--log": options.log, "--minimum": options.minimum is not None, "--unit": options.unit}
    if option := next(filter(given.get, given), None):
        raise InputError(f"{option} does not apply to classification")
    return "classification"


def number_columns(table: pa.Table, names: list[str]) -> np.ndarray:
    columns = [numbers(table[name], name, table["id"]) for name in names]
    return np.column_stack([np.zeros((len(table), 0)), *columns])


def quantities(table: pa.Table, names: list[str], options: Finetune) -> tuple[list[Target], np.ndarray]:
    try:
        labels = number_columns(table, names)
    except InputError as error:
        raise InputError(f"{error}. For class labels, add --task classification") from None

    def refuse(wrong: np.ndarray, rule: str) -> None:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            more = f", and {wrong.sum() - 1:,} more like it" if wrong.sum() > 1 else ""
            raise InputError(
                f"{rule}, and {names[column]} is {labels[row, column]:g} for {table['id'][row]}{more}"
            )

    if options.log:
        refuse(labels <= 0, "--log needs positive labels")
    if options.minimum is not None:
        refuse(labels < options.minimum, f"--minimum {options.minimum:g} allows no label below it")
    return [Target(name, options.unit, options.log, options.minimum) for name in names], labels


def classes(name: str, cells: list[str | None], rare: int) -> tuple[list[Target], np.ndarray]:
    counts = Counter(filter(None, cells))
    kept = sorted((cell for cell in counts if counts[cell] > rare), key=lambda cell: (-counts[cell], cell))
    if len(kept) > max(20, counts.total() / 2):
        raise InputError(f"{name} has {len(kept):,} different values in {counts.total():,} rows: no classes")
    number: dict[str | None, int] = {cell: position for position, cell in enumerate(kept)}
    return [Target(name, classes=kept)], np.array([[number.get(cell, np.nan)] for cell in cells])


def refuse_conflicts(ids: list[str], labels: np.ndarray, features: np.ndarray, names: list[str]) -> None:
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
