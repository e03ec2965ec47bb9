"""Every command through each interface, on small and large inputs, beside release 0.4.0 in the same run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.overhead.measuring import Cost, Tree
from benchmarks.speed import calls, chemprop, inputs, serving
from benchmarks.speed.calls import Call, Way

HEADER = "| row | work | interface | ours | peer | its time | ratio | what else differs | target | |"
HEADER += "\n|" + " --- |" * 10
CHECKS = "We also check each MOF and its domain."
THREADS = "The release's idle threads spin."
CIF_CHECKS = "We also check valences and hydrogens."


@dataclass(frozen=True)
class Comparison:
    key: str
    work: str
    way: str
    ours: Callable[[], Cost]
    peer: Callable[[], Cost] | None = None
    peer_name: str = "0.4.0"
    differs: str = ""
    target: float | None = None
    """The least ratio of the peer's time to ours."""
    in_wall_time: bool = False

    def measured(self) -> tuple[str, bool | None]:
        """Its line of the table, and whether it meets its target."""
        ours, peer = self.ours(), self.peer and self.peer()
        cells, met = [f"`{self.key}`", self.work, self.way, _times(ours), *[""] * 6], None
        if peer:
            ratio = (
                peer.wall_seconds / ours.wall_seconds
                if self.in_wall_time
                else peer.cpu_seconds / ours.cpu_seconds
            )
            cells[4:8] = (
                self.peer_name,
                _times(peer),
                f"{ratio:.2f}{' (wall)' * self.in_wall_time}",
                self.differs,
            )
            if self.target:
                met = ratio >= self.target
                cells[8:] = f"≥ {self.target:.3g}", "met" if met else "missed"
        return f"| {' | '.join(cells)} |", met


def _times(cost: Cost) -> str:
    return f"{cost.cpu_seconds:.3g} s CPU, {cost.wall_seconds:.3g} s wall"


