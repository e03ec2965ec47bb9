"""A trained model's predictions for some rows of a corpus, and which of them it has seen before."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.corpus.chunks import corpus_chunks
from mofkit.data.corpus.store import Corpus
from mofkit.data.input_columns import KEPT, carried
from mofkit.data.outputs import checked
from mofkit.inference.predictor import Constants, Predictor
from mofkit.runtime.distributed.rows import map_chunks

_WANTED = f"{KEPT}wanted"


def predict_rows(
    predictor: Predictor, corpus: Corpus, wanted: np.ndarray, constants: Constants, on_ray: bool
) -> pa.Table:
    """`wanted` is a mask. The corpus's cached views are used, and it gets no new ones."""
    columns = carried(corpus.labels, predictor.feature_names) | {_WANTED: pa.chunked_array([wanted])}
    chunks = corpus_chunks(corpus, columns, readings=predictor.readings)
    tables = map_chunks(partial(_predicted, predictor, constants), chunks, on_ray)
    return pa.concat_tables(checked(tables, shortlisted=True))


def _predicted(predictor: Predictor, constants: Constants, records: pa.Table) -> pa.Table:
    return predictor.predict_records(records.filter(records[_WANTED]), constants)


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
