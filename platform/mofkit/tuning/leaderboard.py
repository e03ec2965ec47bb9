"""The table of a sweep's best trials, its blend and its baselines."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from mofkit.config.resolving import Flat
from mofkit.tuning.sweep import LOG, MODEL

SHOWN_TRIALS = 10


class Entry(NamedTuple):
    model: str
    error: float
    trial: int | None = None
    seconds: float | None = None
    share: float = 0.0
    """Of the registered blend."""
    settings: str = ""
    is_baseline: bool = False


def trial_name(settings: Flat, model: str) -> str:
    """`model` names a sweep of one kind."""
    return settings.get(MODEL, model) + ", log" * bool(settings.get(LOG))


def set_text(settings: Mapping[str, object]) -> str:
    """As `--set` takes them."""
    return " ".join(f"{key}={_short(value)}" for key, value in settings.items() if key not in (MODEL, LOG))


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).replace(" ", "")


def as_table(entries: Sequence[Entry]) -> pa.Table:
    return pa.Table.from_pylist([entry._asdict() for entry in sorted(entries, key=lambda one: one.error)])


def as_text(entries: Sequence[Entry], heading: str) -> str:
    """The best few trials, and every member of the blend and every baseline."""
    ranked = sorted(entries, key=lambda entry: entry.error)
    best = [entry for entry in ranked if entry.trial is not None][:SHOWN_TRIALS]
    rows = [("model", "trial", heading, "seconds", "share of the blend")]
    rows += [
        (
            one.model + " (baseline)" * one.is_baseline,
            "" if one.trial is None else str(one.trial),
            f"{one.error:#.4g}",
            "" if one.seconds is None else f"{one.seconds:,.0f}",
            f"{one.share:.0%}" if one.share else "",
        )
        for one in ranked
        if one in best or one.trial is None or one.share or one.is_baseline
    ]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = (f"{name:<{first}}  " + "  ".join(map(str.rjust, cells, widths)) for name, *cells in rows)
    return "\n".join(map(str.rstrip, lines))
