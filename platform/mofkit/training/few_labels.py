"""When a Gaussian process can be fitted, and when it joins the default network."""

from dataclasses import replace

import numpy as np

from mofkit.config.resolving import finetuning_config
from mofkit.data.labels.problem import Problem
from mofkit.training.recipe import Recipe
from mofkit_data.errors import InputError
from mofkit_models.registry import GAUSSIAN_PROCESS

# Counts of one target's training labels. The time grows with their cube, while the network catches up.
LEADS_UP_TO, JOINS_UP_TO, FITS_UP_TO = 500, 1_000, 3_000


def process_beside(recipe: Recipe) -> Recipe | None:
    """It starts from the network's pretrained encoder, if the network takes all of one."""
    # Only the network can promise predictions that never fall, or rank nets that no row has.
    needs_network = recipe.config.flat().get("train.increasing") or recipe.problem.predicts_net
    if needs_network or not recipe.may_blend or _labels(recipe.problem) > JOINS_UP_TO:
        return None
    [network] = recipe.config.models.values()
    settings = {"source": network.source, "pores": network.pores, "threads": recipe.config.run.threads}
    config = finetuning_config(GAUSSIAN_PROCESS, recipe.preset, True, recipe.problem.tasks)
    start = recipe.pretrained if recipe.pretrained and recipe.pretrained.is_whole else None
    return replace(recipe, config=config.updated(settings), pretrained=start, workers=None)


def process_votes(problem: Problem) -> int:
    """In the blend, for each vote of a network."""
    return 3 if _labels(problem) <= LEADS_UP_TO else 1


def require_few_labels(problem: Problem) -> None:
    if (count := _labels(problem)) > FITS_UP_TO:
        raise InputError(
            f"{GAUSSIAN_PROCESS} takes at most {FITS_UP_TO:,} training labels per target, not {count:,}; "
            "with so many, use bondnet"
        )


def _labels(problem: Problem) -> int:
    return int((~np.isnan(problem.labels[problem.splits[0].train])).sum(0).max())
