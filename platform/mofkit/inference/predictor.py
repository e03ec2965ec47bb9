"""The one predictor behind `mofkit predict`, `mofkit.load` and `mlflow models serve`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.inputs import read_inputs
from mofkit.data.labels.scaling import encoded
from mofkit.data.outputs import to_frame
from mofkit.inference.ensemble import Ensemble
from mofkit.runtime.distributed.helpers import map_tables
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.io.table import numbers
from mofkit_data.view_spec import as_rows

if TYPE_CHECKING:
    import pandas as pd

Constants = Mapping[str, float]


class Readable(NamedTuple):
    places: np.ndarray
    """Among the records."""
    ensemble: Ensemble
    rows: pa.StructArray
    features: np.ndarray


class Predictor:
    """Of several ensembles for the same targets, each row goes to the first that can read it."""

    def __init__(self, name: str, ensembles: Sequence[Ensemble]) -> None:
        self.name, self.ensembles = name, ensembles
        self.bundle = ensembles[0].bundle
        self.feature_names = [feature.name for feature in self.bundle.features]
        self.readings = [reading for one in ensembles for reading in one.bundle.all_readings]

    def __repr__(self) -> str:
        targets = ", ".join(target.name for target in self.bundle.targets) or "embeddings"
        return f"<mofkit model {self.name}: {' and '.join(self.bundle.kinds)} for {targets}>"

    @property
    def schema(self) -> pa.Schema:
        if not self.bundle.targets:
            raise InputError(
                f"{self.name} is only pretrained and predicts nothing; pass it to finetune --from"
            )
        return pa.schema({"id": pa.string()} | self.ensembles[0].fields | {"error": pa.string()})

    def predict(
        self, inputs: Any, features: Constants | None = None, **table_options: str | None
    ) -> "pd.DataFrame":
        """A row for each MOFid, structure or table row, under the index of a data frame or Series.

        `features` fill blank extra inputs. `table_options` are `id_column`, `mofid_column` and `sheet`.
        """
        constants = self.constants(features or {})
        chunks = read_inputs(inputs, self.feature_names, readings=self.readings, **table_options)
        return to_frame(map_tables(partial(self.predict_records, constants=constants), chunks), inputs)

    def embed(self, inputs: Any, encoder: str | None = None, **table_options: str | None) -> np.ndarray:
        """(inputs, width), with NaN for an input that cannot be read.

        Two networks' embeddings cannot be compared, so all come from the first member that reads any input.
        """
        choices = {kind: None for one in self.ensembles for kind in one.bundle.blueprint.models}
        if (kind := encoder or self.bundle.blueprint.kind) not in choices:
            raise unknown_name("encoder", kind, choices)
        inputs = [*inputs] if isinstance(inputs, Iterator) else inputs
        for ensemble in (one for one in self.ensembles if kind in one.bundle.blueprint.models):
            chunks = read_inputs(inputs, (), readings=ensemble.bundle.readings, **table_options)
            tables = [ensemble.bundle.read(chunk, kind) for chunk in chunks]
            errors = pa.chunked_array([table["error"].combine_chunks() for table in tables], pa.string())
            if errors.null_count:
                break
        else:
            raise InputError(f"no row could be used; {errors[0] if len(errors) else 'the input is empty'}")
        readable = (table.filter(table["error"].is_null()) for table in tables)
        found = np.concatenate([ensemble.embed(as_rows(table), kind) for table in readable if len(table)])
        embeddings = np.full((len(errors), found.shape[1]), np.nan, np.float32)
        embeddings[np.asarray(errors.is_null())] = found
        return embeddings

    def constants(self, given: Mapping[str, Any]) -> Constants:
        names = {name.casefold(): name for name in self.feature_names}
        if unknown := next((name for name in given if name.casefold() not in names), None):
            raise unknown_name("feature", unknown, self.feature_names)
        return {names[name.casefold()]: _number(str(value), name) for name, value in given.items()}

    def typed_constants(self, pairs: Sequence[str]) -> Constants:
        """From `--feature`."""
        if wrong := next((pair for pair in pairs if "=" not in pair), None):
            raise InputError(f"--feature takes NAME=VALUE, not {wrong!r}")
        return self.constants(dict(pair.split("=", 1) for pair in pairs))

    def predict_records(self, records: pa.Table, constants: Constants) -> pa.Table:
        schema = self.schema
        parts, errors = self.read(records, constants)
        tables = [schema.empty_table().drop_columns(["id", "error"])]
        for _, ensemble, rows, features in parts:
            tables.append(pa.table(ensemble.results(ensemble.outputs(rows, features), rows, features)))
        answered = pa.array([place for part in parts for place in part.places.tolist()], pa.int64())
        results = pa.concat_tables(tables).take(pc.index_in(np.arange(len(records)), answered))
        return pa.table([records["id"], *results.columns, pa.array(errors, pa.string())], schema=schema)

    def read(self, records: pa.Table, constants: Constants) -> tuple[list[Readable], list[str | None]]:
        """What each ensemble is to answer, and each record's error."""
        values, errors = self._features(records, constants)
        waiting, parts = np.flatnonzero([error is None for error in errors]), []
        for ensemble in self.ensembles:
            if not len(waiting):
                break
            seen = ensemble.bundle.read(records.take(waiting))
            readable = np.asarray(seen["error"].is_null())
            for row, error in zip(waiting, seen["error"].to_pylist(), strict=True):
                errors[row] = error
            if readable.any():
                features = encoded(ensemble.bundle.features, values[waiting[readable]])
                rows = as_rows(seen if readable.all() else seen.filter(readable))
                parts.append(Readable(waiting[readable], ensemble, rows, features))
            waiting = waiting[~readable]
        return parts, errors

    def _features(self, records: pa.Table, constants: Constants) -> tuple[np.ndarray, list[str | None]]:
        values = np.full((len(records), len(self.feature_names)), np.nan)
        errors = records["error"].to_pylist() if "error" in records.column_names else [None] * len(records)
        for column, name in enumerate(self.feature_names):
            for row, cell in _cells(records, name):
                try:
                    values[row, column] = _number(cell, name)
                except InputError:
                    errors[row] = f"{name} is {cell[:60]!r}, which is not a plain number"
            blank = np.isnan(values[:, column])
            values[blank, column] = constants.get(name, np.nan)
            for row in np.flatnonzero(np.isnan(values[:, column])).tolist():
                errors[row] = (
                    errors[row] or f"the model needs {name}, as a column or as --feature {name}=VALUE"
                )
        return values, errors


def _cells(records: pa.Table, name: str) -> Iterator[tuple[int, str]]:
    cells = records[name].to_pylist() if name in records.column_names else []
    return ((row, cell) for row, cell in enumerate(cells) if cell is not None)


def _number(text: str, name: str) -> float:
    return float(numbers(pa.chunked_array([[text]]), name, ["given"])[0])
