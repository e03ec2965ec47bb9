"""`mofkit predict`"""

from functools import partial

from mofkit.commands.files import check_files
from mofkit.config.options import Predict
from mofkit.data.inputs import input_chunks
from mofkit.data.outputs import Results
from mofkit.tracking.finding import load
from mofkit_data.errors import InputError


def run(options: Predict) -> Results:
    check_files(options)
    predictor = load(options.model)
    predictor.schema  # noqa: B018  # Encoders that predict nothing are refused before Ray starts.
    if wrong := next((pair for pair in options.feature if "=" not in pair), None):
        raise InputError(f"--feature takes NAME=VALUE, not {wrong!r}")
    constants = predictor.constants(dict(pair.split("=", 1) for pair in options.feature))
    chunks = input_chunks(
        options.inputs, predictor.feature_names, options.id_column, options.mofid_column, options.sheet
    )
    predict = partial(predictor.predict_records, constants=constants)
    return Results(predict, chunks, options.ray)
