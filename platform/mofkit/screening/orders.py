"""What `build` is to make of each input: its blocks in each of their nets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from mofkit.config.options import Build
from mofkit_data.chem.mofid import UNKNOWN, MOFid, net_name
from mofkit_data.errors import unknown_name
from mofkit_data.mof import MOF
from mofkit_data.nets.table import net_numbers
from mofkit_data.records import Record, each_mof, joined

if TYPE_CHECKING:
    from mofkit.screening.nets import NetPredictor

ORDER = pa.schema(
    dict.fromkeys(("id", "mofid", "net"), pa.string())
    | {"net_probability": pa.float64(), "note": pa.string(), "error": pa.string()}
)


@dataclass
class Orders:
    options: Build

    def __post_init__(self) -> None:
        self.nets = list(dict.fromkeys(map(net_name, self.options.net)))
        if strange := [name for name in self.options.net if net_name(name) not in net_numbers()]:
            raise unknown_name("net", strange[0], net_numbers())

    @cached_property
    def topology(self) -> "NetPredictor":
        """Loaded only if a row has no net."""
        from mofkit.screening.nets import NetPredictor
        from mofkit.tracking.finding import load

        return NetPredictor(load(self.options.topology), self.options.top, [])

    def __call__(self, records: pa.Table) -> pa.Table:
        rows = each_mof(self._read, records)
        self._predict([row for row in rows if row.get("nets") == []])
        orders = []
        for row in rows:
            if row.get("error"):
                orders.append(row)
                continue
            for nets, chance in row["nets"]:
                named = next(net for net in nets if net != UNKNOWN)
                mofid = str(replace(row["blocks"], nets=nets))
                orders.append(row | {"mofid": mofid, "net": named, "net_probability": chance})
        return pa.Table.from_pylist(orders, ORDER)

    def _read(self, mof: MOF) -> Record:
        mofid, wanted = mof.checked(note_protons=False).mofid, self.options.catenation
        own = [mofid.nets] if set(mofid.nets) - {UNKNOWN} else []
        nets = [(net,) for net in self.nets] if self.nets else own
        blocks = MOFid(mofid.fragments, (), (mofid.catenation or 0) if wanted is None else wanted)
        return {"blocks": blocks, "nets": [(each, None) for each in nets]}

    def _predict(self, rows: list[Record]) -> None:
        if not rows:
            return
        seen = self.topology.reading(
            pa.Table.from_pylist([{"id": "", "mofid": str(row["blocks"])} for row in rows])
        )
        for row, error in zip(rows, seen["error"].to_pylist(), strict=True):
            row["error"] = error
        if not (rows := [row for row in rows if not row["error"]]):
            return
        found = self.topology(seen.filter(seen["error"].is_null()))
        for row, names, chances, note in zip(
            rows, found.names.tolist(), found.chances, found.notes, strict=True
        ):
            row["nets"] = [((name,), chance) for name, chance in zip(names, chances, strict=True) if name]
            row["note"] = joined([row["note"], note])
            row["error"] = None if row["nets"] else note or "no net fits the blocks"
