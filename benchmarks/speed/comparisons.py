"""Commands beside release 0.4.0, beside chemprop and beside themselves on one thread, with their goals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.overhead.measuring import Cost, Tree
from benchmarks.speed import calls, chemprop, serving
from benchmarks.speed.calls import Way
from benchmarks.speed.results import Line, Measurement
from benchmarks.speed.workloads import MODELS, Inputs, Work, Workload

COLUMNS = ("row", "work", "ours", "peer", "ratio", "what else differs")
CHECKS = "We also check each MOF and its domain."
CIF_CHECKS = "We also check valences and hydrogens."
SHIPPED = "Each side runs the model that it ships."
NETS = "Each side predicts nets with the model that it ships, and we also test which fit."
THREADS = "0.4.0's idle threads spin."


class Comparison(NamedTuple):
    key: str
    work: str
    ours: Callable[[], Cost]
    peer: Callable[[], Cost]
    differs: str
    goal: float | None = None
    """The least ratio of the peer's time to ours."""
    in_wall_time: bool = False

    def lines(self) -> list[Line]:
        costs = self.ours(), self.peer()
        ours, peer = (cost.wall_seconds if self.in_wall_time else cost.cpu_seconds for cost in costs)
        cells = [f"`{self.key}`", self.work, f"{ours:.3g}", f"{peer:.3g}", f"{peer / ours:.2f}", self.differs]
        if self.goal is None:
            return [Line(cells)]
        return [Line(cells, f"{peer / ours:.2f}, against at least {self.goal:.3g}", peer / ours >= self.goal)]


@dataclass(frozen=True)
class Comparisons:
    now: Tree
    release: Tree
    inputs: Inputs
    workloads: dict[str, Workload]
    chemprop: Path

    def measurements(self) -> Iterator[Measurement]:
        for group in (self._starts, self._on_one_thread, self._on_all_cores, self._served):
            yield from (Measurement(one.key, COLUMNS, one.lines) for one in group())

    def _beside_release(self, key: str, work: Work, way: Way, *facts: Any) -> Comparison:
        costs = (partial(calls.cost, work.call, tree, way) for tree in (self.now, self.release))
        return Comparison(key, work.text, *costs, *facts)

    def _beside_one_thread(self, key: str, work: Work, way: Way, differs: str, goal: float) -> Comparison:
        costs = (partial(calls.cost, work.call, self.now, one) for one in (way, "one thread"))
        return Comparison(key, work.text, *costs, f"Wall time. {differs}", goal, in_wall_time=True)

    def _starts(self) -> Iterator[Comparison]:
        for name in (*MODELS, "cifs"):
            yield self._beside_release(
                f"{name}-start", self.workloads[name].small, "command line", SHIPPED, 1
            )

    def _on_one_thread(self) -> Iterator[Comparison]:
        for name, facts in {
            **dict.fromkeys(MODELS, (CHECKS, 4)),
            "screen": (NETS, 5),
            "identify": (CIF_CHECKS, 2.5),
        }.items():
            yield self._beside_release(f"{name}-thread", self.workloads[name].large, "one thread", *facts)
        view = Work(
            f"The `bond_graph` view, {self.inputs.sizes.cifs:,} CIFs", self.inputs.call("view", "cifs")
        )
        yield self._beside_release("view-thread", view, "one thread", CIF_CHECKS, 2.5)
        uptake = self.workloads["uptake"].large
        yield Comparison(
            "chemprop",
            uptake.text,
            partial(calls.cost, uptake.call, self.now, "one thread"),
            partial(
                chemprop.cost, self.chemprop, self.inputs.folder / "smiles.csv", self.now.project / "peer"
            ),
            "The peer is chemprop 2.3, which reads the linkers alone and gives no interval.",
            2,
        )

    def _on_all_cores(self) -> Iterator[Comparison]:
        most = Work(
            f"`predict hmof-uptake`, {self.inputs.sizes.most_mofids:,} MOFids",
            self.inputs.call("predict", "most-mofids.csv", model=self.inputs.released("hmof-uptake")),
        )
        differs = "We use all cores, and the peer is ours on one thread."
        yield self._beside_one_thread("uptake-cores", most, "command line", differs, 1.7)
        differs = "Another process keeps a core busy, and the peer is ours alone on one thread."
        for name in ("uptake", "screen"):
            large = self.workloads[name].large
            yield self._beside_one_thread(f"{name}-busy", large, "a busy core", differs, 1 / 1.3)

    def _served(self) -> Iterator[Comparison]:
        def cost(tree: Tree, requests: str) -> Cost:
            own, bundle = replace(tree, project=tree.project / "served"), self.inputs.released("hmof-uptake")
            return serving.costs(own, Path(bundle), self.inputs.folder, sizes)[requests]

        sizes = self.inputs.sizes
        for name, (work, goal) in {
            "singles": (f"{sizes.requests} single MOFids from {serving.CLIENTS} clients", 3),
            "cifs": (f"{sizes.few} single CIFs from {serving.CLIENTS} clients", None),
            "large": (f"one request of {sizes.labels:,} MOFids", None),
        }.items():
            costs = (partial(cost, tree, name) for tree in (self.now, self.release))
            yield Comparison(
                f"serve-{name}", f"`hmof-uptake` over HTTP, {work}", *costs, f"{CHECKS} {THREADS}", goal
            )
