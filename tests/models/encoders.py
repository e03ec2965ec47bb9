"""Small encoders on real rows, and ways to compare them."""

from copy import deepcopy
from dataclasses import fields
from functools import cache
from threading import Barrier

import torch
from torch.testing import assert_close

from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.elements import element_features
from mofkit_data.mof import MOF
from mofkit_data.views import view
from mofkit_models.batch import BatchSum
from mofkit_models.blueprint import nested
from mofkit_models.device import autocast
from mofkit_models.encoders.base import Vocabulary
from mofkit_models.registry import model_class
from tests.data.crystals import small_mofs

MOFIDS = [
    "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn]&&pcu.cat0",
    "[Cu][Cu].[O-]C(=O)c1cc(cc(c1)C(=O)[O-])C(=O)[O-]&&tbo.cat0",
    "CC1=NC=C[N]1.[Zn]&&sod.cat0",
    "[Al].[O-]C(=O)C=CC(=O)[O-].[OH]&&rna.cat0",
    "[Co].[O-]C=O&&dia.cat1",
    "[Cd].n1ccc(cc1)c1ccncc1&&sql.cat0",
]
# Only to save time: a kind that is not listed is tested at its default sizes.
SMALL = {
    "moformer": {"width": 32, "heads": 4, "layers": 3, "feedforward": 48},
    "cgcnn": {"atom_width": 16, "embedding": 24},
    "bondnet": {"width": 24, "layers": 2, "noise": 0.0},
    "cg2nn": {"counts": True},
}


@cache
def mofs():
    """Each has a structure and a MOFid. The two need not match, as a model reads one view."""
    return [MOF(*pair) for pair in zip(small_mofs(len(MOFIDS)), map(parse_mofid, MOFIDS), strict=True)]


@cache
def vocabulary():
    tokens = {token for mof in mofs() for token in view("tokens").compute(mof)["tokens"]}
    return Vocabulary(sorted(tokens), element_features())


def rows_of(config, some_mofs):
    views = [view(name, **settings) for name, settings in config.views.items()]
    return nested([*config.views], [seen.column([*map(seen.compute, some_mofs)]) for seen in views])


def quiet_settings(kind):
    """Small, and with no dropout."""
    names = [field.name for field in fields(model_class(kind).Config)]
    return SMALL.get(kind, {}) | {name: 0.0 for name in names if "dropout" in name}


def build(kind, **settings):
    """An encoder in evaluation mode, with no dropout unless asked; its rows; its config.

    No weight or running statistic is left at 0 or 1, where it would hide a fault.
    """
    torch.manual_seed(0)
    config = model_class(kind).Config(**quiet_settings(kind) | settings)
    encoder = model_class(kind)(config, vocabulary())
    rows = rows_of(config, mofs())
    with torch.no_grad():
        for parameter in encoder.parameters():
            parameter += torch.randn_like(parameter) * 0.05 * (parameter.ndim == 1)
        for _ in range(10):
            embed(encoder, rows)
    return encoder.eval(), rows, config


def embed(encoder, rows):
    return encoder(encoder.collate(rows))


def gradients(model, output):
    """Of a loss that treats each column differently, by parameter name."""
    names, parameters = zip(*model.named_parameters(), strict=True)
    loss = (output * torch.arange(output.shape[1], device=output.device).cos()).sin().sum()
    return dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))


def outcome(encoder, rows, precision="float32"):
    """The output, the gradients and the state that one pass leaves in a copy of the encoder."""
    encoder = deepcopy(encoder)
    with autocast(torch.device("cpu"), precision):
        output = embed(encoder, rows)
    return output, gradients(encoder, output), encoder.state_dict()


class Workers:
    """Threads that stand in for workers, each with its own copy of a model."""

    def __init__(self, count):
        self.barrier, self.parts = Barrier(count, timeout=20), [None] * count

    def sum(self, rank, part):
        self.parts[rank] = part
        self.barrier.wait()
        total = torch.stack(self.parts).sum(0)
        self.barrier.wait()
        return total

    def all_reduce(self, rank):
        class AllReduce(torch.autograd.Function):
            forward = backward = staticmethod(lambda ctx, part: self.sum(rank, part))

        return AllReduce.apply

    def outcome(self, rank, encoder, rows):
        encoder = deepcopy(encoder)
        for module in encoder.modules():
            if isinstance(module, BatchSum):
                module.forward = self.all_reduce(rank)
        return outcome(encoder, rows)


def assert_near(actual, expected, share):
    """The error, over all items of a tensor or a dict of them, is within this share of their length."""
    if isinstance(expected, dict):
        actual, expected = (
            torch.cat([each[name].flatten() for name in expected]) for each in (actual, expected)
        )
    assert_close((actual.double() - expected).norm().item(), 0.0, rtol=0, atol=share * expected.norm().item())
