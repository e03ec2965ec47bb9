"""Release 0.4.0's ensembles, classifiers and pretrained encoders give the results that they did."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mofkit
from tests.stored.make_tasks import results

STORED = Path(__file__).with_name("format-3")
EXPECTED = json.loads((STORED / "tasks/expected.json").read_text())


def results_now(name):
    return results(STORED / "tasks" / name, STORED / "corpus")


@pytest.mark.parametrize("name", ["ensemble", "classifier"])
def test_every_column_of_a_prediction_is_unchanged(name):
    now, before = pd.DataFrame(results_now(name)), pd.DataFrame(EXPECTED[name])
    assert before.select_dtypes("float").std().max() > 1e-3
    pd.testing.assert_frame_equal(now, before, atol=1e-4)


def test_pretrained_encoders_give_the_same_embeddings():
    for encoder, vectors in results_now("twins").items():
        np.testing.assert_allclose(vectors, EXPECTED["twins"][encoder], atol=1e-4)


def test_a_model_of_nets_keeps_its_order_among_the_nets_that_fit():
    places = ["net", "net_2", "net_3"]
    now, before = mofkit.predict(STORED / "tasks/nets", STORED / "corpus"), pd.DataFrame(EXPECTED["nets"])
    assert now["net"].count() > len(now) / 2
    for new, old in zip(now[places].to_numpy(), before[places].to_numpy(), strict=True):
        assert [net for net in new if net in old] == [net for net in old if net in new]
