"""Measured rows: kept in a file, so that a run can resume, and printed as Markdown tables."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple


class Line(NamedTuple):
    cells: list[str]
    goal: str | None = None
    met: bool = True


class Measurement(NamedTuple):
    key: str
    columns: tuple[str, ...]
    """Of the table that it belongs to."""
    run: Callable[[], list[Line]]


class Results:
    def __init__(self, file: Path) -> None:
        stored = json.loads(file.read_text()) if file.exists() else {}
        self.file, self.lines = file, {key: [Line(*line) for line in own] for key, own in stored.items()}

    def forget(self, measurements: Iterable[Measurement]) -> None:
        for one in measurements:
            self.lines.pop(one.key, None)

    def measure(self, measurement: Measurement) -> None:
        self.lines[measurement.key] = measurement.run()
        self.file.write_text(json.dumps(self.lines, indent=1))

    def of(self, measurements: Iterable[Measurement]) -> list[Line]:
        return [line for one in measurements for line in self.lines[one.key]]

    def tables(self, measurements: Iterable[Measurement]) -> str:
        return "\n\n".join(
            "\n".join(
                map(markdown, [columns, ["---"] * len(columns), *(line.cells for line in self.of(own))])
            )
            for columns, own in groupby(measurements, lambda one: one.columns)
        )


def markdown(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
