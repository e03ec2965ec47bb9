import subprocess
import sys
from dataclasses import replace

import pyarrow as pa
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed import peers
from benchmarks.speed.models import needed_flops
from mofkit_models.encoders.moformer import MOFormer, MOFormerConfig
from mofkit_models.kernels.attention import Runs, attend, flash_attention
from mofkit_models.kernels.dropout import Dropout
from mofkit_models.kernels.linear import ROW_BLOCK
from tests.models.encoders import assert_near, build, embed, gradients, outcome, vocabulary


def strings(*tokens):
    return pa.array([{"tokens": each} for each in tokens], pa.struct({"tokens": pa.list_(pa.string())}))


def runs(lengths):
    return Runs(lengths, torch.tensor([0, *lengths]).cumsum(0).int(), max(lengths))


@pytest.mark.parametrize(
    ("sizes", "length"), [({}, None), ({}, 512), ({"layers": 1}, None), ({"width": 15, "heads": 3}, None)]
)
def test_equals_the_padded_transformer(sizes, length):
    model, rows, _ = build("moformer", **sizes)
    peer = peers.PaddedMOFormer(model.double()).train()
    expected = peer(peers.padded(model.collate(rows), length))
    output, ours, _ = outcome(model.train(), rows)
    assert_close(output, expected, rtol=1e-9, atol=1e-9)
    theirs = {name.removeprefix("transformer."): grad for name, grad in gradients(peer, expected).items()}
    assert_close({peers.torch_name(name): grad for name, grad in ours.items()}, theirs, rtol=1e-9, atol=1e-9)


def test_wide_float32_products_follow_float64():
    model, rows, _ = build("moformer", width=384, feedforward=512, layers=2)
    actual, expected = outcome(model, rows), outcome(model.double(), rows)
    assert_near(actual[0], expected[0], 1e-5)
    assert_near(actual[1], expected[1], 1e-5)


def test_token_order_matters():
    output = embed(build("moformer")[0], strings(["C", "N", "O"], ["O", "N", "C"]))
    assert (output[0] - output[1]).abs().max() > 1e-3


def test_unknown_tokens_are_one_zero_row_that_never_learns():
    model = build("moformer")[0]
    rows = strings(["C", "[Og]"], ["C", "xyz"], ["C", "C"])
    output, grads, _ = outcome(model, rows)
    unknown = model.collate(rows)["token"][2]
    assert_close(output[0], output[1])
    assert not torch.allclose(output[0], output[2])
    assert not model.embedding.weight[unknown].any() and not grads["embedding.weight"][unknown].any()


def test_a_longer_vocabulary_keeps_the_leading_rows():
    model, rows, config = build("moformer")
    longer = MOFormer(config, replace(vocabulary(), tokens=[*vocabulary().tokens, "[Og]"]))
    assert_close(longer.collate(rows)["token"], model.collate(rows)["token"])
    assert longer.collate(strings(["[Og]"]))["token"][1] == len(model.embedding.weight)


def test_the_longest_string_is_read_to_its_end():
    model = build("moformer", layers=1)[0].double()
    output = embed(model, strings(["C"] * 4096, ["C"] * 4095 + ["N"], []))
    assert output.isfinite().all() and (output[0] - output[1]).abs().max() > 1e-6


def test_attention_maps_are_those_of_torchs_layers():
    model, rows, _ = build("moformer")
    batch, peer, expected = model.collate(rows[:1]), peers.PaddedMOFormer(model), []
    for layer in peer.transformer.layers:
        layer.register_forward_pre_hook(
            lambda layer, x: expected.append(layer.self_attn(*x * 3, average_attn_weights=False)[1][0])
        )
    peer(peers.padded(batch))
    assert_close(model.attention_maps(batch), torch.stack(expected))
    with pytest.raises(ValueError, match="one MOF"):
        model.attention_maps(model.collate(rows))


def test_dropout_follows_the_seed_and_acts_only_in_training():
    model, rows, _ = build("moformer", dropout=0.1)

    def output(seed):
        torch.manual_seed(seed)
        return embed(model, rows)

    assert torch.equal(output(1), output(2))
    model.train()
    assert torch.equal(output(1), output(1)) and not torch.allclose(output(1), output(2))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_masks_drop_their_share_independently_and_keep_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(400, 500)
    dropout = Dropout(rate, ones.numel(), ones)
    first, second = dropout(ones), dropout.add(0 * ones, ones)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert (first + second == 0).float().mean() == pytest.approx(rate**2, abs=0.005)


def test_gradients_are_right_under_dropout():
    def attended(query, key_value):
        torch.manual_seed(0)
        dropout = Dropout(0.3, 100, query)
        return dropout.add(query, attend(query, key_value, runs([1, 3]), runs([2, 3]), dropout))

    inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(4, 2, 2), (5, 2, 2, 2)]
    ]
    assert torch.autograd.gradcheck(attended, inputs)


def test_the_gpu_kernel_takes_our_arguments_forward_and_backward():
    queries, keys = runs([1, 1]), runs([5, 7])
    with FakeTensorMode(allow_non_fake_inputs=True):
        query = torch.empty(2, 4, 8, dtype=torch.bfloat16, requires_grad=True)
        key_value = torch.empty(12, 2, 4, 8, dtype=torch.bfloat16, requires_grad=True)
        output = flash_attention(query, key_value, queries, keys, 0.1)
        output.sum().backward()
    assert output.shape == query.grad.shape == query.shape and key_value.grad.shape == key_value.shape


def test_no_product_is_made_beyond_those_needed():
    model, _, config = build("moformer")
    rows = strings(["C"] * 3, ["N"] * (2 * ROW_BLOCK - 7))
    with FlopCounterMode(display=False) as counter:
        embed(model.train(), rows).sum().backward()
    assert counter.get_total_flops() == needed_flops(config, model.collate(rows)["lengths"])


@pytest.mark.parametrize("settings", [{"heads": 7}, {"heads": 0}, {"layers": 0}, {"dropout": 1.0}])
def test_impossible_sizes_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        MOFormerConfig(**settings)


def test_importing_it_loads_no_slow_library():
    slow = {"torch_geometric", "torch._dynamo"}
    code = f"import sys, mofkit_models.encoders.moformer; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
