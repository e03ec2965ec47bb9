"""Every speed figure, as a ratio to a peer in the same run. Exits non-zero if a target is missed."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from benchmarks import workspace
from benchmarks.speed import cif_to_graph, commands, models, training
from benchmarks.speed.sample import write_cifs, write_qmof
from benchmarks.speed.timing import Row, table


def rows(data: Path) -> Iterator[Row]:
    files = write_cifs(data, training.MOFS, Path())
    write_qmof(data, Path("sample.parquet"))
    yield from models.rows(Path("sample.parquet"))
    yield cif_to_graph.row([file.content.decode() for file in files])
    start_up = commands.start_up_rows(Path("cifs", f"{files[0].id}.cif"))

    corpus = workspace.corpus("corpus", table="labels.csv", cifs="cifs")
    yield from training.rows(corpus)
    yield commands.predict_row(corpus, data / "qmof/gaps_mofid.csv")
    yield from start_up


if __name__ == "__main__":
    options, measured = workspace.parser(__doc__).parse_args(), []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for row in rows(options.data):
            print(f"{row.name}: {row.ratio:.2f}", file=sys.stderr)
            measured.append(row)
    verdicts = [row.met for row in measured if row.target is not None]
    print(f"\n{table(measured)}\n\n{sum(verdicts)} of {len(verdicts)} met.")
    sys.exit(not all(verdicts))
