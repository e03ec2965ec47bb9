"""The Gaussian process finds the inputs that matter, doubts wrong labels, and keeps no row."""

import torch

from mofkit_models.gp.process import Kernel, Prior, fit_process

WIDTH = 30


def sample(count, seed):
    rows = torch.randn(count, WIDTH, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    return rows / WIDTH**0.5, (2 * rows[:, :1]).sin() + rows[:, 1:2] / 2


def error(rows, labels, prior):
    kernel, weights, _ = fit_process(rows, labels, [WIDTH], prior, 30)
    new, truth = sample(200, 1)
    return float((kernel.features(new) @ weights - truth).abs().mean())


def test_the_features_approximate_the_kernel():
    rows, _ = sample(40, 0)
    kernel = Kernel([10, 20], torch.linspace(0.5, 3, WIDTH).double(), torch.tensor([1.0, 0.5]).double())
    matrix, features = kernel.matrix(rows), kernel.features(rows)
    assert matrix.max() - matrix.min() > 0.7
    torch.testing.assert_close(features @ features.T, matrix, atol=0.06, rtol=0)


def test_relevance_finds_two_inputs_among_thirty():
    rows, labels = sample(150, 0)
    kernel, *_ = fit_process(rows, labels, [WIDTH], Prior(0.7, 0), 30)
    assert set(kernel.relevance.topk(2).indices.tolist()) == {0, 1}
    assert error(rows, labels, Prior(0.7, 0)) < error(rows, labels, Prior(0, 0)) / 3


def test_a_few_wrong_labels_count_less():
    rows, labels = sample(150, 0)
    labels[:6] += 4
    assert error(rows, labels, Prior(0.7, 1)) < error(rows, labels, Prior(0.7, 0)) / 2
