"""One call of a command, run through any interface, on this checkout or on the release."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from benchmarks.overhead.measuring import Cost, Tree

Way = Literal["command line", "Python", "`--ray`", "one thread", "a busy core"]
ONE_THREAD = ("env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1")
POSITIONAL = {
    **dict.fromkeys(("predict", "explain"), ("model", "inputs")),
    **dict.fromkeys(("identify", "describe", "build"), ("inputs",)),
    "evaluate": ("model",),
    "report": ("models",),
}
# A start is short enough to be timed several times, and the first is the one after the install.
STARTS = 1 + 2
# No command computes a view and nothing else.
VIEW = """
import sys
from pathlib import Path
from mofkit_data.records import chunked
from mofkit_data.sources import cif_files
if Path(sys.modules["mofkit_data"].__file__).with_name("reading.py").exists():
    from mofkit_data.reading import Reading as ViewSpec
else:
    from mofkit_data.view_spec import ViewSpec
for chunk in chunked({{"id": file.id, "cif": file.content}} for file in cif_files(Path({inputs!r}))):
    assert ViewSpec("bond_graph")(chunk)["error"].null_count
"""


@dataclass(frozen=True, eq=False)
class Call:
    command: str
    keywords: dict[str, Any] = field(default_factory=dict)
    after: tuple["Call", ...] = ()
    """What must have run in the same project."""
    is_start: bool = False

    def arguments(self, way: Way, turn: int = 0) -> list[str]:
        keywords = self.keywords | ({"ray": True} if way == "`--ray`" else {})
        if turn:  # So that it finds nothing done.
            keywords["out"] = f"{turn}-{keywords['out']}"
        if self.command == "view":
            return ["-c", VIEW.format(**keywords)]
        if way == "Python":
            return ["-c", f"import mofkit; mofkit.{self.command}(**{keywords!r})"]
        words = [keywords.pop(name) for name in POSITIONAL.get(self.command, ())]
        for name, value in keywords.items():
            flag = f"--{name.replace('_', '-')}"
            values = value if isinstance(value, list) else [value]
            words += [flag] if value is True else [f"{flag}={one}" for one in values]
        return ["-m", "mofkit", self.command, *words]


def cost(call: Call, tree: Tree, way: Way) -> Cost:
    """Each way has its own project, so that it finds no finished run or cached view of another."""
    return _cost(call, replace(tree, project=tree.project / "".join(filter(str.isalpha, way))), way)


@cache
def _cost(call: Call, tree: Tree, way: Way) -> Cost:
    for earlier in call.after:
        _cost(earlier, tree, "command line" if way == "`--ray`" else way)
    prefix = ONE_THREAD if way == "one thread" else ()
    with _busy_core() if way == "a busy core" else nullcontext():
        costs = [
            tree.python(
                *call.arguments(way, turn), prefix=prefix, sample_seconds=0.02 if call.is_start else 0.1
            )
            for turn in range(STARTS if call.is_start else 1)
        ]
    return min(costs[1:] or costs, key=lambda one: one.cpu_seconds)


@contextmanager
def _busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def compile_kernels(tree: Tree, inputs: Path) -> None:
    """Only the first large call after an install does so."""
    mofs = [str(inputs / "one-cif"), "Zn4O.BDC"]
    uses = [f"mofkit.predict({model!r}, {mofs!r})" for model in ("qmof-bandgap", "hmof-uptake", "topology")]
    uses += [f"mofkit.describe({mofs[0]!r})", "mofkit.build('Zn4O.BDC', net=['pcu'], out='first')"]
    start = ["import mofkit, mofkit_data.compiled as loops", "loops.expect(loops.INTERPRETED_ITEMS)"]
    tree.python("-c", "; ".join([*start, *uses]))
