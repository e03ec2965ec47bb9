"""Each candidate in each of its nets: built and measured if need be, and then predicted."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mofkit.data.conditions import Condition
from mofkit.runtime.storage import Location
from mofkit.screening.properties import PropertyPredictor
from mofkit.screening.structures import built
from mofkit_data.records import each_mof
from mofkit_data.views.description import FIELDS, describe

BEST_MOFID = "best_mofid"


class Assessed(NamedTuple):
    """Each array is (candidates, polymorphs). A polymorph that does not fit, or failed, has no value."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    in_domain: np.ndarray
    wanted: np.ndarray
    """False where its pores alone break `--where`."""
    facts: dict[str, np.ndarray]
    """The `Assessor.fields`."""
    notes: np.ndarray
    errors: np.ndarray


class PoreCondition(NamedTuple):
    where: Condition
    measured: list[str]
    """The columns of `describe` that it names."""
    others: pa.Schema
    """All that it may name besides."""


@dataclass(frozen=True)
class Assessor:
    properties: PropertyPredictor
    catenation: int
    cache: Location | None
    """Of built structures. Without one, nothing is built."""
    pores: PoreCondition | None = None

    @property
    def fields(self) -> dict[str, pa.DataType]:
        """What a built polymorph adds to its row."""
        measured = {name: FIELDS[name] for name in (self.pores.measured if self.pores else ())}
        return {BEST_MOFID: pa.string()} | measured if self.cache else {}

    def __call__(self, records: pa.Table, blocks: list[str], nets: np.ndarray) -> Assessed:
        fitting = nets != ""
        owners, names = np.nonzero(fitting)[0], nets[fitting].tolist()
        mofids = [
            f"{blocks[owner]} MOFid-v1.{net}.cat{self.catenation}"
            for owner, net in zip(owners, names, strict=True)
        ]
        polymorphs = pa.table({"id": records["id"].take(owners), "mofid": pa.array(mofids, pa.string())})
        facts: dict[str, list[Any]] = {}
        if self.cache:
            polymorphs, facts = built(polymorphs, self.cache), {BEST_MOFID: mofids}
        wanted = np.ones(len(mofids), bool)
        if self.pores:
            measured, wanted = _measured(polymorphs, self.pores)
            facts |= measured.to_pydict()
        for name in set(self.properties.model.feature_names).intersection(records.column_names):
            polymorphs = polymorphs.append_column(name, records[name].take(owners))
        values = self.properties(polymorphs, names)
        errors = [
            error and (f"{net}: {error}" if net not in error else error)
            for net, error in zip(names, values.errors, strict=True)
        ]

        def spread(each: Any, blank: Any) -> np.ndarray:
            full = np.full(nets.shape, blank)
            full[fitting] = each
            return full

        return Assessed(
            value=spread(values.value, np.nan),
            low=spread(values.low, np.nan),
            high=spread(values.high, np.nan),
            in_domain=spread(values.in_domain, False),
            wanted=spread(wanted, False),
            facts={name: spread(each, None) for name, each in facts.items()},
            notes=spread(values.notes, None),
            errors=spread(errors if self.cache else values.errors, None),
        )


def _measured(polymorphs: pa.Table, pores: PoreCondition) -> tuple[pa.Table, np.ndarray]:
    rows = each_mof(partial(describe, columns=pores.measured), polymorphs)
    measured = pa.Table.from_pylist(rows, pa.schema({name: FIELDS[name] for name in pores.measured}))
    unknown = {field.name: pa.nulls(len(rows), field.type) for field in pores.others}
    possible = pores.where(
        pa.table(unknown | dict(zip(measured.column_names, measured.columns, strict=True)))
    )
    return measured, np.asarray(possible.fill_null(True))
