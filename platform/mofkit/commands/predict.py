"""`mofkit predict`"""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from mofkit.commands.files import check_files
from mofkit.config.options import Predict
from mofkit.data.input_columns import FeatureTable, carried
from mofkit.data.inputs import Inputs
from mofkit.data.outputs import Results
from mofkit.data.shortlists import Shortlist
from mofkit.inference.predictor import Predictor
from mofkit.runtime.console import say
from mofkit.runtime.distributed.rows import RowFunction
from mofkit.tracking.finding import load
from mofkit_data.errors import InputError
from mofkit_data.io.table import find_column


def run(options: Predict) -> Iterable[pa.Table]:
    check_files(options)
    predictor = load(options.model)
    schema = predictor.schema  # Encoders that predict nothing are refused before Ray starts.
    constants = predictor.typed_constants(options.feature)
    inputs = Inputs(
        options.inputs, options.id_column, options.mofid_column, options.sheet, predictor.readings
    )
    features = _feature_table(options, predictor) if options.features else None
    shortlist = Shortlist(options, schema, chain(inputs.tables, [features.table] if features else []))
    by = _ranked_column(options, predictor, shortlist)
    columns = [*predictor.feature_names, *shortlist.carried]
    predict = shortlist.widened(partial(predictor.predict_records, constants=constants))
    if features:
        needed = set(predictor.feature_names) - set(constants)
        predict = partial(_after, partial(features.joined, columns=columns, needed=needed), predict)
    return shortlist.chosen(Results(predict, inputs.chunks(columns), options.ray), by)


def _after(first: RowFunction, second: RowFunction, records: pa.Table) -> pa.Table:
    return second(first(records))


def _feature_table(options: Predict, predictor: Predictor) -> FeatureTable:
    features = FeatureTable(Path(str(options.features)).expanduser(), options.id_column, options.sheet)
    names = [
        find_column(features.table.column_names, one)
        for one in carried(features.table, predictor.feature_names)
    ]
    if not (names or options.keep or options.where):
        wanted = ", ".join(predictor.feature_names) or "none"
        raise InputError(f"{options.features} has no extra input of {predictor.name}, which takes {wanted}")
    if features.repeats_ids:
        if hasattr(options.inputs, "iloc"):
            raise InputError(f"{options.features} repeats ids, so merge it with the data frame instead")
        options.keep = [*options.keep, *names]  # They tell the rows of one id apart.
    return features


def _ranked_column(options: Predict, predictor: Predictor, shortlist: Shortlist) -> str | None:
    if not options.best:
        if options.lowest or options.property:
            raise InputError("--lowest and --property say how --best ranks; add --best N")
        return None
    targets = {target.name: target for target in predictor.bundle.targets}
    if not options.property and len(targets) > 1:
        raise InputError(f"name a --property to rank by; {predictor.name} predicts {', '.join(targets)}")
    numbers = [field.name for field in predictor.schema if pa.types.is_floating(field.type)]
    name = find_column(dict.fromkeys([*targets, *numbers]), options.property or next(iter(targets)))
    if name not in numbers:
        if not (shortlist.where and name in shortlist.where.columns):
            example = f"{name} == {targets[name].classes[-1]!r}"
            raise InputError(
                f'{name} is a class, so say which one --best is to find, as in --where "{example}"'
            )
        name += "_probability"
    say(f"Ranking by {name}, {'lowest' if options.lowest else 'highest'} first.")
    return name
