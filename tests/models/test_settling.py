"""When batch norms stop following the batches."""

import numpy as np
import pytest
import torch

from mofkit.config.settings import Finetuning
from mofkit.training.batches import Examples
from mofkit_models.blueprint import Blueprint
from tests.models.encoders import mofs, rows_of, vocabulary
from tests.models.learners import learner_of


@pytest.mark.parametrize(
    ("schedule", "steps", "step", "settled"),
    [
        ("one-cycle", 1_000, 499, False),
        ("one-cycle", 1_000, 500, True),
        ("one-cycle", 20, 19, False),
        ("constant", 1_000, 999, False),
    ],
)
def test_the_second_half_of_a_long_cycle_fits_what_will_be_predicted(schedule, steps, step, settled):
    blueprint = Blueprint({"cgcnn": {}}, {"regression": {}}, 1, elements=vocabulary().elements)
    learner = learner_of(blueprint, Finetuning(schedule=schedule, precision="float32"), steps)
    rows = rows_of(blueprint.config("cgcnn"), mofs())
    batch = learner.trainable.collate(Examples([rows], np.zeros((len(rows), 0)), np.ones((len(rows), 1))))
    with torch.no_grad():
        predicting = learner.trainable.eval()(batch)["loss"]
    before = learner.weights()
    learner.trainable.train()
    assert torch.isclose(learner.step(step, batch)["loss"], predicting) == settled
    unchanged = {name for name, array in learner.weights().items() if np.array_equal(array, before[name])}
    assert unchanged == {name for name in before if "running_" in name and settled}
