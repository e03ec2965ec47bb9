"""`pretrain --base` on a user's corpus, and the models that start from it."""

from dataclasses import replace

import numpy as np
import pytest

import mofkit
from benchmarks.rigs.running import ONE_THREAD
from mofkit.config.options import Training
from mofkit.runtime.distributed.resources import Allocation
from mofkit.runtime.storage import Location
from mofkit.training.job import best_epoch
from mofkit.training.setup import pretraining_recipe
from mofkit.training.trainer import train
from mofkit.training.worker import train_job


def test_a_users_base_starts_both_models_which_pass_their_labels_on(laptop, cifs, labels):
    mofkit.prepare(table=labels[:120], cifs=cifs, out=(corpus := "corpus"))
    base = mofkit.pretrain(corpus=corpus, name="own-base", base=True, **ONE_THREAD)
    for encoder in ("bondnet", "bondnet-mofid"):
        assert base.scores[f"best_val_porosity_mae_{encoder}"] > 0
    assert mofkit.load(base.model).embed("[Co].[O-]C=O&&dia.cat0", encoder="bondnet-mofid").shape == (1, 128)
    short = {"threads": 1, "epochs": 2}
    first = mofkit.finetune(
        corpus=corpus,
        target="density",
        pretrained="own-base",
        name="own-first",
        set=short | {"source": "mofid"},
    )
    second = mofkit.finetune(
        corpus=corpus, target="void_fraction", pretrained=first.model, name="own-second", set=short
    )
    bundle = mofkit.load(second.model).bundle
    assert bundle.labels_seen == ["density", "void_fraction"]
    assert [bundle.blueprint.models["bondnet"][name] for name in ("source", "width")] == ["mofid", 32]


def test_two_workers_make_the_base_that_one_makes(corpus, tmp_path):
    settings = {"precision": "float64", "epochs": 2, "threads": 1, "family_rows": 1, "model.width": 8}
    # Without what each worker draws at random.
    settings |= {"bondnet.noise": 0, "porosity.hidden_rows": 0, "porosity.hidden_numbers": 0}
    options = Training(corpus=corpus, name="exact", preset="tiny", set=settings)
    plan = pretraining_recipe(options, [], base=True).plan()
    one = plan.job(Location.of(tmp_path / "one"))
    two = replace(one, folder=Location.of(tmp_path / "two"))
    assert one.chances.min() < 1 == one.chances.max()
    train_job(one, lambda _: None, threads=1)
    train([two], Allocation(2, 1, False, 1))
    assert best_epoch(two.history())["val_loss"] == pytest.approx(best_epoch(one.history())["val_loss"])
    for name, weights in one.weights().items():
        np.testing.assert_allclose(two.weights()[name], weights, atol=1e-6, err_msg=name)
