"""A trained model's predictions for some rows of a corpus, and which of them it has seen before."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.corpus.cached_view import CachedView, cached_view
from mofkit.data.corpus.chunks import corpus_chunks
from mofkit.data.corpus.store import Corpus
from mofkit.data.corpus.viewing import is_cached
from mofkit.data.input_columns import KEPT, carried
from mofkit.data.outputs import checked
from mofkit.inference.predictor import Constants, Predictor
from mofkit.runtime.distributed.rows import map_chunks
from mofkit_data.view_spec import ViewSpec

_ROW = f"{KEPT}row"


def predict_rows(
    predictor: Predictor, corpus: Corpus, wanted: np.ndarray, constants: Constants, on_ray: bool
) -> pa.Table:
    """`wanted` is a mask. The corpus's cached views are used, and it gets no new ones."""
    readings = [reading for one in predictor.ensembles for reading in one.bundle.all_readings]
    cached = {
        reading.key: replace(cached_view(corpus, reading), fields=reading.schema.names)
        for reading in readings
        if not on_ray and is_cached(corpus, reading)  # Another node may not see the cache.
    }
    numbers = pa.chunked_array([pa.array(np.arange(len(corpus)), mask=~wanted)])
    chunks = corpus_chunks(corpus, carried(corpus.labels, predictor.feature_names) | {_ROW: numbers})
    tables = map_chunks(partial(_predicted, predictor, constants, cached), chunks, on_ray)
    return pa.concat_tables(checked(tables, shortlisted=True))


def _predicted(
    predictor: Predictor, constants: Constants, cached: dict[str, CachedView], records: pa.Table
) -> pa.Table:
    def view(own: pa.Table, reading: ViewSpec) -> pa.Table:
        return cached[reading.key].read(own[_ROW].to_numpy()) if reading.key in cached else reading(own)

    return predictor.predict_records(records.filter(records[_ROW].is_valid()), constants, view)


def seen_in_training(corpus: Corpus, training: pa.Table) -> np.ndarray:
    """A mask of the rows that have a training row's MOFid, or are copies of a row that has.

    Two sets may number their rows alike, so an id counts only where there is no MOFid to compare.
    """
    index = corpus.index

    def among(column: str, rows: pa.Table) -> np.ndarray:
        return np.asarray(pc.is_in(index[column], rows[column].drop_null().combine_chunks()))

    unidentified = training.filter(training["mofid"].is_null())
    seen = among("mofid", training) | among("id", unidentified)
    seen |= among("id", training) & np.asarray(index["mofid"].is_null())
    groups = index["group"].to_numpy()
    return np.isin(groups, groups[seen])
