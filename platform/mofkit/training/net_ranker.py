"""What a model of nets learns beside its members: a ranker of all nets, and how to pool the two."""

from dataclasses import replace

import numpy as np

from mofkit.inference.ensemble import Ensemble
from mofkit.inference.nets.ranker import fit_ranker
from mofkit.inference.nets.ranking import numbered_nets
from mofkit.training.job import Rows
from mofkit.training.recipe import Plan
from mofkit_models.blueprint import Weights


def _blocks(plan: Plan, rows: Rows) -> list[str]:
    return replace(plan.views[0], fields=["blocks"]).read(rows.numbers)["blocks"].to_pylist()


def trained_ranker(plan: Plan) -> Weights | None:
    """On the training rows, with the nets that are too rare for a class."""
    names, nets = numbered_nets(plan.bundle.targets[0].classes)
    labels = plan.recipe.problem.labels[plan.train.numbers, 0].astype(int)
    blocks = _blocks(plan, plan.train)
    return fit_ranker(blocks, plan.train.features, nets[labels], len(names)) if len(set(blocks)) > 1 else None


def ranked_classes(plan: Plan, ensemble: Ensemble) -> np.ndarray:
    """(validation rows, classes): the ranker's probabilities."""
    nets = ensemble.nets
    assert nets.ranker
    return nets.ranker.chances(_blocks(plan, plan.val), plan.val.features)[:, nets.learnt]
