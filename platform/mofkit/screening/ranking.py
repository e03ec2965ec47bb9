"""Ranks need every row, so the results wait on disk, and only the ranked values are in memory."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa

from mofkit.runtime.console import progress
from mofkit.screening.polymorphs import WAYS

TOP = 100


def with_ranks(schema: pa.Schema) -> pa.Schema:
    for way in WAYS:
        schema = schema.insert(schema.get_field_index(way), pa.field(f"{way}_rank", pa.int32()))
    return schema


class Ranking:
    def __init__(self, tables: Iterable[pa.Table], schema: pa.Schema, spool: Path, lowest: bool) -> None:
        self.spool = spool
        packed = pa.ipc.IpcWriteOptions(compression="zstd")
        with (
            pa.ipc.new_stream(str(spool), schema, options=packed) as writer,
            progress("Screening", position=0) as bar,
        ):
            for table in tables:
                writer.write_table(table.cast(schema))
                bar.update(len(table))
        self.ranks = {way: _ranks(self._values(way), lowest) for way in WAYS}
        """From 1. A row that failed has 0."""
        self.count = int(np.count_nonzero(self.ranks["best"]))

    def _batches(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self.spool)) as file:
            yield from pa.ipc.open_stream(file)

    def _values(self, way: str) -> np.ndarray:
        return np.concatenate([[], *(np.array(batch[way], float) for batch in self._batches())])

    def tables(self) -> Iterator[pa.Table]:
        start = 0
        for batch in self._batches():
            table = pa.table(batch)
            for way, ranks in self.ranks.items():
                own = ranks[start : start + len(batch)]
                table = table.add_column(
                    table.column_names.index(way), f"{way}_rank", pa.array(own, mask=own == 0)
                )
            start += len(batch)
            yield table

    def agreement(self) -> list[str]:
        if self.count < 3:
            return []
        top = min(TOP, max(1, self.count // 10))
        lines = [f"Agreement of the rankings of {self.count:,} candidates:"]
        for first, second in combinations(WAYS, 2):
            one, other = (self.ranks[way][self.ranks[way] > 0] for way in (first, second))
            shared = np.count_nonzero((one <= top) & (other <= top))
            spearman = np.corrcoef(one, other)[0, 1]
            lines.append(
                f"  {WAYS[first]} and {WAYS[second]}: Spearman {spearman:.2f}, {shared} of the top {top}"
            )
        return lines


def _ranks(values: np.ndarray, lowest: bool) -> np.ndarray:
    """Equal values keep their input order."""
    order = np.argsort(values if lowest else -values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    ranks = np.zeros(len(values), np.int32)
    ranks[order] = np.arange(1, len(order) + 1, dtype=np.int32)
    return ranks
