"""Every command through each interface that runs it, on a small input and on a large one.

A cell has the wall time in seconds, and in brackets the CPU time of all processes.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.overhead.measuring import Tree
from benchmarks.speed import calls
from benchmarks.speed.calls import Way
from benchmarks.speed.results import Line, Measurement
from benchmarks.speed.workloads import Work, Workload

WAYS: tuple[Way, ...] = ("command line", "Python", "`--ray`")
COLUMNS = ("row", "work", *WAYS)
TAKE_RAY = {"predict", "identify", "describe", "explain", "screen", "build", "prepare", "evaluate", "suggest"}
# They pass through the interfaces as `uptake` does.
LEFT_OUT = {"gap", "topology"}


def measurements(workloads: dict[str, Workload], tree: Tree) -> Iterator[Measurement]:
    for name, (small, large) in workloads.items():
        ways = WAYS if small.call.command in TAKE_RAY else WAYS[:2]
        # What Python adds to a start is the same for every command, and Ray is for large inputs.
        first = WAYS[:2] if name == "uptake" or not large else WAYS[:1]
        for key, work, own in ((f"{name}-small", small, first), (f"{name}-large", large, ways)):
            if work and name not in LEFT_OUT:
                yield Measurement(key, COLUMNS, partial(_lines, key, work, own, tree))


def _lines(key: str, work: Work, ways: tuple[Way, ...], tree: Tree) -> list[Line]:
    costs = {way: calls.cost(work.call, tree, way) for way in ways}
    cells = {way: f"{cost.wall_seconds:.3g} ({cost.cpu_seconds:.3g})" for way, cost in costs.items()}
    return [Line([f"`{key}`", work.text, *(cells.get(way, "") for way in WAYS)])]
