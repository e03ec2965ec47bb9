import math

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.testing import assert_close

from benchmarks.speed import peers
from mofkit_models.device import to_device
from mofkit_models.encoders.cgcnn import CGCNNConfig
from tests.models.encoders import assert_near, build, embed, gradients, outcome

ATOMS = 32


def graphs(kind):
    """Merged graphs with no ties and shares exact in binary, so that each unmerges into `ATOMS` atoms."""
    rng = np.random.default_rng(0)
    rows = []
    for classes in (1, 5, 12, ATOMS):
        edges = rng.integers(1, 13, classes)
        rows.append(
            {
                "numbers": rng.integers(1, 90, classes),
                "share": (1 + rng.multinomial(ATOMS - classes, [1 / classes] * classes)) / ATOMS,
                "centre": np.repeat(np.arange(classes), edges),
                "neighbour": rng.integers(classes, size=edges.sum()),
                "distance": rng.uniform(0.9, 8, edges.sum()),
                "weight": np.concatenate([1 + rng.multinomial(12 - n, [1 / n] * n) for n in edges]),
            }
        )
    return pa.array([{name: values.tolist() for name, values in row.items()} for row in rows], kind)


def peer_output(peer, rows, config):
    return peer(peers.every_atom(rows, np.full(len(rows), ATOMS), config, torch.float64))


@pytest.mark.parametrize("training", [False, True])
def test_equals_the_published_form_on_every_atom(training):
    model, real, config = build("cgcnn")
    rows = pa.concat_arrays([graphs(real.type)] * 8)  # More edges than fit in one chunk.
    peer = peers.PlainCGCNN(model.double(), peers.Concatenating).train(training)
    expected = peer_output(peer, rows, config)
    output, ours, state = outcome(model.train(training), rows)
    assert_close(output, expected, rtol=1e-9, atol=1e-9)
    assert_close(ours, gradients(peer, expected), rtol=1e-9, atol=1e-9)
    # torch's running variance is the unbiased one, which has no meaning for weighted rows.
    assert_close(state, {name: peer.state_dict()[name] for name in state}, rtol=1e-3, atol=1e-9)


def test_equals_torch_geometrics_convolution_in_evaluation():
    model, real, config = build("cgcnn")
    rows = graphs(real.type)
    peer = peers.PlainCGCNN(model.double(), peers.Geometric).eval()
    expected = peer_output(peer, rows, config)
    output, ours, _ = outcome(model, rows)
    assert_close(output, expected, rtol=1e-9, atol=1e-9)
    assert_close(ours["embed.weight"], gradients(peer, expected)["embed.weight"], rtol=1e-9, atol=1e-9)


def test_wide_float32_products_follow_float64():
    model, rows, _ = build("cgcnn", atom_width=256, convolutions=1)
    rows = pa.concat_arrays([rows] * 3)
    actual, expected = outcome(model.train(), rows), outcome(model.double(), rows)
    assert_near(actual[0], expected[0], 1e-5)
    assert_near(actual[1], expected[1], 1e-4)


def test_an_atom_with_no_neighbour_is_counted():
    model, real, _ = build("cgcnn")
    pair = {"share": [0.5, 0.5], "centre": [0], "neighbour": [0], "distance": [2.0], "weight": [12.0]}
    output = embed(model, pa.array([pair | {"numbers": [6, lone]} for lone in (1, 30)], real.type))
    assert output.isfinite().all() and not torch.allclose(output[0], output[1])


def test_off_the_cpu_a_step_never_reads_a_tensor_on_the_host():
    model, rows, _ = build("cgcnn")
    batch = to_device(model.collate(rows), torch.device("meta"))
    output = model.to("meta").train()(batch)
    assert all(gradient.is_meta for gradient in gradients(model, output).values())


@pytest.mark.parametrize("settings", [{"atom_width": 0}, {"radius": math.nan}, {"gaussian_step": 9.0}])
def test_impossible_sizes_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        CGCNNConfig(**settings)
