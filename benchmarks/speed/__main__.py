"""Every speed figure, as a ratio to a peer in the same run. Exits non-zero if a target is missed."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

from benchmarks import workspace
from benchmarks.overhead import measuring
from benchmarks.speed import calls, inputs, interfaces
from benchmarks.speed.timing import Row, table

PARTS = ("steps-moformer", "steps-cgcnn", "crystal-graphs", "imports", "epochs", "forward-pass")


def parts(data: Path) -> dict[str, Callable[[], list[Row]]]:
    """The rows that are timed inside this process, or beside a bare import or forward pass."""
    from benchmarks.speed import cif_to_graph, commands, models, training
    from benchmarks.speed.sample import write_cifs, write_qmof

    files = cache(lambda: write_cifs(data, training.MOFS, Path()))

    def corpus() -> str:
        files()
        return workspace.corpus("corpus", table="labels.csv", cifs="cifs")

    @cache
    def bench() -> models.Bench:
        write_qmof(data, Path("sample.parquet"))
        return models.cpu_bench(Path("sample.parquet"))

    return {
        "steps-moformer": lambda: bench().moformer_rows(),
        "steps-cgcnn": lambda: bench().cgcnn_rows(),
        "crystal-graphs": lambda: [cif_to_graph.row([file.content.decode() for file in files()])],
        "imports": lambda: commands.start_up_rows(Path("cifs", f"{files()[0].id}.cif")),
        "epochs": lambda: training.rows(corpus()),
        "forward-pass": lambda: [commands.predict_row(corpus(), data / "qmof/gaps_mofid.csv")],
    }


def main() -> Iterator[bool | None]:
    parser = measuring.parser(__doc__)
    parser.add_argument("rows", nargs="*", default=["*"], help="names or patterns such as 'uptake*'")
    parser.add_argument("--full", action="store_true", help="18,000 MOFids and all of CoRE MOF")
    parser.add_argument("--chemprop", type=Path, help="its virtual environment; by default made in --work")
    options = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in options.rows)

    sizes, chemprop = (
        inputs.FULL if options.full else inputs.SAMPLE,
        options.chemprop or options.work / "chemprop",
    )
    folder = inputs.written(options.data, sizes, options.work)
    with tempfile.TemporaryDirectory() as scratch:
        now, release = measuring.trees(options.release, Path(scratch))
        every = [*interfaces.Table(now, release, folder, sizes, chemprop.resolve()).comparisons()]
        names = [*(one.key for one in every), *PARTS]
        if not any(map(is_chosen, names)):
            parser.error(f"the rows are {', '.join(names)}")
        if chosen := [one for one in every if is_chosen(one.key)]:
            calls.compile_kernels(now, folder / "one-cif")
            release.python("-m", "compileall", "-q", release.code)
            print(interfaces.HEADER)
        for comparison in chosen:
            line, met = comparison.measured()
            print(line, flush=True)
            yield met
        with chdir(scratch):
            own = cache(partial(parts, options.data))  # Only these need torch.
            rows = [row for name in filter(is_chosen, PARTS) for row in own()[name]()]
    if rows:
        print(f"\n{table(rows)}")
    yield from (row.met for row in rows if row.target is not None)


if __name__ == "__main__":
    verdicts = [met for met in main() if met is not None]
    print(f"\n{sum(verdicts)} of {len(verdicts)} met.")
    sys.exit(not all(verdicts))
