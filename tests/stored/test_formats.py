"""What users stored with each release still opens, and a newer format gets a clear message."""

import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest

import mofkit
from mofkit.config.formats import VERSIONS
from mofkit.config.settings import Finetuning
from mofkit.data.corpus.store import Corpus
from mofkit.inference.bundle import LANDMARKS_FILE, read_bundle
from mofkit.inference.domain import Domain
from mofkit.runtime.storage import Location
from mofkit.tracking.finding import SHIPPED
from mofkit.training import checkpoint
from mofkit.tuning.study import open_study
from mofkit_models.registry import KINDS
from tests.models.learners import learner_of

FORMATS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    copy = shutil.copytree(request.param, tmp_path / "stored")
    monkeypatch.setenv("MOFKIT_STUDY_URI", f"sqlite:///{copy}/study.db")
    return copy


def study_of(stored):
    [name] = optuna.get_all_study_names(f"sqlite:///{stored}/study.db")
    return open_study(name)


@pytest.mark.parametrize(
    ("stored", "kind"),
    [(folder, bundle.name) for folder in FORMATS for bundle in sorted(folder.glob("bundles/*"))],
    indirect=["stored"],
    ids=lambda value: Path(value).name,
)
def test_a_bundle_predicts_on_a_corpus_what_it_did(stored, kind):
    expected = json.loads((stored / "expected.json").read_text())[kind]
    assert np.nanstd(expected["density"]) > 0
    predicted = mofkit.predict(stored / "bundles" / kind, stored / "corpus")
    for column, values in expected.items():
        np.testing.assert_allclose(predicted[column], values, atol=1e-4)


def test_todays_format_is_stored_for_every_kind_of_model():
    assert FORMATS[-1].name == f"format-{VERSIONS['bundle']}"
    assert {bundle.name for bundle in FORMATS[-1].glob("bundles/*")} >= set(KINDS)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_older_bundle_keeps_its_limit_on_disagreement_and_gains_no_other(version, tmp_path):
    folder = shutil.copytree(
        Path(__file__).with_name(f"format-{version}") / "bundles/bondnet", tmp_path / "old"
    )
    content = json.loads((folder / "bundle.json").read_text())
    content["calibration"]["variance_limit"] = 0.25
    (folder / "bundle.json").write_text(json.dumps(content))
    bundle, _ = read_bundle(folder)
    assert bundle.domain == Domain(variance_limit=0.25)
    assert (bundle.revisions, bundle.outdated_views) == ({"bond_graph": 1}, ["bond_graph"])


def test_a_bundle_without_its_landmarks_is_damaged(tmp_path):
    bundle = shutil.copytree(SHIPPED / "hmof-uptake/2-mofid", tmp_path / "bundle")
    (bundle / LANDMARKS_FILE).unlink()
    with pytest.raises(mofkit.InputError, match=r"damaged.*landmarks"):
        mofkit.load(bundle)


def test_a_corpus_keeps_its_labels(stored):
    corpus = Corpus(stored / "corpus")
    assert len(corpus) == len(corpus.index) == 24
    assert corpus.labels["density"].null_count == 0


def test_a_checkpoint_restores_the_network_and_its_optimiser(stored):
    state, (bundle, _) = (
        checkpoint.read_latest(Location.of(stored / "checkpoint")),
        read_bundle(stored / "bundles/moformer"),
    )
    settings = Finetuning(optimiser=bundle.made_from["train.optimiser"])
    learner = learner_of(bundle.blueprint, settings, 150)
    learner.restore(state)
    assert len(state.history) == state.step > 0
    np.testing.assert_equal(learner.weights(), state.network)
    np.testing.assert_equal(learner.optimiser_state(), state.optimiser)


def test_a_study_keeps_its_trials(stored):
    assert study_of(stored).best_trial.user_attrs["settings"]["model.depth"] == 1


def test_newer_formats_ask_for_an_upgrade(stored, monkeypatch):
    for file in (stored / "corpus/manifest.json", stored / "bundles/cgcnn/bundle.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    study_of(stored).set_user_attr("format", 99)
    with monkeypatch.context() as later:
        later.setitem(VERSIONS, "checkpoint", 99)
        checkpoint.Checkpoint(step=10**6).write(Location.of(stored / "checkpoint"))
    for opening in (
        lambda: Corpus(stored / "corpus"),
        lambda: mofkit.load(stored / "bundles/cgcnn"),
        lambda: study_of(stored),
        lambda: checkpoint.read_latest(Location.of(stored / "checkpoint")),
    ):
        with pytest.raises(mofkit.InputError, match=r"format 99.*upgrade mofkit"):
            opening()


def test_a_bundle_can_name_no_code_to_run(stored):
    file = stored / "bundles/cgcnn/bundle.json"
    text = file.read_text()
    for name in ('"cgcnn"', '"crystal_graph"'):
        file.write_text(text.replace(name, '"os:abort"'))
        with pytest.raises(mofkit.InputError, match="os:abort"):
            mofkit.load(file.parent)
