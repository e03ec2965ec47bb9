"""Each command's work, on a small input and on a large one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed import inputs
from benchmarks.speed.calls import Call

MODELS = {"uptake": "hmof-uptake", "gap": "qmof-bandgap", "topology": "topology"}


class Work(NamedTuple):
    text: str
    call: Call


class Workload(NamedTuple):
    small: Work
    large: Work | None = None


@dataclass(frozen=True)
class Inputs:
    folder: Path
    sizes: inputs.Sizes
    release: Path

    def file(self, name: str) -> str:
        return str(self.folder / name)

    def released(self, model: str) -> str:
        """On large inputs both sides run the release's bundle, so that the models are of one size."""
        return str(self.release / "platform/mofkit/shipped" / model)

    def call(self, command: str, name: str, is_start: bool = False, **keywords: Any) -> Call:
        return Call(command, {"inputs": self.file(name), "out": "out.csv"} | keywords, is_start=is_start)

    def workloads(self) -> dict[str, Workload]:
        return self._predicting() | self._on_cifs() | self._on_blocks() | self._training()

    def _predicting(self) -> dict[str, Workload]:
        def workload(model: str, kind: str, one: str, many: str, count: int) -> Workload:
            return Workload(
                Work(f"`predict {model}`, one {kind}", self.call("predict", one, True, model=model)),
                Work(
                    f"`predict {model}`, {count:,} {kind}s",
                    self.call("predict", many, model=self.released(model)),
                ),
            )

        of_mofids = "MOFid", "one-mofid.csv", "mofids.csv", self.sizes.mofids
        return {key: workload(model, *of_mofids) for key, model in MODELS.items()} | {
            "cifs": workload("qmof-bandgap", "CIF", "one-cif", "cifs", self.sizes.cifs)
        }

    def _on_cifs(self) -> dict[str, Workload]:
        def workload(command: str, name: str, count: int, **keywords: Any) -> Workload:
            return Workload(
                Work(f"`{command}`, one CIF", self.call(command, "one-cif", True, **keywords)),
                Work(f"`{command}`, {count:,} CIFs", self.call(command, name, **keywords)),
            )

        return {
            "identify": workload("identify", "cifs", self.sizes.cifs),
            "describe": workload("describe", "few-cifs", self.sizes.few),
            "explain": workload("explain", "few-cifs", self.sizes.few, model="qmof-bandgap"),
        }

    def _on_blocks(self) -> dict[str, Workload]:
        def screen(linkers: str, is_start: bool) -> Call:
            blocks = {"nodes": ["Zn4O", "Cu-paddlewheel"], "linkers": [self.file(linkers)]}
            model = {"model": self.released("hmof-uptake"), "property": "CO2_2.5"}
            return Call("screen", blocks | model | {"out": "out.csv"}, is_start=is_start)

        def build(name: str, is_start: bool) -> Call:
            return self.call("build", f"{name}.csv", is_start, net=["pcu"], out=name)

        return {
            "screen": Workload(
                Work("`screen`, 2 nodes and one linker", screen("one-linker.csv", True)),
                Work(f"`screen`, 2 nodes and {self.sizes.linkers} linkers", screen("linkers.csv", False)),
            ),
            "build": Workload(
                Work("`build`, one MOF", build("one-block", True)),
                Work(f"`build`, {self.sizes.few:,} MOFs", build("few-blocks", False)),
            ),
        }

    def _training(self) -> dict[str, Workload]:
        def prepare(name: str) -> Call:
            return Call("prepare", {"table": self.file(f"{name}.csv"), "out": name})

        def structures(name: str) -> Call:
            return Call("prepare", {"cifs": [self.file(name)], "out": name})

        def train(command: str, corpus: Call, name: str, **keywords: Any) -> Call:
            own = {"corpus": corpus.keywords["out"], "name": name, "preset": "tiny"}
            return Call(command, own | keywords, (corpus,))

        def evaluate(corpus: Call) -> Call:
            return Call("evaluate", {"model": "gap", "corpus": corpus.keywords["out"]}, (finetune, corpus))

        def suggest(corpus: Call) -> Call:
            return Call(
                "suggest", {"corpus": corpus.keywords["out"], "target": "band_gap", "count": 10}, (corpus,)
            )

        few, held_out, many, few_pool, pool = map(prepare, inputs.label_tables(self.sizes))
        finetune = train("finetune", few, "gap", target=["band_gap"])
        small, large = f"{inputs.LABELLED} MOFids", f"{self.sizes.labels:,} MOFids"
        ranking = f"`suggest`, {inputs.LABELLED} labels and {{}} to rank"
        return {
            "prepare": Workload(
                Work(f"`prepare`, {small}", few),
                Work(f"`prepare`, {self.sizes.cifs:,} CIFs", structures("cifs")),
            ),
            "finetune": Workload(
                Work(f"`finetune`, `tiny`, {small}", finetune),
                Work(f"`finetune`, `tiny`, {large}", train("finetune", many, "more", target=["band_gap"])),
            ),
            "tune": Workload(
                Work(
                    f"`tune`, `tiny`, 3 trials on {small}",
                    train("tune", few, "swept", target=["band_gap"], trials=3),
                )
            ),
            "pretrain": Workload(
                Work(
                    f"`pretrain`, `tiny`, {inputs.PRETRAINED} CIFs",
                    train("pretrain", structures("pretraining-cifs"), "twins"),
                )
            ),
            "evaluate": Workload(
                Work(f"`evaluate`, {small}", evaluate(held_out)), Work(f"`evaluate`, {large}", evaluate(many))
            ),
            "suggest": Workload(
                Work(ranking.format(small), suggest(few_pool)), Work(ranking.format(large), suggest(pool))
            ),
            "report": Workload(
                Work(
                    "`report` on one model", Call("report", {"models": "gap", "out": "gap.html"}, (finetune,))
                )
            ),
            "models": Workload(Work("`models`", Call("models", after=(finetune,)))),
        }
