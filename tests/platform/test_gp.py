"""`gp` as a model of its own, and in the default blend for few labels."""

import numpy as np
import pytest

import mofkit
from mofkit.config.options import Finetune
from mofkit.inference.bundle import read_bundle
from mofkit.tracking.finding import find_bundle
from mofkit.training import few_labels, setup
from tests.platform.corpora import made_up_mofs, project_without_ray

MOFS = made_up_mofs(120)
MOFS["grade"] = np.where(MOFS["y"] > MOFS["y"].median(), "high", "low")
MOFS["bar"] = np.random.default_rng(0).uniform(1, 5, len(MOFS))
MOFS["loading"] = MOFS["bar"] * MOFS["y"]
# A random number for each length of the linker's arm, and for each small ring.
SHAPES = MOFS["mofid"].str.extract(r"O\)(C*)C1(C{1,4})").agg(" ".join, axis=1).factorize()[0]
MOFS["of_linker"] = np.random.default_rng(0).normal(size=len(MOFS))[SHAPES]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with project_without_ray(tmp_path_factory.mktemp("gp")):
        mofkit.prepare(table=MOFS, out="corpus")
        yield "corpus"


def test_it_learns_numbers_classes_and_extra_inputs_and_stores_no_row(corpus):
    options = {"target": ["loading", "grade"], "features": "bar", "pretrained": "none", "folds": 3}
    trained = mofkit.finetune(corpus=corpus, model="gp", name="alone", **options)
    assert trained.scores["loading/r2"] > 0.8 and trained.scores["grade/accuracy"] > 0.8
    _, members = read_bundle(find_bundle(trained.model))
    assert min(len(array) for name, array in members[0].items() if "amplitudes" not in name) > len(MOFS)
    model, rows = mofkit.load(trained.model), MOFS[["mofid", "bar"]]
    assert model.predict(rows[7:8])["loading"].item() == pytest.approx(
        model.predict(rows)["loading"][7], abs=1e-4
    )


def test_substructures_carry_a_label_from_a_linker_to_its_other_mofs(corpus):
    plain, compared = (
        mofkit.finetune(
            corpus=corpus,
            target="of_linker",
            model="gp",
            pretrained="none",
            folds=3,
            name=f"sizes-{sizes}",
            set={"substructures": sizes},
        )
        for sizes in (0, 5)
    )
    assert compared.scores["of_linker/mae"] < 0.7 * plain.scores["of_linker/mae"]
    [explained] = set(mofkit.explain(compared.model, mofid := MOFS["mofid"][0])["prediction"])
    assert explained == pytest.approx(mofkit.predict(compared.model, mofid)["of_linker"][0], abs=1e-4)


def test_the_default_for_few_labels_is_a_blend_that_refits_explains_and_starts_another_run(corpus):
    trained = mofkit.finetune(corpus=corpus, target="y", name="blend", refit=True, set={"epochs": 3})
    bundle = mofkit.load(trained.model).bundle
    assert [(one.blueprint.kind, one.votes) for one in bundle.blend] == [("bondnet", 1), ("gp", 3)]
    assert bundle.training_rows == len(MOFS) and trained.scores["y/r2"] > 0.7
    [explained] = set(mofkit.explain(trained.model, MOFS["mofid"][0])["prediction"])
    assert explained == pytest.approx(mofkit.predict(trained.model, MOFS["mofid"][0])["y"][0], abs=1e-4)
    options = Finetune(corpus=corpus, target="y", name="next", pretrained=trained.model)
    assert setup.finetuning_recipe(options).pretrained.blueprint.kind == "bondnet"


@pytest.mark.parametrize(
    ("options", "joins"),
    [
        ({}, True),
        ({"model": "bondnet"}, False),
        ({"pretrained": "none"}, True),
        ({"pretrained": "qmof-bandgap"}, True),
        ({"set": {"layers": 2}}, True),
        ({"pretrained": "mofkit-twins"}, False),
        ({"target": "net"}, False),
        ({"preset": "tiny"}, False),
        ({"target": "loading", "features": "bar", "set": {"increasing": True}}, False),
    ],
)
def test_it_joins_the_default_model_from_any_start(corpus, options, joins):
    options = Finetune(**{"corpus": corpus, "target": "y", "name": "new"} | options)
    assert bool(few_labels.process_beside(setup.finetuning_recipe(options))) == joins


def test_many_labels_leave_it_out_of_the_default_and_are_refused_by_name(corpus, monkeypatch):
    monkeypatch.setattr(few_labels, "JOINS_UP_TO", 50)
    monkeypatch.setattr(few_labels, "FITS_UP_TO", 50)
    options = Finetune(corpus=corpus, target="y", name="many")
    assert few_labels.process_beside(setup.finetuning_recipe(options)) is None
    with pytest.raises(mofkit.InputError, match="at most 50 training labels"):
        mofkit.finetune(corpus=corpus, target="y", name="many", model="gp")
