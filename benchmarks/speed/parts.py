"""The models beside plain versions of them, and commands beside a bare import or forward pass."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from benchmarks import workspace
from benchmarks.speed.inputs import Sizes
from benchmarks.speed.results import Line, Measurement
from benchmarks.speed.timing import COLUMNS, Row

PARTS = ("steps-moformer", "steps-cgcnn", "crystal-graphs", "imports", "epochs", "forward-pass")


def measurements(data: Path, sizes: Sizes) -> Iterator[Measurement]:
    """They write to the current folder."""
    parts = cache(partial(_parts, data, sizes))  # Only these need torch.

    def lines(name: str) -> list[Line]:
        return [row.line for row in parts()[name]()]

    return (Measurement(name, COLUMNS, partial(lines, name)) for name in PARTS)


def _parts(data: Path, sizes: Sizes) -> dict[str, Callable[[], list[Row]]]:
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
        "steps-moformer": lambda: bench().moformer_rows(sizes.repeats),
        "steps-cgcnn": lambda: bench().cgcnn_rows(),
        "crystal-graphs": lambda: [cif_to_graph.row([file.content.decode() for file in files()])],
        "imports": lambda: commands.start_up_rows(Path("cifs", f"{files()[0].id}.cif")),
        "epochs": lambda: training.rows(corpus(), sizes.repeats),
        "forward-pass": lambda: [
            commands.predict_row(corpus(), data / "qmof/gaps_mofid.csv", sizes.repeated_mofids)
        ],
    }
