"""A served model's requests and answers."""

import os
import sys
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import Array, DataType

from mofkit.data.inputs import read_inputs
from mofkit.inference.batching import Batching
from mofkit.inference.predictor import Predictor
from mofkit.runtime.distributed.helpers import map_tables
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS

_IN_A_SERVER = "_MLFLOW_IS_IN_SERVING_ENVIRONMENT"
_SERVER_MODEL_PATH = "__pyfunc_model_path__"  # Set before a server loads its model, unlike the other.
_FEW_ROWS = 16
_TYPES = {"string": DataType.string, "double": DataType.double, "bool": DataType.boolean}
# An idealised iron cyanide, since a user's own rows must not travel with a model.
EXAMPLE_MOFID = "[C]#N.[Fe] MOFid-v1.pcu.cat0"
EXAMPLE_CIF = """data_example
_cell_length_a 5.1
_cell_length_b 5.1
_cell_length_c 5.1
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 90
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
Fe1 0 0 0
C1 0.38 0 0
C2 0 0.38 0
C3 0 0 0.38
N1 0.61 0 0
N2 0 0.61 0
N3 0 0 0.61
"""


def _cases(word: str) -> list[str]:
    return list(dict.fromkeys([word, word.lower(), word.capitalize(), word.upper()]))


_TEXT_KEYS = [
    *_cases("id"),
    *map("".join, product(_cases("mof"), ["", "_"], _cases("id"))),
    *(key for word in ("cif", "name", "smiles", "structure") for key in _cases(word)),
]


def signature(predictor: Predictor) -> ModelSignature:
    """MLflow drops any key that is not listed, and with no list it reads the id 007 in a CSV as 7."""
    keys = {key: "double" for name in predictor.feature_names for key in _cases(name)}
    keys = {key: "string" for key in _TEXT_KEYS if key not in keys} | keys
    inputs = [ColSpec(kind, key, required=False) for key, kind in keys.items()]
    if predictor.bundle.targets:
        outputs = [ColSpec(_TYPES[str(field.type)], field.name, required=False) for field in predictor.schema]
    else:
        outputs = [ColSpec(Array(DataType.double), "embedding", required=False)]
    return ModelSignature(Schema(inputs), Schema(outputs))


def example(predictor: Predictor) -> pd.DataFrame:
    features = {feature.name: feature.low for feature in predictor.bundle.features}
    return pd.DataFrame([{"id": "example", "mofid": EXAMPLE_MOFID, "cif": EXAMPLE_CIF} | features])


def warm_up(predictor: Predictor) -> None:
    """A server compiles the pore routines before it listens, as that may outlast a request's time limit."""
    readings = (reading for one in predictor.ensembles for reading in one.bundle.all_readings)
    if _SERVER_MODEL_PATH in os.environ and any(reading.name == "pores" for reading in readings):
        answer(predictor, example(predictor))


def answer(predictor: Predictor, request: pd.DataFrame) -> pd.DataFrame | list[dict[str, Any]]:
    """Predictions, or the embeddings of pretrained encoders. A blank is None, since JSON has no NaN."""
    try:
        _check_size(request)
        rows = _rows(predictor, _one_spelling(request))
    except InputError as error:
        raise MlflowException.invalid_parameter_value(str(error)) from None
    # The server would only take a data frame apart again, which costs more than a prediction.
    return rows if os.environ.get(_IN_A_SERVER) else pd.DataFrame(rows, request.index, dtype=object)


def _rows(predictor: Predictor, request: pd.DataFrame) -> list[dict[str, Any]]:
    if not predictor.bundle.targets:
        return [{"embedding": None if np.isnan(row[0]) else row.tolist()} for row in predictor.embed(request)]
    batching, chunks = _batching(predictor), read_inputs(request, predictor.feature_names)
    tables = map(batching, chunks) if len(request) <= _FEW_ROWS else map_tables(batching.function, chunks)
    return [row for table in tables for row in table.to_pylist()]


@lru_cache(maxsize=1)
def _batching(predictor: Predictor) -> Batching:
    return Batching(partial(predictor.predict_records, constants={}))


def _check_size(request: pd.DataFrame) -> None:
    if (
        len(request) > MAX_REQUEST_ROWS
        or sum(map(sys.getsizeof, request.to_numpy().flat)) > MAX_REQUEST_BYTES
    ):
        raise InputError(
            f"a request holds at most {MAX_REQUEST_ROWS:,} rows and {MAX_REQUEST_BYTES >> 20} MiB"
        )


def _one_spelling(request: pd.DataFrame) -> pd.DataFrame:
    """One record's `MOFid` and another's `mofid` are one column."""
    columns: dict[str, np.ndarray] = {}
    for key, cells in request.items():
        earlier = columns.get(name := str(key).lower(), np.full(len(request), None))
        columns[name] = np.where(
            pd.isna(earlier) | (earlier == ""), cells.to_numpy(object, na_value=None), earlier
        )
    if not columns:
        raise InputError("each row of a request needs the key mofid, or cif with a file's text")
    return pd.DataFrame(columns, request.index, dtype=object)
