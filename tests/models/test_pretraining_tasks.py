"""What the tasks without labels hide, and what they ask for."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mofkit_models.blueprint import Blueprint
from tests.models.encoders import quiet_settings, vocabulary
from tests.models.test_tasks import batch_of, column, scores_after

MODELS = {
    "bondnet": quiet_settings("bondnet") | {"source": "structure"},
    "bondnet-mofid": quiet_settings("bondnet") | {"source": "mofid"},
}


def base_of(**tasks):
    torch.manual_seed(0)
    return Blueprint(MODELS, tasks, **vars(vocabulary())).build()


def test_both_encoders_learn_the_pore_numbers_and_the_descriptors():
    network = base_of(twins={"projector": 4}, porosity={"weight": 30}, descriptors={"weight": 30})
    before, after = scores_after(network, 0), scores_after(network, 40)
    for name in ("porosity_mae_bondnet", "porosity_mae_bondnet-mofid", "descriptors_loss"):
        assert after[name] < before[name] / 2, name


def test_training_hides_the_pores_of_some_rows_and_validation_of_all():
    network = base_of(porosity={"hidden_rows": 0.25})
    batch = batch_of(network, np.arange(240) % 6)
    shown = network.tasks["porosity"].augment(batch)["bondnet"]["has_pores"]
    assert 0.65 < shown.mean() < 0.85
    outputs = network.eval()(batch)
    batch["bondnet"]["pores"] += 1
    assert_close(network(batch), outputs)


def test_the_descriptors_begin_with_the_mean_element_of_the_structure():
    network, rows = base_of(descriptors={}), column("bond_graph", source="structure").to_pylist()
    features = np.array(vocabulary().elements)
    found = network(batch_of(network))["descriptors"]["descriptors"][:, : features.shape[1]]
    np.testing.assert_allclose(found, [row["share"] @ features[row["numbers"]] for row in rows], atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_an_encoder_learns_the_charges_and_potentials_of_its_own_atoms(name):
    torch.manual_seed(0)
    network = Blueprint({name: MODELS[name]}, {"electrostatics": {}}, **vars(vocabulary())).build()
    assert network.views["electrostatics"] == {"potentials": {"source": MODELS[name]["source"]}}
    before, after = scores_after(network, 0), scores_after(network, 60)
    for score in ("charge_mae", "potential_mae"):
        assert after[score] < before[score] / 2, score
