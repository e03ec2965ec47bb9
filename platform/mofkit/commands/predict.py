"""`mofkit predict`"""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from mofkit.distributed.rows import map_chunks
from mofkit.files import check_files
from mofkit.inputs import read_inputs
from mofkit.options import Predict
from mofkit.prediction.finding import load
from mofkit_data.errors import InputError


def run(options: Predict) -> Iterator[pa.Table]:
    check_files(options)
    predictor = load(options.model)
    if wrong := next((pair for pair in options.feature if "=" not in pair), None):
        raise InputError(f"--feature takes NAME=VALUE, not {wrong!r}")
    constants = predictor.constants(dict(pair.split("=", 1) for pair in options.feature))
    chunks = read_inputs(
        options.inputs, predictor.feature_names, options.id_column, options.mofid_column, options.sheet
    )
    predict = partial(predictor.predict_records, constants=constants)
    yield from map_chunks(predict, chunks, predictor.schema, options.ray)
