"""Progress and messages, on standard error."""

import sys
from typing import Any


def say(message: str) -> None:
    from tqdm import tqdm

    # A terminal's bars are drawn again below the message. In a log they would only repeat.
    (tqdm.write if sys.stderr.isatty() else print)(message, file=sys.stderr)


def progress(description: str, total: int | None = None, unit: str = "MOF", **settings: Any) -> Any:
    from tqdm import tqdm

    # In a job's log every update stays, so there they are rare.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}s",
        mininterval=interval,
        maxinterval=60,
        delay=1,
        **settings,
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
