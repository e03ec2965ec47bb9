from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mofkit.config.settings import Finetuning
from mofkit.training.batches import Examples
from mofkit_models.blueprint import Blueprint
from mofkit_models.optim.muon import Muon, orthogonalised
from tests.models.encoders import mofs, rows_of, vocabulary
from tests.models.learners import learner_of

RATE, DECAY = 0.01, 0.1


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(20, 32), nn.Linear(32, 32), nn.Linear(32, 32), nn.Linear(32, 1)).double()


def muon(network):
    return Muon([{"params": list(network.parameters()), "lr": RATE}], DECAY, network, torch.float64)


def set_gradients(network, seed):
    random = torch.Generator().manual_seed(seed)
    for parameter in network.parameters():
        parameter.grad = torch.randn(parameter.shape, generator=random, dtype=parameter.dtype)


def train(network, optimisers, seeds):
    for seed in seeds:
        set_gradients(network, seed)
        for optimiser in optimisers:
            optimiser.step()


@pytest.mark.parametrize("shape", [(3, 20, 50), (3, 50, 20)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_every_singular_direction_gets_about_the_same_length(shape, dtype):
    torch.manual_seed(0)
    matrices = torch.randn(shape) * torch.tensor([1e-4, 1, 1e4])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    lengths = left.mT @ orthogonalised(matrices.to(dtype)).float() @ right.mT
    assert_close(lengths, torch.eye(20).expand(3, -1, -1), rtol=0.35, atol=0.05)


def test_no_gradient_gives_no_step():
    assert not orthogonalised(torch.zeros(1, 20, 20)).any()


def test_matrices_step_as_in_torchs_muon_and_the_rest_as_in_adamw(network):
    start, theirs = deepcopy(network), deepcopy(network)
    matrices = [layer.weight for layer in theirs[:3]]
    rest = [theirs[3].weight, *(layer.bias for layer in theirs)]
    plain = [
        torch.optim.Muon(matrices, RATE, DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, RATE, weight_decay=DECAY),
    ]
    train(network, [muon(network)], range(3))
    train(theirs, plain, range(3))
    for first, ours, expected in zip(*(each.parameters() for each in (start, network, theirs)), strict=True):
        # torch orthogonalises in bfloat16.
        assert (ours - expected).norm() < 0.08 * (expected - first).norm()


def test_a_step_leaves_the_gradients_in_place(network):
    set_gradients(network, 0)
    before = [(parameter.grad, parameter.grad.clone()) for parameter in network.parameters()]
    muon(network).step()
    for parameter, (gradient, values) in zip(network.parameters(), before, strict=True):
        assert parameter.grad is gradient and gradient.equal(values)


def test_gradients_summed_in_another_order_give_the_same_steps(network):
    """As those of several workers are. A batch's gradient has low rank, which could magnify rounding."""
    rows, other = torch.randn(6, 20, dtype=torch.float64), deepcopy(network)
    for copy, parts in ((network, [rows]), (other, rows.split(2))):
        optimiser = muon(copy)
        for _ in range(10):
            copy.zero_grad()
            for part in parts:
                copy(part).sin().sum().backward()
            optimiser.step()
    assert_close(other.state_dict(), network.state_dict(), rtol=0, atol=1e-11)


def test_the_trainer_resumes_it_exactly():
    def learner():
        blueprint = Blueprint(
            {"bondnet": {"width": 24}}, {"regression": {}}, 1, head=[20], elements=vocabulary().elements
        )
        return learner_of(blueprint, Finetuning(optimiser="muon"), steps=4)

    whole, resumed = learner(), learner()
    rows = rows_of(whole.job.blueprint.config("bondnet"), mofs())
    batch = whole.trainable.collate(Examples([rows], np.zeros((len(rows), 0)), np.arange(len(rows))[:, None]))
    for step in range(4):
        if step == 2:
            resumed.restore(SimpleNamespace(network=whole.weights(), optimiser=whole.optimiser_state()))
            resumed.network.train()
        for each in [whole, resumed] if step >= 2 else [whole]:
            each.step(step, batch)
    assert isinstance(whole.optimiser, Muon)
    assert_close(resumed.weights(), whole.weights(), rtol=0, atol=0)
