"""Which stored run a command takes up, after an upgrade too."""

import json
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

import mofkit
from benchmarks.rigs.running import ONE_THREAD
from mofkit.config.options import Finetune
from mofkit.data import migrations
from mofkit.runtime.locking import exclusive
from mofkit.runtime.storage import Location
from mofkit.training import identity
from mofkit.training.session import open_session
from mofkit.training.setup import finetuning_recipe
from tests.platform.corpora import corpus_of, made_up_mofs

MOFS = made_up_mofs(100)
DECAY = {"space.train.weight_decay": {"low": 0.01, "high": 1}}


@pytest.fixture
def home(tmp_path):
    return Location.of(tmp_path / "runs/gap")


def options_for(tmp_path, table=MOFS, **options):
    corpus_of(tmp_path / "corpus", table)
    return {"corpus": tmp_path / "corpus", "target": "y", "name": "gap"} | options


def recipe_for(*arguments, **options):
    return finetuning_recipe(Finetune(**options_for(*arguments, **options)))


def store(home, recipe, **record):
    (home / "stored" / "run.json").write_json({"format": 1, "facts": recipe.facts()} | record)


def found(home, recipe, more_facts=(), extends=False):
    return identity.identify_run(home, recipe, dict(more_facts), extends, list(DECAY))


def test_other_code_or_views_train_a_finished_run_again_and_resume_an_unfinished_one(
    home, tmp_path, monkeypatch
):
    recipe = recipe_for(tmp_path)
    revision, view = found(home, recipe).revision, type(recipe.readings()[0].view)
    for change in ((identity, "code_version", lambda: "9.0"), (view, "revision", 99)):
        store(home, recipe, finished=True, revision=revision)
        assert found(home, recipe).key == "stored"
        with monkeypatch.context() as upgraded:
            upgraded.setattr(*change)
            assert found(home, recipe).key != "stored"
            store(home, recipe, finished=False, revision=revision)
            assert found(home, recipe).key == "stored"


def test_what_0_4_0_began_goes_on_with_its_split_and_its_space(home, tmp_path):
    recipe = recipe_for(tmp_path)
    old = replace(recipe, problem=recipe.problem.legacy())
    assert old.problem.split_hash != recipe.problem.split_hash
    store(home, old, finished=False)
    assert found(home, recipe).recipe.problem.split_hash == old.problem.split_hash
    assert found(home, recipe_for(tmp_path, split="metal")).key != "stored"

    store(home, old, finished=True)
    assert found(home, recipe).recipe.problem.split_hash == recipe.problem.split_hash
    sweep = found(home, recipe, DECAY, extends=True)
    assert (sweep.key, sweep.recipe.problem.split_hash) == ("stored", old.problem.split_hash)
    assert not DECAY.keys() & sweep.facts.keys()


@pytest.mark.parametrize(
    ("labels", "task", "resumes"),
    [
        (["Zn", "Cu", "open", "Open"], "classification", True),
        (["Co", "CO", "Zn", "Zn"], "classification", False),
        (["1", "1.0", "2", "2"], "classification", False),
        ([*range(47), 99_999, 99_999, 99_999], "regression", False),
    ],
)
def test_weights_that_0_4_0_fitted_to_misread_labels_are_not_resumed(home, tmp_path, labels, task, resumes):
    recipe = recipe_for(tmp_path, MOFS.assign(y=labels * (100 // len(labels))), task=task)
    facts = replace(recipe, problem=recipe.problem.legacy()).facts()
    store(home, recipe, finished=False, facts={name: facts[name] for name in facts if name != "outliers"})
    assert (found(home, recipe).key == "stored") == resumes


def test_a_run_of_0_4_0_keeps_the_tokens_that_its_weights_have(project):
    MOFS.to_csv("tokened.csv", index=False)
    corpus = mofkit.prepare(table="tokened.csv", out="tokened")
    options = Finetune(corpus="tokened", target="y", model="moformer", name="tokened", **ONE_THREAD)
    recipe = finetuning_recipe(options)
    old = replace(recipe, problem=recipe.problem.legacy())
    store(Location.of("runs/tokened"), old, finished=False, run_id=None)
    view, tokens = corpus.location / "views" / migrations.TOKENS, [[name] for name in MOFS["id"]]
    rows = {"tokens": tokens, "size": [1] * 100, "error": pa.nulls(100, pa.string())}
    (view / "00000.parquet").write_table(pa.table(rows))
    (view / "manifest.json").write_json({})
    with open_session(options, recipe, {}, models=1) as session:
        assert session.recipe.plan().bundle.blueprint.tokens == sorted(
            MOFS["id"][old.problem.splits[0].train]
        )


def test_a_sweep_runs_once_at_a_time_and_newer_code_trains_its_winner_again(corpus, monkeypatch):
    options = {"corpus": corpus, "target": "density", "model": "stoich-xgb", "name": "aging", "trials": 1}
    options["folds"] = 1
    first = mofkit.tune(**options, **ONE_THREAD)
    [lock], [record] = Path("runs/aging").glob(".*.lock"), Path("runs/aging").glob("*/run.json")
    with exclusive(Location.of(lock), ""), pytest.raises(mofkit.InputError, match="aging is already running"):
        mofkit.tune(**options, **ONE_THREAD)
    assert json.loads(record.read_text())["finished"]

    monkeypatch.setattr(identity, "code_version", lambda: "9.0")
    models = [mofkit.tune(**options, **ONE_THREAD).model for _ in range(2)]
    assert [first.model, *models] == ["aging/1", "aging/2", "aging/2"]
    weights = record.parent.rglob("weights.safetensors")
    assert sum("baseline" not in str(file) for file in weights) == 2
