"""The same answer on any number of workers."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit.config.options import Finetune, Training
from mofkit.runtime.distributed.resources import Allocation
from mofkit.runtime.storage import Location
from mofkit.training import order
from mofkit.training.job import Rows
from mofkit.training.setup import finetuning_recipe, pretraining_recipe
from mofkit.training.trainer import train
from mofkit.training.worker import train_job

EXACT = {"precision": "float64", "epochs": 2, "threads": 1, "clip": None, "optimiser": "muon"}


@pytest.fixture(scope="module")
def outcomes(corpus, tmp_path_factory):
    """By task, the history and weights on 1, 2 and 3 workers of the cluster, and in this process.

    Two workers stream their finetuning rows.
    """
    folder, common = Location.of(tmp_path_factory.mktemp("exact")), {"preset": "tiny", "set": EXACT}
    twins = pretraining_recipe(Training(corpus=corpus, name="exact", **common), []).plan()
    targets = ["sparse_density", "void_fraction"]
    options = Finetune(corpus=corpus, name="exact", target=targets, model="cgcnn", **common)
    labelled = finetuning_recipe(options).plan()
    assert np.isnan(labelled.train.labels).any()
    results = {"pretraining": [], "finetuning": []}
    for workers in (1, 2, 3, None):
        jobs = [
            shortened(twins.job(folder / f"twins-{workers}"), val_rows=7, memory_mb=100),
            shortened(labelled.job(folder / f"{workers}"), val_rows=2, memory_mb=100 * (workers != 2)),
        ]
        if workers:
            train(jobs, Allocation(workers, 1, False, 2 if workers < 3 else 1))
        for result, job in zip(results.values(), jobs, strict=True):
            if not workers:
                train_job(job, lambda _: None, threads=1)
            result.append((job.history(), job.weights()))
    return results


def shortened(job, val_rows, memory_mb):
    val = Rows(*(column[:val_rows] for column in vars(job.val).values()))
    return replace(job, val=val, running=replace(job.running, memory_mb=memory_mb))


@pytest.mark.parametrize(
    ("task", "terms"), [("pretraining", {"train_redundancy", "val_retrieval"}), ("finetuning", set())]
)
def test_one_two_and_three_workers_give_the_same_losses_gradients_and_weights(outcomes, task, terms):
    (history, weights), *others = outcomes[task]
    assert {"train_gradient_norm", "train_loss", "val_error", *terms} <= set(history[0])
    for other_history, other_weights in others:
        for epoch, twin in zip(history, other_history, strict=True):
            for name in (name for name in epoch if name.startswith(("train_", "val_"))):
                assert twin[name] == pytest.approx(epoch[name], rel=1e-7), name
        # Adam turns the rounding in a gradient of zero, as a bias has before a norm, into small steps.
        for name in weights:
            np.testing.assert_allclose(other_weights[name], weights[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("task", ["pretraining", "finetuning"])
def test_one_worker_gives_the_very_same_model_in_this_process_as_through_ray(outcomes, task):
    (_, through_ray), *_, (_, here) = outcomes[task]
    np.testing.assert_equal(here, through_ray)


def test_a_view_gives_the_rows_asked_for(corpus):
    options = Finetune(corpus=corpus, name="rows", target="density", model="moformer", preset="tiny")
    [view] = finetuning_recipe(options).plan().views
    rows = np.array([200, 3, 64, 3, 31])
    whole = pq.read_table(f"{view.location}/00000.parquet", columns=view.fields)
    assert view.read(rows) == whole.take(rows)


@given(st.integers(1, 3_000), st.integers(1, 70), st.integers(0, 9), st.booleans())
def test_an_epoch_has_every_row_once(rows, batch_size, epoch, in_memory):
    sizes = np.random.default_rng(rows).lognormal(size=rows)
    steps = np.concatenate(order.epoch_order(sizes, batch_size, 0, epoch, in_memory))
    assert steps.shape == (order.steps_per_epoch(rows, batch_size), batch_size)
    assert sorted(steps[steps != order.EMPTY]) == list(range(rows))
    assert (steps != order.EMPTY).any(1).all()


@pytest.mark.parametrize("workers", [2, 3])
def test_dealing_gives_each_row_to_one_worker_and_all_equal_work(workers):
    sizes = np.random.default_rng(0).lognormal(0, 0.6, (1_000, 2))
    [window] = order.epoch_order(sizes.sum(1), 128, 0, 0)
    shares = np.array([order.dealt(window, sizes, rank, workers) for rank in range(workers)])
    taken = shares != order.EMPTY
    assert (taken.sum(0) == (window != order.EMPTY)).all() and (shares.max(0) == window).all()
    work = (sizes[shares] * taken[..., None]).sum(2)
    assert (work.max(0) / work.mean(0)).mean() < 1.015


def test_rows_in_memory_do_not_come_in_runs_of_neighbours():
    def families(in_memory):
        return len(np.unique(order.epoch_order(np.ones(100_000), 32, 0, 0, in_memory)[0] // 100))

    assert families(in_memory=False) < 80 and families(in_memory=True) > 800


def test_batches_mix_the_shards_and_change_each_epoch():
    sizes = np.random.default_rng(0).lognormal(size=20_000)
    first, second, again = (np.concatenate(order.epoch_order(sizes, 32, 0, epoch)) for epoch in (0, 1, 0))
    assert (first == again).all()
    assert not {frozenset(step) for step in first} & {frozenset(step) for step in second}
    assert min(len(set(step // 2_048)) for step in first) == 10
    # The second of two workers never needs the first half of the corpus.
    assert min(epoch[:, order.own_lanes(32, 1, 2)].min() for epoch in (first, second)) == 10_000
