"""The names of targets and features beside those of mofkit's own columns."""

from collections.abc import Sequence

from mofkit.data.labels.scaling import Target
from mofkit_data.errors import InputError

SHARED_COLUMNS = ("id", "mofid", "cif", "in_domain", "note", "error")
QUANTITY_SUFFIXES = ("_std", "_lo", "_hi")
RANKS = ("", "_2", "_3")
CLASS_SUFFIXES = tuple(rank + part for rank in RANKS for part in ("", "_probability"))[1:]
OTHER_NET = "_other_probability"


def check_names(numbers: Sequence[str], classes: Sequence[str], features: Sequence[str]) -> None:
    """Refuse names that would share a column with something else in a prediction's input or result."""
    from mofkit_data.records import RECORD

    taken = dict.fromkeys(SHARED_COLUMNS, "mofkit's results have a column of that name")
    taken |= {
        name + suffix: f"the results for {name!r} have a column of that name"
        for names, suffixes in ((numbers, QUANTITY_SUFFIXES), (classes, CLASS_SUFFIXES))
        for name in names
        for suffix in suffixes
    }
    for name in (*numbers, *classes):
        if name in features:
            raise InputError(f"{name!r} cannot be a target: it is a feature")
        if name in taken:
            raise InputError(f"{name!r} cannot be a target: {taken[name]}; rename it in the table")
    for name in features:
        if name in RECORD.names:
            raise InputError(f"{name!r} cannot be a feature: mofkit uses that name; rename it in the table")


def evaluation_column(name: str, targets: Sequence[Target]) -> str:
    """A column that only the test predictions have, such as `co2_true`, gives way to a target of its name."""
    while any(target.name == name for target in targets):
        name += "_"
    return name
