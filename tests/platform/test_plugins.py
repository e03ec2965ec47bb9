"""The example plug-in, installed apart from mofkit, from training on two workers to a server without it."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import mofkit
from benchmarks.rigs.running import ROOT, post, run, served
from mofkit.config.plugins import Plugins
from mofkit.tracking.registry import find_version
from mofkit_models import registry
from mofkit_models.blueprint import Blueprint

EXAMPLE = ROOT / "examples/plugin"
TASK = """
from mofkit_models.tasks.base import Task, nn, torch


class Shrink(Task):
    reads_items = True

    def build_heads(self):
        return [nn.Linear(encoder.item_width, 1) for encoder in self.encoders.values()]

    def outputs(self, encoded, batch):
        return {"values": torch.cat([head(own.items) for head, own in zip(self.heads, encoded.values())])}

    def loss(self, outputs):
        return {"loss": self.mean(outputs["values"].square().sum(), torch.ones_like(outputs["values"]).sum())}
"""
USER = """
import json, sys, mofkit

options = {"corpus": sys.argv[1], "target": "density", "model": "gine", "train_rows": 64}
options["set"] = {"threads": 1, "epochs": 4, "batch_size": 16, "shrink.weight": 0.1}
trained = mofkit.finetune(**options, workers=2, name="gine")
tuned = mofkit.tune(**options, trials=1, name="gine-tuned")
predicted = mofkit.predict(tuned.model, sys.argv[2])["density"][0]
print(json.dumps([trained.scores, tuned.model, predicted]))
"""


def add_task(site):
    (site / "shrink.py").write_text(TASK)
    (info := site / "shrink-1.dist-info").mkdir()
    (info / "METADATA").write_text(
        "Name: shrink\nVersion: 1\nRequires-Dist: scipy\nRequires-Dist: mofkit>=0.4\n"
    )
    (info / "entry_points.txt").write_text("[mofkit.tasks]\nshrink = shrink:Shrink\n")


def test_the_example_is_short():
    assert len((EXAMPLE / "mofkit_gine.py").read_text().splitlines()) < 80


def test_an_edit_to_a_plugin_is_another_revision(tmp_path, monkeypatch):
    add_task(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(registry.TASKS, "shrink", "shrink:Shrink")
    plugins = Plugins(Blueprint({"cgcnn": {}}, {"shrink": {}}))
    del sys.modules["shrink"]
    before = plugins.revisions()
    (tmp_path / "shrink.py").write_text(TASK.replace("square", "abs"))
    assert before != plugins.revisions() and plugins.requirements() == ["scipy"]
    assert not Plugins(Blueprint({"cgcnn": {}})).revisions()


def test_an_encoder_a_view_and_a_task_train_tune_register_and_serve(corpus, cifs, tmp_path):
    site, cif = tmp_path / "site", min(cifs.iterdir())
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        *offline,
        "--target",
        site,
        shutil.copytree(EXAMPLE, tmp_path / "source"),
    )
    add_task(site)
    # Ray puts a script's folder on its workers' path, which stands in for installing on each node.
    (site / "user.py").write_text(USER)
    output = run(sys.executable, site / "user.py", corpus, cif).stdout
    scores, model, predicted = json.loads(output.splitlines()[-1])
    assert scores["density/mae"] < scores["density/guess_mae"] and "best_val_shrink_loss" in scores

    with pytest.raises(mofkit.InputError, match="lacks: gine; install the package"):
        mofkit.load(model)
    with served(find_version(model, []).source, Path.cwd()) as address:
        answer = post(address, pd.DataFrame({"cif": [cif.read_text()]}))
    assert answer.json()["predictions"][0]["density"] == pytest.approx(predicted, abs=1e-5)
