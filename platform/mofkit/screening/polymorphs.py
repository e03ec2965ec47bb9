"""One row for each candidate: its polymorphs, and the three ways to give it one value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mofkit.screening.nets import NetPredictor, Nets
from mofkit.screening.properties import PropertyPredictor, Values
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
    properties: PropertyPredictor
    lowest: bool
    """Whether less is better."""

    @property
    def schema(self) -> pa.Schema:
        of_a_way = {"": _NUMBER, "_lo": _NUMBER, "_hi": _NUMBER, "_in_domain": _FLAG}
        of_a_net = {"": _TEXT, "_probability": _NUMBER, "_value": _NUMBER}
        nets = map(net_column, range(self.topology.count))
        return pa.schema(
            {"id": _TEXT, "best_net": _TEXT}
            | {way + part: kind for way in WAYS for part, kind in of_a_way.items()}
            | {net + part: kind for net in nets for part, kind in of_a_net.items()}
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
            extra = [name for name in self.properties.model.feature_names if name in records.column_names]
            combinations = pa.table(
                {name: blocks[name] for name in ("id", "mofid")} | {x: records[x] for x in extra}
            )
            nets = self.topology(seen.take(readable))
            values = self.properties(combinations.take(readable), nets.names)
            for place, row in enumerate(readable.tolist()):
                errors[row] = values.errors[place]
                if not errors[row]:
                    worked[row], notes[row] = (
                        place,
                        joined([notes[row], nets.notes[place], values.notes[place]]),
                    )
            sound = np.asarray(blocks["doubt"].is_null())[readable]
            columns = self._columns(nets._replace(in_domain=nets.in_domain & sound), values)
            results = pa.table(
                [pa.array(columns[name], from_pandas=True) for name in results.column_names], results.schema
            )
        results = results.take(pa.array(worked, pa.int64()))
        return pa.table([records["id"], *results.columns, notes, errors], schema=self.schema)

    def _columns(self, nets: Nets, values: Values) -> dict[str, Any]:
        rows = np.arange(len(nets.names))
        best = np.argmin(values.value if self.lowest else -values.value, axis=1)
        weights = (nets.chances + 1e-300) / (nets.chances + 1e-300).sum(1, keepdims=True)
        trusted = values.in_domain & nets.in_domain[:, None]
        columns = {"best_net": nets.names[rows, best]}
        for part, each in {
            "": values.value,
            "_lo": values.low,
            "_hi": values.high,
            "_in_domain": trusted,
        }.items():
            columns |= {f"best{part}": each[rows, best], f"likeliest{part}": each[:, 0]}
            columns[f"mean{part}"] = (each * weights).sum(1)
        columns["mean_in_domain"] = columns["mean_in_domain"] >= IN_DOMAIN_WEIGHT
        columns["in_domain"] = np.all([columns[f"{way}_in_domain"] for way in WAYS], axis=0)
        for place in range(self.topology.count):
            for part, each in {"": nets.names, "_probability": nets.chances, "_value": values.value}.items():
                columns[net_column(place) + part] = each[:, place]
        return columns
