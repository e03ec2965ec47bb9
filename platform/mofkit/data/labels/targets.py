"""A table's columns as quantities or classes."""

from collections import Counter
from itertools import cycle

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
    of_classes = {"--rare-class": options.rare_class, "--balance": options.balance}
    if not class_names and (option := next(filter(of_classes.get, of_classes), None)):
        raise InputError(f"{option} is for --task classification, or for --classes")
    given = {"--log": options.log, "--minimum": options.minimum, "--unit": options.unit}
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
    units = _by_target(names, options.unit, "--unit")
    minima = {name: float(text) for name, text in _by_target(names, options.minimum, "--minimum").items()}
    for name, minimum in minima.items():
        refuse(
            (labels < minimum) & (np.array(names) == name), f"--minimum {minimum:g} allows no label below it"
        )
    return [Target(name, units.get(name), options.log, minima.get(name)) for name in names], labels


def _by_target(names: list[str], given: list[str], option: str) -> dict[str, str]:
    """One value for all targets, one for each in their order, or TARGET=VALUE for some."""
    if all("=" in text for text in given):
        pairs = (text.rpartition("=") for text in given)
        return {find_column(names, name): value for name, _, value in pairs}
    if len(given) not in (1, len(names)) or any("=" in text for text in given):
        raise InputError(
            f"{option} takes one value for all targets, one for each of {', '.join(names)}, or TARGET=VALUE"
        )
    return {name: value for name, value in zip(names, cycle(given)) if value}


def classes(
    name: str, cells: list[str | None], rare: int, balance: bool = False
) -> tuple[Target, np.ndarray]:
    counts = Counter(filter(None, cells))
    kept = sorted((cell for cell in counts if counts[cell] > rare), key=lambda cell: (-counts[cell], cell))
    if len(kept) > max(20, counts.total() / 2):
        raise InputError(f"{name} has too many classes: {len(kept):,} in {counts.total():,} rows")
    number: dict[str | None, int] = {cell: position for position, cell in enumerate(kept)}
    target = Target(name, classes=kept, class_weights=[1.0] * len(kept) if balance else [])
    return target, np.array([number.get(cell, np.nan) for cell in cells], float)


def replicates(ids: list[str], features: np.ndarray) -> np.ndarray:
    """A number for each row, which the rows with one id and the same features share."""
    numbers: dict[object, int] = {}
    keys = (
        (name, own.tobytes()) if name else row
        for row, (name, own) in enumerate(zip(ids, features, strict=True))
    )
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
