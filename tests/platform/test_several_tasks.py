"""Numbers and classes in one model, tasks that a setting adds, and settings that would do nothing."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import ray

import mofkit
from mofkit.config.options import PRESETS, Finetune
from mofkit.config.resolving import _model_preset, finetuning_config, flatten, pretraining_config
from mofkit.data.migrations import migrated_facts
from mofkit.inference import requests
from mofkit.inference.views import joined_views
from mofkit.reports.subject import find_subjects
from mofkit.runtime.distributed.connection import connect
from mofkit.training.blending import Scale
from mofkit.training.setup import finetuning_recipe
from mofkit.tuning.validation import Validation
from mofkit_data.crystal.cif import write_cif
from mofkit_data.view_spec import ViewSpec
from mofkit_models import placement
from mofkit_models.registry import KINDS
from tests.data.crystals import small_mofs
from tests.platform.corpora import METALS, NETS, corpus_of, made_up_mofs, problem_of

MOFS = made_up_mofs(160)
TABLE = MOFS.assign(
    gap=MOFS["y"].where(MOFS.index % 5 != 0),
    stable=MOFS["mofid"]
    .str.contains("|".join(METALS[:10]))
    .map({True: "yes", False: "no"})
    .where(MOFS.index % 7 != 0),
    early=MOFS["mofid"].str.contains("|".join(NETS[:8])).astype(int),
    with_unit=MOFS["y"].round().astype(str) + " eV",
)


def recipe_of(folder, **options):
    corpus_of(folder, TABLE)
    return finetuning_recipe(Finetune(**{"corpus": folder, "target": "gap", "name": "mixed"} | options))


def test_words_and_named_columns_are_classes_and_follow_the_numbers(tmp_path):
    problem = problem_of(
        tmp_path, TABLE, target=["stable", "gap", "early"], classes="early", unit="eV", log=True
    )
    found = [(one.name, sorted(one.classes), one.unit, one.log) for one in problem.targets]
    assert found == [
        ("gap", [], "eV", True),
        ("stable", ["no", "yes"], None, False),
        ("early", ["0", "1"], None, False),
    ]
    np.testing.assert_equal(np.isnan(problem.labels), TABLE[["gap", "stable", "early"]].isna())
    assert problem_of(tmp_path, TABLE, target="early").task == "regression"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ["gap", "with_unit"]}, "is not a number"),
        ({"target": "stable", "task": "regression"}, "is not a number"),
        ({"target": ["gap", "net"]}, "net is for --task classification, with one target"),
        ({"classes": "early"}, "early"),
        ({"classes": "gap", "task": "classification"}, "give one of them"),
        ({"model": "cg2nn", "set": {"word_dropout": 0.3}}, "word_dropout has no effect with mol2vec=true"),
        ({"model": "cg2nn", "set": {"symmetry": False, "symmetry_scale": 1}}, "symmetry_scale has no effect"),
        ({"set": {"noise": 0.1}}, "noise has no effect on MOFids"),
        ({"set": {"masked.share": 1}}, "share must be above 0 and below 1"),
        ({"model": "cg2nn", "set": {"masked.weight": 1}}, "cg2nn cannot learn the task masked"),
        (
            {"model": "fingerprint-xgb", "set": {"masked.weight": 1}},
            "only networks learn from more than labels",
        ),
    ],
)
def test_what_is_doubtful_or_would_do_nothing_is_refused(tmp_path, options, message):
    with pytest.raises(mofkit.InputError, match=message):
        recipe_of(tmp_path, **options)


def test_a_setting_counts_once_another_gives_it_an_effect(tmp_path):
    config = recipe_of(tmp_path, model="cg2nn", set={"word_dropout": 0.3, "mol2vec": False}).config
    assert config.flat()["model.word_dropout"] == 0.3


@pytest.mark.parametrize("preset", PRESETS)
def test_no_preset_has_a_setting_without_effect(preset):
    for kind in KINDS:
        config = finetuning_config(kind, preset, False, ["regression", "classification"])
        config.require_use(
            name for name, _ in flatten(_model_preset(kind, preset)) if "pretrained" not in name
        )


def test_a_setting_adds_its_task_to_pretraining():
    config = pretraining_config(["moformer", "cg2nn"], "tiny").updated({"masked.share": 0.3})
    assert config.blueprint().tasks == {
        "twins": {"projector": 64, "redundancy_weight": 0.0051},
        "masked": {"weight": 1.0, "share": 0.3},
    }


def test_a_run_of_0_4_0_is_the_same_run_without_its_settings_that_had_no_effect(tmp_path):
    recipe = recipe_of(tmp_path, model="cg2nn")
    stored = recipe.facts() | {"model.word_dropout": 0.6, "train.label_smoothing": 0.03}
    assert migrated_facts(stored, recipe.config) == recipe.facts()
    assert migrated_facts(stored | {"train.loss": "squared"}, recipe.config) != recipe.facts()


def test_trials_are_judged_on_numbers_and_classes_alike(tmp_path):
    problem = recipe_of(tmp_path, target=["gap", "stable"]).problem
    validation = Validation(Scale.of(problem, problem.splits))
    gaps, classes = np.nan_to_num(validation.labels).T
    exact = np.column_stack([gaps + 0.25, 50 * np.eye(len(problem.targets[1].classes))[classes.astype(int)]])
    assert validation.error(validation.means(exact)) == pytest.approx(0.125 * validation.unit)
    assert (
        validation.error(np.full(exact.shape, np.nan))
        == validation.error(validation.guess)
        > 0.4 * validation.unit
    )


def test_a_row_of_several_views_has_the_faults_and_traits_of_each():
    records = pa.table({"id": ["a", "b"], "mofid": ["CC1=NC=C[N]1.[Zn]&&sod.cat0", "no MOF"]})
    tables = {name: ViewSpec(name)(records) for name in ("bond_graph", "tokens")}
    good, bad = joined_views(tables).to_pylist()
    assert "net sod" in good["tokens"] and "sod" in good["tokens_view"]["tokens"]
    assert {"element Zn", "token [Zn]"} <= set(good["traits"]) and good["error"] is None and bad["error"]
    unreadable = joined_views(tables | {"stoichiometry": ViewSpec("stoichiometry")(records)})
    assert unreadable["error"].null_count == 0


@pytest.mark.parametrize(
    ("model", "settings"), [("bondnet", {"masked.weight": 0.1}), ("fingerprint-xgb", {})]
)
def test_numbers_and_classes_go_from_training_to_a_report_and_a_server(laptop, model, settings):
    TABLE.to_csv("table.csv", index=False)
    mofkit.prepare(table="table.csv", out="corpus")
    trained = mofkit.finetune(
        corpus="corpus",
        target=["stable", "gap", "early"],
        classes="early",
        model=model,
        preset="tiny",
        set={"threads": 1} | settings,
        name=f"mixed-{model}",
    )
    scores = trained.scores
    assert scores["gap/mae"] < 0.7 * scores["gap/guess_mae"]
    assert min(scores["stable/mcc"], scores["early/mcc"]) > 0.3
    assert ("best_val_masked_accuracy" in scores) == bool(settings)

    answer = requests.answer(mofkit.load(trained.model), TABLE[["id", "mofid"]])
    assert (answer["gap_lo"] < answer["gap"]).all() and (answer["stable"] == TABLE["stable"]).mean() > 0.6
    for name in ("stable", "early"):
        np.testing.assert_allclose([*answer[f"{name}_probability"] + answer[f"{name}_2_probability"]], 1)

    [subject] = find_subjects(trained.model)
    for target in subject.bundle.targets[1:]:
        counts = TABLE[target.name].dropna().astype(str).value_counts()
        assert subject.class_sizes(target, "all").to_dict() == counts.to_dict()
    if not settings:
        page = mofkit.report(trained.model, out="report.html").read_text()
        assert all(title in page for title in ("Parity", "Classes: stable", "Classes: early"))


def test_a_ray_task_does_not_even_look_for_a_gpu(project):
    connect()
    looked = ray.remote(max_calls=1)(lambda: (placement.usable_gpu(), "mofkit_models.device" in sys.modules))
    assert ray.get(looked.remote()) == (None, False)


def test_charges_in_cifs_are_targets_and_not_needed_to_predict(laptop):
    mofs = small_mofs(24, 70)
    (laptop / "cifs").mkdir()
    for number, mof in enumerate(mofs):
        # Far from mofkit's own, in which oxygen is negative and hydrogen positive.
        charged = replace(mof, charges=np.where(mof.numbers == 1, 0, 2.5))
        (laptop / f"cifs/{number}.cif").write_text(write_cif(charged))
    table = pd.DataFrame({"id": map(str, range(len(mofs))), "atoms": map(len, mofs)})
    mofkit.prepare(table=table, cifs="cifs", identify=False, out="corpus")
    settings = {"threads": 1, "pores": False, "electrostatics.weight": 1, "epochs": 1, "learning_rate": 1e-6}
    trained = mofkit.finetune(
        corpus="corpus", target="atoms", model="bondnet", preset="tiny", set=settings, name="charged"
    )
    assert trained.scores["best_val_charge_mae"] == pytest.approx(2.5, abs=1)
    model = mofkit.load(trained.model)
    assert [reading.name for reading in model.bundle.readings] == ["bond_graph"]
    with_charges, without = model.predict([laptop / "cifs/0.cif", write_cif(mofs[0])])["atoms"]
    assert with_charges == pytest.approx(without)
