"""A served model's requests and answers."""

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import Array, DataType

from mofkit.prediction.predictor import Predictor
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS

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


def signature(predictor: Predictor) -> ModelSignature:
    inputs = [ColSpec("string", name, required=False) for name in ("id", "mofid", "cif")]
    inputs += [ColSpec("double", name, required=False) for name in predictor.feature_names]
    if predictor.bundle.targets:
        outputs = [ColSpec(_TYPES[str(field.type)], field.name, required=False) for field in predictor.schema]
    else:
        outputs = [ColSpec(Array(DataType.double), "embedding", required=False)]
    return ModelSignature(Schema(inputs), Schema(outputs))


def example(predictor: Predictor) -> pd.DataFrame:
    features = {feature.name: feature.low for feature in predictor.bundle.features}
    return pd.DataFrame([{"id": "example", "mofid": EXAMPLE_MOFID, "cif": EXAMPLE_CIF} | features])


def answer(predictor: Predictor, request: pd.DataFrame) -> pd.DataFrame:
    """Predictions, or the embeddings of pretrained encoders. A blank is None, since JSON has no NaN."""
    try:
        if len(request) > MAX_REQUEST_ROWS or request.memory_usage(deep=True).sum() > MAX_REQUEST_BYTES:
            raise InputError(
                f"a request holds at most {MAX_REQUEST_ROWS:,} rows and {MAX_REQUEST_BYTES >> 20} MiB"
            )
        if not predictor.bundle.targets:
            rows = predictor.embed(request)
            return pd.DataFrame({"embedding": [None if np.isnan(row[0]) else row.tolist() for row in rows]})
        results = predictor.predict(request)
    except InputError as error:
        raise MlflowException.invalid_parameter_value(str(error)) from None
    return results.astype(object).where(results.notna(), None)
