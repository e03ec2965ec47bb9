"""Times of two or more ways to do the same work, taken in turns so that a busy machine slows all alike."""

import ctypes
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.speed.results import Line, markdown

COLUMNS = ("work", "ours", "peer", "ratio", "spread")
Work = Callable[[int], object]
"""Takes the number of the repeat, so that each can use other rows."""


@dataclass(frozen=True)
class Timing:
    seconds: list[float]
    peak_bytes: int | None = None

    @property
    def median(self) -> float:
        return median(self.seconds)

    def __str__(self) -> str:
        time = f"{self.median * 1e3:.3g} ms" if self.median < 1 else f"{self.median:.3g} s"
        return time if self.peak_bytes is None else f"{time}, {self.peak_bytes / 2**20:,.0f} MiB"


@dataclass(frozen=True)
class Row:
    name: str
    ours: Timing
    peer: Timing
    target: float | None
    """None for a row that only explains another."""
    at_most: bool = False
    """If so, the ratio is our time over the peer's, and `target` its ceiling; if not, the reverse of both."""

    @property
    def ratios(self) -> list[float]:
        pairs = zip(self.ours.seconds, self.peer.seconds, strict=True)
        return [ours / peer if self.at_most else peer / ours for ours, peer in pairs]

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def spread(self) -> tuple[float, float]:
        return min(self.ratios), max(self.ratios)

    @property
    def met(self) -> bool:
        return bool(self.ratio <= self.target if self.at_most else self.ratio >= self.target)

    @property
    def bound(self) -> str:
        return f"{'at most' if self.at_most else 'at least'} {self.target:g}"

    @property
    def line(self) -> Line:
        cells = [
            self.name,
            str(self.ours),
            str(self.peer),
            f"{self.ratio:.2f}",
            "{:.2f}–{:.2f}".format(*self.spread),
        ]
        if self.target is None:
            return Line(cells)
        return Line(cells, f"{self.ratio:.2f}, against {self.bound}", self.met)


def table(rows: Iterable[Row]) -> str:
    lines = [[*COLUMNS, "target", ""], ["---"] * (len(COLUMNS) + 2)]
    for row in rows:
        verdict = ["", ""] if row.target is None else [row.bound, "met" if row.met else "missed"]
        lines.append(row.line.cells + verdict)
    return "\n".join(map(markdown, lines))


def resident_peak(work: Callable[[], object]) -> int:
    """The most resident memory that the work adds to this process, in bytes. Linux only."""

    def status(name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = status("VmRSS")
    work()
    return status("VmHWM") - before


def measure(
    works: Mapping[str, Work],
    repeats: int,
    warm_ups: int = 0,
    peak: Callable[[Callable[[], object]], int] = resident_peak,
) -> dict[str, Timing]:
    """Repeat 0 gives each work's peak memory. Warm-ups are repeats -1, -2, ...; only 1, 2, ... are timed."""
    peaks = {name: peak(partial(work, 0)) for name, work in works.items()}
    seconds: dict[str, list[float]] = {name: [] for name in works}
    for repeat in [*range(-warm_ups, 0), *range(1, repeats + 1)]:
        for name, work in works.items():
            start = perf_counter()
            work(repeat)
            seconds[name].append(perf_counter() - start)
    return {name: Timing(seconds[name][warm_ups:], peaks[name]) for name in works}