@dataclass(frozen=True)
class Table:
    now: Tree
    release: Tree
    folder: Path
    sizes: inputs.Sizes
    chemprop: Path

    def comparisons(self) -> Iterator[Comparison]:
        for group in (self._from_mofids, self._from_cifs, self._from_blocks, self._served, self._training):
            yield from group()

    def _row(
        self, key: str, work: str, call: Call, way: Way, beside: Way | None = None, **facts: Any
    ) -> Comparison:
        """Beside the release, or beside another way of our own."""
        facts.setdefault(
            "peer", partial(calls.cost, call, self.now if beside else self.release, beside or way)
        )
        name = f"ours, {beside}" if beside else "0.4.0"
        return Comparison(key, work, way, partial(calls.cost, call, self.now, way), peer_name=name, **facts)

    def _other_ways(self, key: str, work: str, call: Call) -> Iterator[Comparison]:
        yield self._row(f"{key}-python", work, call, "Python", "command line")
        yield self._row(f"{key}-ray", work, call, "`--ray`", "command line", differs="Ray starts.")

    def _on(self, command: str, name: str, is_start: bool = False, **keywords: Any) -> Call:
        return Call(command, {"inputs": self._file(name), "out": "out.csv"} | keywords, is_start=is_start)

    def _file(self, name: str) -> str:
        return str(self.folder / name)

    def _released(self, model: str) -> str:
        """Both sides run the release's bundle, so that the models are of one size."""
        return str(self.release.code / "platform/mofkit/shipped" / model)

    def _from_mofids(self) -> Iterator[Comparison]:
        for key, model in {"uptake": "hmof-uptake", "gap": "qmof-bandgap", "topology": "topology"}.items():
            start = self._on("predict", "one-mofid.csv", True, model=model)
            shipped = "Each side runs the model that it ships."
            yield self._row(
                f"{key}-start",
                f"`predict {model}`, one MOFid",
                start,
                "command line",
                differs=shipped,
                target=1,
            )
            work = f"`predict {model}`, {self.sizes.mofids:,} MOFids"
            call = self._on("predict", "mofids.csv", model=self._released(model))
            yield self._row(f"{key}-thread", work, call, "one thread", differs=CHECKS, target=4)
            if key != "uptake":
                continue
            yield self._row(key, work, call, "command line", differs=f"{CHECKS} {THREADS}", target=4)
            yield from self._other_ways(key, work, call)
            yield self._row(
                f"{key}-busy", work, call, "a busy core", "one thread", target=1 / 1.3, in_wall_time=True
            )
            peer = partial(
                chemprop.cost, self.chemprop, self.folder / "smiles.csv", self.now.project / "chemprop"
            )
            differs = "chemprop reads the linkers alone, and gives no interval."
            row = self._row("chemprop", work, call, "one thread", peer=peer, differs=differs, target=2)
            yield replace(row, peer_name="chemprop 2.3")
            call = self._on("predict", "all-mofids.csv", model=self._released(model))
            work = f"`predict {model}`, {inputs.FULL.mofids:,} MOFids"
            yield self._row(
                f"{key}-cores", work, call, "command line", "one thread", target=1.7, in_wall_time=True
            )

    def _from_cifs(self) -> Iterator[Comparison]:
        many, few = f"{self.sizes.cifs:,} CIFs", f"{self.sizes.few:,} CIFs"
        start = self._on("predict", "one-cif", True, model="qmof-bandgap")
        shipped = "Each side runs the model that it ships."
        yield self._row(
            "cifs-start", "`predict qmof-bandgap`, one CIF", start, "command line", differs=shipped, target=1
        )
        call = self._on("predict", "cifs", model=self._released("qmof-bandgap"))
        work = f"`predict qmof-bandgap`, {many}"
        yield self._row("cifs", work, call, "command line", differs=f"{CIF_CHECKS} {THREADS}")
        yield from self._other_ways("cifs", work, call)
        yield self._row(
            "view-thread",
            f"The `bond_graph` view, {many}",
            self._on("view", "cifs"),
            "one thread",
            differs=CIF_CHECKS,
            target=2.5,
        )

        yield self._row(
            "identify-start",
            "`identify`, one CIF",
            self._on("identify", "one-cif", True),
            "command line",
            differs=CIF_CHECKS,
        )
        call, work = self._on("identify", "cifs"), f"`identify`, {many}"
        yield self._row("identify-thread", work, call, "one thread", differs=CIF_CHECKS, target=2.5)
        yield from self._other_ways("identify", work, call)

        call = Call("prepare", {"cifs": [self._file("cifs")], "out": "structures"})
        yield self._row(
            "prepare", f"`prepare`, {many}", call, "command line", differs="The release starts Ray."
        )
        yield from self._other_ways("prepare", f"`prepare`, {many}", call)

        for command, keywords in {"describe": {}, "explain": {"model": "qmof-bandgap"}}.items():
            start = self._on(command, "one-cif", True, **keywords)
            yield self._row(f"{command}-start", f"`{command}`, one CIF", start, "command line", peer=None)
            call = self._on(command, "few-cifs", **keywords)
            yield self._row(command, f"`{command}`, {few}", call, "command line", peer=None)
            yield from self._other_ways(command, f"`{command}`, {few}", call)

    def _from_blocks(self) -> Iterator[Comparison]:
        def screen(linkers: str) -> Call:
            blocks = {"nodes": ["Zn4O", "Cu-paddlewheel"], "linkers": [self._file(linkers)]}
            model = {"model": self._released("hmof-uptake"), "property": "CO2_2.5"}
            return Call("screen", blocks | model | {"out": "out.csv"})

        differs = "Each side predicts nets with the model that it ships, and we also test which fit."
        yield self._row(
            "screen-start",
            "`screen`, 2 nodes and one linker",
            screen("one-linker.csv"),
            "command line",
            differs=differs,
        )
        call, work = screen("linkers.csv"), f"`screen`, 2 nodes and {inputs.LINKERS} linkers"
        yield self._row("screen-thread", work, call, "one thread", differs=differs, target=5)
        yield from self._other_ways("screen", work, call)

        start = self._on("build", "one-block.csv", net=["pcu"], out="one-built")
        yield self._row("build-start", "`build`, one MOF", start, "command line", peer=None)
        call, work = (
            self._on("build", "few-blocks.csv", net=["pcu"], out="built"),
            f"`build`, {self.sizes.few:,} MOFs",
        )
        yield self._row("build", work, call, "command line", peer=None)
        yield from self._other_ways("build", work, call)

    def _served(self) -> Iterator[Comparison]:
        def cost(tree: Tree, requests: str) -> Cost:
            own = replace(tree, project=tree.project / "served")
            return serving.costs(own, Path(self._released("hmof-uptake")), self.folder / "all-mofids.csv")[
                requests
            ]

        works = {
            "singles": f"`hmof-uptake`, {serving.SINGLES} single MOFids from {serving.CLIENTS} clients",
            "large": f"`hmof-uptake`, one request of {serving.LARGE:,} MOFids",
        }
        for name, work in works.items():
            ours, peer = (partial(cost, tree, name) for tree in (self.now, self.release))
            target = 3 if name == "singles" else None
            yield Comparison(
                f"serve-{name}", work, "HTTP", ours, peer, differs=f"{CHECKS} {THREADS}", target=target
            )

    def _training(self) -> Iterator[Comparison]:
        def prepared(name: str) -> Call:
            return Call("prepare", {"table": self._file(f"{name}.csv"), "out": name})

        few, more, pool = map(prepared, ("few-labels", "labels", "pool"))
        tiny = {"corpus": "few-labels", "target": ["band_gap"], "preset": "tiny"}
        finetune = Call("finetune", tiny | {"name": "gap"}, (few,))
        rows, many = f"{inputs.LABELLED} MOFids", f"{self.sizes.mofids // 5:,} MOFids"
        on_ray = "The release starts Ray."
        yield self._row("prepare-start", f"`prepare`, {rows}", few, "command line", differs=on_ray)
        yield self._row("finetune", f"`finetune`, `tiny`, {rows}", finetune, "command line", differs=on_ray)
        yield self._row("finetune-python", f"`finetune`, `tiny`, {rows}", finetune, "Python", "command line")
        report = Call("report", {"models": "gap", "out": "gap.html"}, (finetune,))
        yield self._row("report", "`report` on that model", report, "command line")
        structures = Call("prepare", {"cifs": [self._file("few-cifs")], "out": "few-cifs"})
        others = {
            f"`tune`, `tiny`, 3 trials on {rows}": Call(
                "tune", tiny | {"name": "swept", "trials": 3}, (few,)
            ),
            f"`pretrain`, `tiny`, {self.sizes.few:,} CIFs": Call(
                "pretrain", {"corpus": "few-cifs", "preset": "tiny"}, (structures,)
            ),
            f"`evaluate`, {many}": Call("evaluate", {"model": "gap", "corpus": "labels"}, (finetune, more)),
            f"`suggest`, {rows} with labels and {9 * inputs.LABELLED:,} without": Call(
                "suggest", {"corpus": "pool", "target": "band_gap", "count": 10}, (pool,)
            ),
            "`models`": Call("models", after=(finetune,)),
        }
        for work, call in others.items():
            yield self._row(call.command, work, call, "command line", peer=None)
