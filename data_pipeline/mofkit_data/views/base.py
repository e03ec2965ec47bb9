"""What every view is: a pure function of a MOF and its own settings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from mofkit_data.chem.reading_ahead import Step
from mofkit_data.mof import MOF

Row = dict[str, Any]

_COMMON_FIELDS = {
    # The work that the row costs a model, such as its tokens or edges. It balances batches.
    "size": pa.int32(),
    # Distinct facts such as "element Zn" or "net pcu". One that training never saw is out of domain.
    "traits": pa.list_(pa.string()),
    # A repair that the view made. Optional.
    "note": pa.string(),
}


@dataclass(frozen=True)
class View(ABC):
    """The dataclass fields of a subclass are its settings."""

    fields: ClassVar[dict[str, pa.DataType]]
    revision: ClassVar[int] = 1
    """Raised whenever a MOF's row changes, so that caches are computed again. A bundle records it."""
    of_structure: ClassVar[bool] = False

    def reads_structure(self, mof: MOF) -> bool:
        """Or else the MOFid."""
        return self.of_structure

    @property
    def block_steps(self) -> Sequence[Step]:
        """What `compute` does with each block of a MOFid, so that it can be done for several at a time."""
        return ()

    @abstractmethod
    def compute(self, mof: MOF) -> Row:
        """The values of `fields` and of the common ones, or an `InputError`."""

    def column(self, rows: Sequence[Row | None]) -> pa.StructArray:
        return pa.array(rows, pa.struct(self.fields | _COMMON_FIELDS))
