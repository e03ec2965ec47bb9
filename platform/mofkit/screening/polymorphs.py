"""One row for each candidate: its polymorphs, and the three ways to give it one value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mofkit.screening.assessing import Assessed, Assessor
from mofkit.screening.nets import NetPredictor, Nets
from mofkit_data.mof import MOF
from mofkit_data.records import Record, each_mof, joined

WAYS = {"best": "best polymorph", "likeliest": "most likely polymorph", "mean": "probability-weighted mean"}
# A mean is in domain if the polymorphs that are have this share of its weight.
IN_DOMAIN_WEIGHT = 0.9
_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()
_BLOCKS = pa.schema(dict.fromkeys(("id", "mofid", "note", "doubt", "error"), _TEXT))


def net_column(place: int) -> str:
    return f"net_{place + 1}" if place else "net"


def _blocks(mof: MOF) -> Record:
    return {"mofid": ".".join(mof.checked().mofid.fragments)}


@dataclass(frozen=True)
class Polymorphs:
    topology: NetPredictor
    assessor: Assessor
    lowest: bool
    """Whether less is better."""
    min_probability: float

    @property
    def schema(self) -> pa.Schema:
        of_a_way = {"": _NUMBER, "_lo": _NUMBER, "_hi": _NUMBER, "_in_domain": _FLAG}
        of_a_net = {"": _TEXT, "_probability": _NUMBER, "_value": _NUMBER}
        nets = map(net_column, range(self.topology.count))
        return pa.schema(
            {"id": _TEXT, "best_net": _TEXT}
            | {way + part: kind for way in WAYS for part, kind in of_a_way.items()}
            | {net + part: kind for net in nets for part, kind in of_a_net.items()}
            | self.assessor.fields
            | {"in_domain": _FLAG, "note": _TEXT, "error": _TEXT}
        )

    def __call__(self, records: pa.Table) -> pa.Table:
        blocks = pa.Table.from_pylist(each_mof(_blocks, records), _BLOCKS)
        seen = self.topology.reading(blocks)
        errors = seen["error"].to_pylist()
        notes = [joined([row["note"], row["doubt"]]) for row in blocks.select(["note", "doubt"]).to_pylist()]
        readable = np.flatnonzero(seen["error"].is_null())
        results = self.schema.empty_table().drop_columns(["id", "note", "error"])
        worked: list[int | None] = [None] * len(records)
        if len(readable):
            nets = self.topology(seen.take(readable))
            found = self.assessor(
                records.take(readable), blocks["mofid"].take(readable).to_pylist(), nets.names
            )
            # The likeliest net counts however unlikely it is. No unlikely one stands in for it.
            counting = ~np.isnan(found.value) & (
                (nets.chances >= self.min_probability) | (np.arange(self.topology.count) == 0)
            )
            for place, row in enumerate(readable.tolist()):
                if counting[place].any():
                    worked[row] = place
                    notes[row] = joined(
                        [notes[row], nets.notes[place], *found.notes[place], *found.errors[place]]
                    )
                else:
                    errors[row] = joined(found.errors[place]) or nets.notes[place] or "no net fits the blocks"
            sound = np.asarray(blocks["doubt"].is_null())[readable]
            columns = self._columns(nets._replace(in_domain=nets.in_domain & sound), found, counting)
            results = pa.table(
                [pa.array(columns[field.name], field.type, from_pandas=True) for field in results.schema],
                results.schema,
            )
        results = results.take(pa.array(worked, pa.int64()))
        return pa.table([records["id"], *results.columns, notes, errors], schema=self.schema)

    def _columns(self, nets: Nets, found: Assessed, counting: np.ndarray) -> dict[str, Any]:
        rows, valued = np.arange(len(nets.names)), ~np.isnan(found.value)
        wanted = counting & found.wanted
        rivals = np.where(wanted.any(axis=1, keepdims=True), wanted, counting)
        best = np.where(rivals, found.value if self.lowest else -found.value, np.inf).argmin(axis=1)
        likeliest = counting.argmax(axis=1)
        weights = np.where(valued, nets.chances, 0) + 1e-300 * valued + 1e-310
        weights /= weights.sum(axis=1, keepdims=True)
        trusted = found.in_domain & nets.in_domain[:, None]
        columns = {"best_net": nets.names[rows, best]} | {
            name: each[rows, best] for name, each in found.facts.items()
        }
        for part, each in {
            "": found.value,
            "_lo": found.low,
            "_hi": found.high,
            "_in_domain": trusted,
        }.items():
            columns |= {f"best{part}": each[rows, best], f"likeliest{part}": each[rows, likeliest]}
            columns[f"mean{part}"] = (np.where(valued, each, 0) * weights).sum(1)
        columns["mean_in_domain"] = columns["mean_in_domain"] >= IN_DOMAIN_WEIGHT
        columns["in_domain"] = np.all([columns[f"{way}_in_domain"] for way in WAYS], axis=0)
        names = np.where(nets.names == "", np.array(None), nets.names)
        for place in range(self.topology.count):
            for part, each in {"": names, "_probability": nets.chances, "_value": found.value}.items():
                columns[net_column(place) + part] = each[:, place]
        return columns
