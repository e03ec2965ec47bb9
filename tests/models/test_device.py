from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from mofkit_models.device import autocast, compile_parts, to_device
from mofkit_models.optim.adam import FusedAdam
from tests.models.encoders import build

CPU = torch.device("cpu")


def test_nested_tensors_move_and_plain_values_stay():
    moved = to_device({"inner": {"x": torch.ones(2), "lengths": [1, 1]}, "mofs": 2}, torch.device("meta"))
    assert moved["inner"]["x"].is_meta and moved["inner"]["lengths"] == [1, 1] and moved["mofs"] == 2


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("precision", ["auto", "float32", "bfloat16"])
def test_a_cpu_lowers_precision_when_asked_or_built_for_it(precision, native, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    lowered = native if precision == "auto" else precision == "bfloat16"
    with autocast(CPU, precision):
        assert (torch.eye(2) @ torch.eye(2)).dtype == (torch.bfloat16 if lowered else torch.float32)


@pytest.mark.parametrize(("decoupled", "plain"), [(False, torch.optim.Adam), (True, torch.optim.AdamW)])
def test_the_fused_optimiser_steps_like_the_plain_one(decoupled, plain):
    ours, theirs = (torch.nn.Parameter(torch.tensor([1.0, -2.0])) for _ in range(2))
    ours.grad, theirs.grad = torch.ones(2) / 10, torch.ones(2) / 10
    FusedAdam([{"params": [ours], "lr": 0.1}], 0.5, decoupled).step()
    plain([theirs], lr=0.1, weight_decay=0.5).step()
    assert_close(ours, theirs)


def test_compiling_leaves_the_state_as_it_was():
    encoder = build("moformer")[0]
    before = deepcopy(encoder.state_dict())
    compile_parts(encoder, backend="eager")
    assert_close(encoder.state_dict(), before)
