"""Predictions for a corpus take the views that it has cached."""

import pandas as pd
import pytest

import mofkit
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit_data import records
from tests.platform.corpora import made_up_mofs


@pytest.mark.parametrize("model", ["qmof-bandgap", "topology"])
def test_no_mof_is_read_again_and_the_results_are_the_same(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("mofkit.data.corpus.writing.SHARD_ROWS", 5)
    mofkit.prepare(table=made_up_mofs(12), out="corpus")
    predictor, expected = mofkit.load(model), mofkit.predict(model, "corpus")
    assert not (tmp_path / "corpus/views").exists() and expected["error"].isna().all()
    for reading in predictor.readings:
        cached_view(Corpus("corpus"), reading)

    monkeypatch.delattr(records, "read_mof")
    pd.testing.assert_frame_equal(mofkit.predict(model, "corpus"), expected)
    pd.testing.assert_frame_equal(predictor.predict("corpus"), expected)
