"""A server gets ready for pores as it loads its model. Registering one does not."""

import pytest
from mlflow.pyfunc import scoring_server

import mofkit
from mofkit.inference import requests


@pytest.mark.parametrize(
    ("model", "in_a_server", "calls"), [("uptake", True, 1), ("uptake", False, 0), ("topology", True, 0)]
)
def test_only_a_server_of_pores_predicts_as_it_loads(monkeypatch, model, in_a_server, calls):
    asked = []
    monkeypatch.setattr(requests, "answer", lambda predictor, rows: asked.append(rows["cif"][0]))
    if in_a_server:
        monkeypatch.setenv(scoring_server._SERVER_MODEL_PATH, "model")
    requests.warm_up(mofkit.load(model))
    assert asked == [requests.EXAMPLE_CIF] * calls
