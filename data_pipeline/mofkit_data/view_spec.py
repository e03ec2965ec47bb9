"""How one model reads records. Training and prediction both go through it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa

from mofkit_data import views
from mofkit_data.chem.block_atoms import block_graph
from mofkit_data.chem.fragment import molecule
from mofkit_data.chem.reading_ahead import Step, each_that_works, read_ahead
from mofkit_data.mof import MOF
from mofkit_data.records import Record, each_mof_by
from mofkit_data.views.profile import PROFILE_FIELDS, block_profile, mofid_profile, structure_profile


@dataclass(frozen=True)
class ViewSpec:
    name: str
    """The name of the view."""
    settings: dict[str, Any] = field(default_factory=dict)
    blocks_only: bool = False
    """Hide the structure, the net and the catenation, as a model that predicts the net must not see them."""

    @cached_property
    def view(self) -> views.View:
        return views.view(self.name, **self.settings)

    @cached_property
    def key(self) -> str:
        """Equal for readings that give equal rows."""
        hidden = self.blocks_only and [*self.own_fields]
        facts = json.dumps([asdict(self.view), self.view.revision, hidden], sort_keys=True)
        return f"{self.name}-{hashlib.sha256(facts.encode()).hexdigest()[:12]}"

    @property
    def own_fields(self) -> dict[str, pa.DataType]:
        """Nets are fitted to the blocks themselves, whatever the view makes of them."""
        return {"blocks": pa.string()} if self.blocks_only else {}

    @cached_property
    def schema(self) -> pa.Schema:
        """A `doubt` says why a row is out of every model's domain."""
        verdicts = dict.fromkeys(("doubt", "error"), pa.string())
        return pa.schema(
            [*self.view.column([]).type, *pa.schema(PROFILE_FIELDS | self.own_fields | verdicts)]
        )

    def __call__(self, records: pa.Table) -> pa.Table:
        return read_views([self], records)[0]

    def _read_ahead(self, mofs: Sequence[MOF]) -> None:
        if not self.blocks_only:
            mofs = [mof for mof in mofs if not self.view.reads_structure(mof)]
        given = [MOF(given_mofid=mof.given_mofid) for mof in mofs if mof.given_mofid]
        fragments = [*chain(*each_that_works(lambda mof: mof.checked().mofid.fragments, given))]
        steps: tuple[Step, ...] = (molecule, block_graph, *self.view.block_steps, block_profile)
        if self.blocks_only:
            from mofkit_data.chem.block_shape import block_shape
            from mofkit_data.chem.building_blocks import framework_of
            from mofkit_data.chem.connectivity import CONNECTIVITY_STEPS

            read_ahead(fragments, (molecule, framework_of), framework_of)
            fragments = each_that_works(framework_of, fragments)
            steps += (block_shape, *CONNECTIVITY_STEPS)
        read_ahead(fragments, steps, self.key)

    def _row(self, mof: MOF) -> Record:
        mof = mof.checked(note_protons=not self.blocks_only)
        if self.blocks_only:
            from mofkit_data.chem.building_blocks import building_blocks

            blocks = building_blocks(mof.mofid)
            # The view's note would only say that the net is missing.
            return self._seen(MOF(given_mofid=blocks)) | {"note": None, "blocks": str(blocks)}
        return self._seen(mof)

    def _seen(self, mof: MOF) -> Record:
        row = self.view.compute(mof)
        return row | (structure_profile(mof) if self.view.reads_structure(mof) else mofid_profile(mof.mofid))


def read_views(specs: Sequence[ViewSpec], records: pa.Table) -> list[pa.Table]:
    """A table for each view. They share the work of reading a file and of finding its bonds."""

    def ahead(mofs: Sequence[MOF]) -> None:
        for spec in specs:
            spec._read_ahead(mofs)

    found = list(each_mof_by([spec._row for spec in specs], records, ahead))
    return [pa.Table.from_pylist([rows[n] for rows in found], spec.schema) for n, spec in enumerate(specs)]


def as_rows(table: pa.Table) -> pa.StructArray:
    """The form in which a model takes the rows of a view."""
    # `combine_chunks` copies even a single one.
    columns = [one.chunk(0) if one.num_chunks == 1 else one.combine_chunks() for one in table.columns]
    return pa.StructArray.from_arrays(columns, table.column_names)
