"""The models that read pores, and the head for isotherms."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from mofkit_data.views.pores import NAMES
from mofkit_models.blueprint import Blueprint
from mofkit_models.tasks.regression import _STEPS, Increasing
from mofkit_models.trees import FIRST_PORE_INDEX, Examples
from tests.models.encoders import build, embed, mofs, rows_of


def test_hidden_pores_are_read_as_no_pores():
    seeing, rows, _ = build("bondnet", source="structure")
    blind, _, config = build("bondnet", source="structure", pores=False)
    assert [*config.views] == ["bond_graph"]
    blind.load_state_dict({name: one for name, one in seeing.state_dict().items() if "of_pores" not in name})
    hidden = torch.arange(len(rows)) % 2 == 0
    found = seeing(seeing.without_pores(seeing.collate(rows), hidden))
    assert_close(found, torch.where(hidden[:, None], embed(blind, rows), embed(seeing, rows)))
    assert not torch.allclose(found, embed(blind, rows), atol=0.01)


def test_trees_learn_a_pore_number():
    settings = {"epochs": 2, "learning_rate": 0.3, "row_share": 1.0, "column_share": 1.0, "l2": 0.0}
    blueprint = Blueprint({"pores-xgb": settings}, numbers=1)
    trees, rows = blueprint.build(), rows_of(blueprint.config("pores-xgb"), mofs())
    _, index, values = trees.entries(rows)
    labels = values[index == FIRST_PORE_INDEX + NAMES.index("void_fraction")][:, None]
    assert labels[2, 0] == rows[2]["pores_view"]["pores"][NAMES.index("void_fraction")].as_py()
    examples = Examples(rows, np.zeros((len(rows), 0)), labels)
    trees.load_weights(trees.fit(examples, examples, [1.0], {"nthread": 1}, lambda _: True))
    assert abs(trees.infer(rows[1:], examples.features[1:])[0] - labels[1:]).max() < 0.05


@given(st.integers(0, 10**6))
def test_an_increasing_head_never_falls_whatever_its_weights(seed):
    torch.manual_seed(seed)
    head = Increasing(nn.Linear(5, 2 * (1 + _STEPS))).double()
    inputs = (10 * torch.randn(1, 5, dtype=torch.float64)).repeat(200, 1)
    inputs[:, -1] = torch.linspace(-8, 8, 200)
    outputs = head(inputs)
    assert outputs.diff(dim=0).min() > -1e-12 and (outputs[-1] > outputs[0]).all()
