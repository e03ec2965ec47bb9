"""A table's columns as quantities or classes."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.config.options import TASKS, Finetune
from mofkit.data.labels.scaling import Target
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.io.table import categories, find_column, numbers

NET = "net"


def numbers_and_classes(table: pa.Table, names: list[str], options: Finetune) -> tuple[list[str], list[str]]:
    """The targets of each kind. Refuses the options that neither has a use for."""
    if options.task not in (None, *TASKS):
        raise unknown_name("task", str(options.task), TASKS)
    if options.task and options.classes:
        raise InputError("--task is for all targets and --classes for some: give one of them")
    if NET in map(str.lower, names) and (len(names) > 1 or options.task == "regression"):
        raise InputError(f"the target {NET} is for --task classification, with one target")
    named = [find_column(names, name) for name in options.classes]

    def is_class(name: str) -> bool:
        if options.task:
            return options.task == "classification"
        return name in named or name.lower() == NET or _holds_words(table[name])

    class_names = [*filter(is_class, names)]
    number_names = [name for name in names if name not in class_names]
    if options.rare_class and not class_names:
        raise InputError("--rare-class is for --task classification, or for --classes")
    given = {"--log": options.log, "--minimum": options.minimum is not None, "--unit": options.unit}
    if not number_names and (option := next(filter(given.get, given), None)):
        raise InputError(f"{option} does not apply to classification")
    return number_names, class_names


def _holds_words(column: pa.ChunkedArray) -> bool:
    """A digit anywhere may mean numbers with a unit or a slip, which must not pass for classes."""
    has_digit = pc.any(pc.match_substring_regex(column.cast(pa.string()), r"\d")).as_py()
    return not has_digit and len(set(filter(None, categories(column)))) > 1


def number_columns(table: pa.Table, names: list[str]) -> np.ndarray:
    columns = [numbers(table[name], name, table["id"]) for name in names]
    return np.column_stack([np.zeros((len(table), 0)), *columns])


def quantities(table: pa.Table, names: list[str], options: Finetune) -> tuple[list[Target], np.ndarray]:
    try:
        labels = number_columns(table, names)
    except InputError as error:
        raise InputError(
            f"{error}. For class labels, add --task classification, or --classes COLUMN"
        ) from None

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


def classes(name: str, cells: list[str | None], rare: int) -> tuple[Target, np.ndarray]:
    counts = Counter(filter(None, cells))
    kept = sorted((cell for cell in counts if counts[cell] > rare), key=lambda cell: (-counts[cell], cell))
    if len(kept) > max(20, counts.total() / 2):
        raise InputError(f"{name} has {len(kept):,} different values in {counts.total():,} rows: no classes")
    number: dict[str | None, int] = {cell: position for position, cell in enumerate(kept)}
    return Target(name, classes=kept), np.array([number.get(cell, np.nan) for cell in cells], float)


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
