"""What every task must do with every encoder, and what each learns."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mofkit_data.views import view
from mofkit_models import registry
from mofkit_models.batch import BatchSum
from mofkit_models.blueprint import Blueprint
from mofkit_models.device import to_device
from mofkit_models.kernels import attention, ragged
from mofkit_models.outputs import softmax, split, target_errors
from mofkit_models.replay import shape_of
from mofkit_models.settings import TaskConfig
from mofkit_models.tasks.base import Task
from tests.models.encoders import Workers, mofs, quiet_settings, vocabulary

NAN = np.nan
# A number, a target of two classes and one of three.
LABELS = np.array([[-1, 0, 2], [NAN, 1, 0], [0.5, NAN, 1], [1, 0, NAN], [0, 1, 2], [-0.5, 0, 0]])
MASKABLE = ["moformer", "cgcnn", "bondnet"]


def network_of(kinds, **tasks):
    torch.manual_seed(0)
    shape = {} if "twins" in tasks else {"numbers": 1, "classes": [2, 3], "head": [16]}
    return Blueprint(
        {kind: quiet_settings(kind) for kind in kinds}, tasks, **shape, **vars(vocabulary())
    ).build()


def with_every_task(kind, pretraining):
    """A network for the encoder, with all the tasks that a run can give it."""
    other = "cgcnn" if kind == "moformer" else "moformer"
    kinds, main = ([kind, other], ["twins"]) if pretraining else ([kind], ["regression", "classification"])
    encoders = [*map(registry.model_class, kinds)]
    added = [
        name
        for name in registry.TASKS
        if name not in registry.MAIN_TASKS and not registry.task_class(name).unsuited(encoders)
    ]
    return network_of(kinds, **{name: {} for name in main + added})


@cache
def column(name, **settings):
    seen = view(name, **settings)
    return seen.column([seen.compute(mof) for mof in mofs()])


def batch_of(network, chosen=(0, 1, 2, 3, 4, 5)):
    chosen = np.array(chosen, int)
    views = [
        column(name, **own).take(chosen) for views in network.views.values() for name, own in views.items()
    ]
    return network.collate(views, np.zeros((len(chosen), 0)), LABELS[chosen])


def scores_after(network, steps):
    batch, optimiser = batch_of(network), torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(steps):
        optimiser.zero_grad()
        network.loss(network.train()(batch))["loss"].backward()
        optimiser.step()
    with torch.no_grad():
        return network.scores([network.eval()(batch)])


@pytest.mark.parametrize("pretraining", [False, True])
@pytest.mark.parametrize("kind", registry.ENCODERS)
def test_a_step_takes_the_gpus_branches_and_reads_no_value_on_the_host(kind, pretraining, monkeypatch):
    """The meta device has no values, so whatever would make the host wait for a GPU fails on it."""
    meta, network = torch.device("meta"), with_every_task(kind, pretraining)
    monkeypatch.setattr(attention, "has_flash", lambda device, dtype: True)
    monkeypatch.delattr(attention, "_SequenceAttention")
    for encoder in network.parts.values():
        encoder.few_shapes = encoder.replayable
    batch = to_device(batch_of(network.to(meta, torch.bfloat16)), meta)
    network.loss(network(batch))["loss"].backward()
    assert all(one.grad.is_meta and one.grad.shape == one.shape for one in network.parameters())


@pytest.mark.parametrize("pretraining", [False, True])
def test_tasks_add_no_shapes_to_replay(pretraining):
    network = with_every_task("bondnet", pretraining)
    for encoder in network.parts.values():
        assert encoder.replayable
        encoder.few_shapes = True
    assert shape_of(batch_of(network, range(6))) == shape_of(batch_of(network, range(5, -1, -1)))


@pytest.mark.parametrize("cut", [0, 2])
@pytest.mark.parametrize("pretraining", [False, True])
def test_two_workers_share_every_loss(pretraining, cut, monkeypatch):
    monkeypatch.setattr("mofkit_models.tasks.masked._draws", lambda items, training: items % 2)
    network, workers = with_every_task("cgcnn", pretraining).double(), Workers(2)

    def terms_and_gradient(chosen, rank=None):
        own = deepcopy(network)
        for module in own.modules():
            if isinstance(module, BatchSum) and rank is not None:
                module.forward = workers.all_reduce(rank)
        terms = own.loss(own(batch_of(own, chosen)))
        return terms, torch.cat(
            [one.flatten() for one in torch.autograd.grad(terms["loss"], own.parameters())]
        )

    terms, gradient = terms_and_gradient(range(6))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(terms_and_gradient, [range(cut), range(cut, 6)], [0, 1])
    assert_close([first[0], second[0], (first[1] + second[1]) / 2], [terms, terms, gradient])


def test_numbers_and_classes_are_learnt_together_past_blank_labels():
    network = network_of(["moformer"], regression={}, classification={})
    before, after = scores_after(network, 0), scores_after(network, 60)
    assert after["error"] < 0.2 * before["error"] and after["accuracy"] == 1
    assert after["loss"] == pytest.approx(after["regression_loss"] + after["classification_loss"])
    outputs, _ = network.infer(column("tokens"), np.zeros((6, 0)))
    assert after["error"] == pytest.approx(target_errors(outputs, [2, 3], LABELS).mean(), rel=1e-3)


def test_errors_are_the_absolute_error_and_the_brier_score():
    outputs = np.column_stack([[1, 2, 9], np.log([[0.75, 0.25], [0.5, 0.5], [0.9, 0.1]])])
    labels = np.array([[0, 0], [NAN, 1], [7, NAN]])
    np.testing.assert_allclose(target_errors(outputs, [2], labels), [1.5, (0.125 + 0.5) / 2])
    np.testing.assert_allclose(softmax(split(outputs, [2])[1][0])[0], [0.75, 0.25])


@pytest.mark.parametrize("kind", MASKABLE)
def test_hidden_tokens_and_elements_are_learnt(kind):
    network = network_of([kind], regression={}, masked={"share": 0.3})
    before, after = scores_after(network, 0), scores_after(network, 80)
    encoder, inputs = network.parts[kind], batch_of(network)[kind]
    identities, weights = encoder.identities(inputs)
    commonest = identities.bincount(weights.float()).max() / weights.sum()
    assert after["masked_accuracy"] > commonest + 0.1 and after["masked_loss"] < before["masked_loss"] / 2


@pytest.mark.parametrize("kind", MASKABLE)
def test_masking_hides_its_share_and_leaves_the_labels_pass_clean(kind):
    network = network_of([kind], regression={}, masked={"share": 0.4}).eval()
    encoder, batch = network.parts[kind], batch_of(network, np.arange(60) % 6)
    corrupted = network.tasks["masked"].corrupt(batch, training=True)
    (identities, weights), seen = encoder.identities(batch[kind]), encoder.identities(corrupted[kind])[0]
    hidden = corrupted["answers"][kind][1] > 0
    assert float(hidden.sum() / (weights > 0).sum()) == pytest.approx(0.4, abs=0.05)
    assert not seen[hidden].any() and seen[~hidden].equal(identities[~hidden])
    plain = network_of([kind], regression={})
    assert_close(network.train()(batch)["regression"], plain(batch)["regression"], equal_nan=True)
    assert_close(network.encoders.state_dict(), plain.encoders.state_dict())


@dataclass(frozen=True)
class MetalsConfig(TaskConfig):
    @property
    def views(self):
        return {"bond_graph": {"source": "auto"}}


class Metals(Task):
    """A label for each atom, from a view of the task's own."""

    Config, reads_items = MetalsConfig, True

    def build_heads(self):
        return [nn.Linear(self.encoders["bondnet"].item_width, 1)]

    def collate(self, rows, labels):
        return {"is_metal": ragged.values(rows.field("metal_share")).sign()}

    def outputs(self, encoded, batch):
        truth = batch["is_metal"]
        return {"residuals": self.heads[0](encoded["bondnet"].items)[: len(truth), 0] - truth}

    def loss(self, outputs):
        return {
            "loss": self.mean(outputs["residuals"].square().sum(), torch.tensor(len(outputs["residuals"])))
        }


def test_a_task_may_read_a_view_and_put_a_loss_on_atoms(monkeypatch):
    monkeypatch.setitem(registry.TASKS, "metals", f"{__name__}:Metals")
    network = network_of(["bondnet"], regression={}, metals={"weight": 3.0})
    before, after = scores_after(network, 0), scores_after(network, 40)
    assert after["metals_loss"] < before["metals_loss"] / 10
    assert after["loss"] == pytest.approx(after["regression_loss"] + 3 * after["metals_loss"])
    assert not network.parts["bondnet"].replayable
