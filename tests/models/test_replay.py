"""Replayed steps against plain ones. They need a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mofkit.settings import Finetuning
from mofkit.training.batches import Examples
from mofkit_models.blueprint import Blueprint
from tests.models.encoders import SMALL, mofs, rows_of, vocabulary
from tests.models.learners import learner_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
STEPS = 30


def learner(kind, optimiser):
    blueprint = Blueprint("regression", {kind: SMALL[kind]}, 1, [20], 0, **vars(vocabulary()))
    settings = Finetuning(optimiser=optimiser, learning_rate=1e-3)
    return learner_of(blueprint, settings, STEPS, "cuda", replay=True)


def losses(learner, steps):
    [kind] = learner.job.blueprint.models
    rows = rows_of(learner.job.blueprint.config(kind), mofs())
    for step in steps:
        drawn = np.random.default_rng(step).permutation(len(rows)).repeat(1 + step % 2)
        batch = learner.collate(Examples([rows.take(drawn)], np.zeros((len(drawn), 0)), drawn[:, None] / 3))
        yield learner.step(step, batch)["loss"]


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
@pytest.mark.parametrize("kind", ["moformer", "cgcnn", "bondnet"])
def test_replayed_and_resumed_steps_follow_the_rows_the_schedule_and_the_dropout(kind, optimiser):
    plain, first, resumed = (learner(kind, optimiser) for _ in range(3))
    plain.descend = plain._descend
    expected, actual = [*losses(plain, range(STEPS))], [*losses(first, range(STEPS // 2))]
    resumed.restore(SimpleNamespace(network=first.weights(), optimiser=first.optimiser_state()))
    resumed.network.train()
    actual += losses(resumed, range(STEPS // 2, STEPS))
    assert len(first.descend.recordings) == len(resumed.descend.recordings) == 2
    assert expected[-1] < 0.95 * expected[0]
    # A GPU's scattered sums come in any order, and bfloat16 magnifies that.
    torch.testing.assert_close(torch.stack(actual), torch.stack(expected), rtol=0, atol=0.01)
