"""CGCNN's messages over many chunks of edges, each with its own band of Gaussians."""

import pytest
import torch

from mofkit_models.encoders.cgcnn import Convolution
from mofkit_models.kernels.edges import Edges

ATOMS, EDGES, WIDTH, GAUSSIANS = 64, 7_000, 8, 41


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-3)])
def test_messages_and_gradients_are_those_of_the_whole_basis(dtype, tolerance):
    torch.manual_seed(0)
    convolution = Convolution(WIDTH, GAUSSIANS).to(dtype)
    atoms = torch.randn(ATOMS, WIDTH, dtype=dtype, requires_grad=True)
    steps = torch.linspace(4, GAUSSIANS - 1, EDGES, dtype=dtype)
    basis = (steps[:, None] - torch.arange(GAUSSIANS)).square().clamp(max=34).neg().exp()
    weight, share = (torch.rand(count, dtype=dtype) for count in (EDGES, ATOMS))
    edges = Edges(*torch.randint(ATOMS, (2, EDGES)), basis, weight, share)
    assert len(edges.chunks) > 3
    assert max(chunk.basis.shape[1] for chunk in edges.chunks) < 0.7 * GAUSSIANS

    probe, results = torch.randn(ATOMS, WIDTH, dtype=dtype), []
    for messages in (convolution._fused(atoms, edges), convolution._plain(atoms, edges)):
        results.append([messages, *torch.autograd.grad(messages, [atoms, convolution.mix.weight], probe)])
    torch.testing.assert_close(*results, rtol=tolerance, atol=tolerance)
