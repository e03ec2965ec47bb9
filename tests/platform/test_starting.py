"""Which encoder a run starts from, and which defaults it gets."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mofkit
from benchmarks.rigs.running import ROOT
from mofkit.config.options import Finetune, Tune
from mofkit.config.resolving import finetuning_config
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit.inference.bundle import read_bundle
from mofkit.runtime.storage import Location
from mofkit.tracking.finding import SHIPPED, bundles_in, shipped_models
from mofkit.training import order
from mofkit.training.balance import chances
from mofkit.training.few_labels import process_beside
from mofkit.training.identity import identify_run
from mofkit.training.job import ENDS_CYCLE, best_epoch
from mofkit.training.setup import finetuning_recipe
from mofkit_data.view_spec import ViewSpec
from tests.models.learners import learner_of
from tests.platform.corpora import corpus_of, made_up_mofs, project_without_ray

STORED = ROOT / "tests/stored/format-3"


@pytest.fixture
def recipe_of(tmp_path):
    """On a corpus of MOFids, or on one that has their structures too."""
    corpus_of(tmp_path / "mofids", made_up_mofs(100))

    def recipe(corpus="mofids", command=Finetune, **options):
        rows = {"corpus": tmp_path / "mofids", "target": "y"}
        if corpus == "structures":
            rows = {"corpus": STORED / "corpus", "target": "density"}
        return finetuning_recipe(command(**rows | {"name": "new", "storage": tmp_path / "runs"} | options))

    return recipe


@pytest.mark.parametrize(
    ("corpus", "settings", "folder"),
    [
        ("structures", {}, "1-structure"),
        ("structures", {"source": "mofid"}, "2-mofid"),
        ("mofids", {}, "2-mofid"),
    ],
)
def test_a_shipped_model_gives_the_encoder_that_fits(recipe_of, corpus, settings, folder, capsys):
    recipe = recipe_of(corpus, pretrained="qmof-bandgap", set=settings)
    assert "has seen the labels band_gap" in capsys.readouterr().err
    start = recipe.pretrained.blueprint
    network = recipe.config.blueprint(numbers=1, tokens=start.tokens, elements=start.elements).build()
    network.start_from(recipe.pretrained.weights)
    _, [shipped, *_] = read_bundle(SHIPPED / "qmof-bandgap" / folder)
    for name in ("encoders.bondnet.elements", "encoders.bondnet.rounds.3.update.weight"):
        np.testing.assert_equal(network.state_dict()[name].numpy(), shipped[name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"pretrained": "mofkit-twins", "model": "bondnet"},
            "has no bondnet encoder; it has moformer and cgcnn",
        ),
        ({"pretrained": "mofkit-twins", "model": "cgcnn"}, "reads structures, which the corpus lacks"),
        ({"pretrained": STORED / "bundles/stoich-xgb"}, "holds no network"),
        ({"pretrained": "qmof-bandgap", "set": {"layers": 1}}, "fixes model.layers at 4"),
    ],
)
def test_an_encoder_that_does_not_fit_is_refused(recipe_of, options, message):
    with pytest.raises(mofkit.InputError, match=message):
        recipe_of(**options)


@pytest.mark.parametrize("command", [Finetune, Tune])
def test_what_0_4_0_began_keeps_its_defaults(recipe_of, command, tmp_path, capsys):
    today, home = recipe_of("structures", command), Location.of(tmp_path / "runs/new")
    made_from = json.loads((STORED / "bundles/bondnet/bundle.json").read_text())["made_from"]
    # That release's settings, with the values of its `cpu` preset.
    facts = {name: value for name, value in made_from.items() if name not in ("preset", "pretrained")}
    facts |= {"model.width": 96, "model.layers": 4, "model.dropout": 0.05, "train.head": [64]}
    facts |= {"train.epochs": 40, "train.batch_size": 64, "train.learning_rate": 5e-3}
    facts |= {"train.optimiser": "muon", "train.weight_decay": 0.1}
    more = {"ensemble": 1} if command is Finetune else {"space.model.width": {"choices": [64, 96]}}
    (home / "begun/run.json").write_json({"format": 1, "facts": facts | more, "finished": command is Tune})
    resumed = recipe_of("structures", command)
    assert "0.4.0 began new" in capsys.readouterr().err
    assert (resumed.pretrained, resumed.config.train.epochs) == (None, 40)
    assert process_beside(today) and not process_beside(resumed)
    assert identify_run(home, resumed, more, command is Tune, ()).key == "begun"
    assert recipe_of("structures", command, seed=1).facts() | {"seed": 0, "split_hash": 0} == (
        today.facts() | {"split_hash": 0}
    )


@pytest.mark.parametrize("command", [Finetune, Tune])
def test_what_0_4_0_began_from_its_twins_keeps_their_vocabulary(recipe_of, command, tmp_path):
    options = {"corpus": "structures", "command": command, "pretrained": "mofkit-twins"}
    today, home = recipe_of(**options), Location.of(tmp_path / "runs/new")
    facts = replace(today, problem=today.problem.legacy()).facts() | {"pretrained_hash": "3833b8c6591d"}
    more = {"ensemble": 1} if command is Finetune else {}
    (home / "begun/run.json").write_json({"format": 1, "facts": facts | more, "finished": command is Tune})
    resumed = recipe_of(**options)
    assert identify_run(home, resumed, more, command is Tune, ()).key == "begun"
    assert len(resumed.pretrained.blueprint.tokens) == 663 != len(today.pretrained.blueprint.tokens)
    assert resumed.pretrained.weights.keys() == today.pretrained.weights.keys()


@pytest.mark.parametrize("view", ["tokens", "bond_graph"])
def test_a_family_is_the_rows_with_the_same_elements_and_net_whatever_their_linkers(view, tmp_path):
    linkers = ["[O-]C(=O)c1ccc(cc1)C(=O)[O-]", "[O-]C(=O)C#CC(=O)[O-]"]
    mofids = [f"[Zn].{linker}&&pcu.cat{count}" for count, linker in enumerate(linkers)]
    mofids += [f"[Zn].{linkers[0]}&&dia.cat0", f"[Cu].{linkers[0]}&&pcu.cat0"]
    with project_without_ray(tmp_path):
        mofkit.prepare(table=pd.DataFrame({"id": [*"abcd"], "mofid": mofids}), out="four")
        cached = cached_view(Corpus(tmp_path / "four"), ViewSpec(view, {}, False))
    assert chances([cached], np.arange(4), family_rows=1).tolist() == [0.5, 0.5, 1, 1]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=12), st.integers(1, 20), st.integers(1, 4))
def test_rows_of_large_families_take_turns_and_stay_with_their_worker(sizes, most, workers):
    families = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    chances, batch_size, epochs = np.minimum(1, most / np.array(sizes))[families], 8, 144
    turns = order.Turns(chances)
    assert turns.count == np.minimum(sizes, most).sum()
    counts = np.bincount(np.concatenate([*map(turns.rows, range(epochs))]), minlength=len(families))
    np.testing.assert_allclose(counts, chances * epochs, atol=2)
    for epoch in range(3):
        rows = turns.rows(epoch)
        steps = np.concatenate(order.epoch_order(np.ones(len(rows)), batch_size, 0, epoch))
        for lanes in (order.own_lanes(batch_size, rank, workers) for rank in range(workers)):
            own = steps[:, lanes]
            assert (
                set(rows[own[own != order.EMPTY]])
                <= set(turns.of_lanes(lanes, batch_size))
                <= set(range(len(families)))
            )


@pytest.mark.parametrize(("corpus", "reads"), [("structures", "structures"), ("mofids", "MOFids")])
def test_the_default_model_starts_from_the_base_and_says_so(recipe_of, corpus, reads, capsys):
    recipe = recipe_of(corpus)
    assert f"mofkit-base, which reads {reads} and has seen no labels" in capsys.readouterr().err
    assert (recipe.pretrained.name, recipe.pretrained.reads) == ("mofkit-base", reads)
    assert recipe_of(corpus, pretrained="none").pretrained is None
    assert recipe_of(corpus, model="moformer").pretrained is None
    assert "Starting from" not in capsys.readouterr().err


def test_without_pores_the_base_gives_every_weight_to_the_network_and_the_process(recipe_of):
    recipe = recipe_of("structures", set={"pores": False})
    assert process_beside(recipe).pretrained is recipe.pretrained and recipe.config.train.warm_up
    assert recipe_of("structures", model="gp", set={"pores": False}).pretrained.name == "mofkit-base"
    start = recipe.pretrained
    network = recipe.config.blueprint(numbers=1, elements=start.blueprint.elements).build()
    network.start_from(start.weights)
    for name, tensor in network.encoders.state_dict(prefix="encoders.").items():
        np.testing.assert_equal(tensor.numpy(), start.weights[name][: len(tensor)])


@pytest.mark.parametrize("name", [None, "mofkit-base"])
def test_beside_the_pores_a_base_gives_only_what_passes_messages(recipe_of, name):
    recipe, scratch = (recipe_of("structures", pretrained=start) for start in (name, "none"))
    start = recipe.pretrained
    network = recipe.config.blueprint(numbers=1, elements=start.blueprint.elements).build()
    own = network.encoders.state_dict(prefix="encoders.").keys()
    assert own - start.weights.keys() == {name for name in own if "of_pores" in name or "norm" in name}
    assert recipe.config == scratch.config
    assert process_beside(recipe).facts() == process_beside(scratch).facts()
    assert recipe_of("structures", model="gp").pretrained is None


def test_a_model_that_has_seen_labels_is_taken_whole(recipe_of):
    recipe = recipe_of("structures", pretrained="uptake")
    assert "encoders.bondnet.of_pores.linear.weight" in process_beside(recipe).pretrained.weights
    assert recipe.config.train.warm_up


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"preset": "tiny"}, "has no encoder of this size"),
        ({"set": {"layers": 2}}, "has no encoder of this size"),
        ({"command": Tune, "space": "space.yaml"}, "has no encoder of this size"),
        ({"target": "net"}, "has read the nets"),
    ],
)
def test_what_the_base_does_not_suit_starts_from_scratch(
    recipe_of, options, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "space.yaml").write_text("model: {width: [64, 96]}")
    assert recipe_of(**options).pretrained is None
    assert f"Starting from scratch, since mofkit-base {cause}" in capsys.readouterr().err


def test_fewer_rows_get_more_epochs_and_keep_the_end_of_a_cycle():
    few, some, many = (
        finetuning_config("bondnet", "cpu", True, rows=rows).train for rows in (100, 900, 9_000)
    )
    assert few.epochs > some.epochs > many.epochs == 40
    assert (few.keep, some.keep, many.keep) == ("ends", "ends", "best")


def test_the_encoder_learns_gently_in_the_first_cycle_and_validation_chooses_between_the_two(recipe_of):
    recipe = recipe_of(set={"epochs": 10, "learning_rate": 0.01, "head_learning_rate": 0.003})
    start = recipe.pretrained.blueprint
    blueprint = recipe.config.blueprint(numbers=1, elements=start.elements)
    rates, alone = (
        np.array([*map(learner_of(blueprint, one.config.train, steps).rates, range(steps))])
        for one, steps in ((recipe, 100), (recipe.ending_at(4), 40))
    )
    np.testing.assert_allclose(
        [rates[:40].max(0), rates[40:].max(0)], [[1e-3, 3e-3], [1e-2, 3e-3]], rtol=0.01
    )
    assert (rates[[39, 99]] < 1e-5).all()
    np.testing.assert_allclose(alone, rates[:40])
    history = [{"val_error": error, ENDS_CYCLE: ends} for error, ends in [(1, 0), (3, 1), (2, 0), (4, 1)]]
    assert [best_epoch(history[:count])["val_error"] for count in range(1, 5)] == [1, 3, 3, 3]


@pytest.mark.parametrize("name", shipped_models())
def test_a_card_names_the_labels_that_its_model_has_seen(name):
    [row] = re.findall(r"^\| Labels seen \|.*", (SHIPPED / name / "CARD.md").read_text(), re.MULTILINE)
    seen = {label for folder in bundles_in(SHIPPED / name) for label in read_bundle(folder)[0].labels_seen}
    assert all(label in row for label in seen) and ("None" in row) == (not seen)


def test_the_base_is_small():
    assert sum(file.stat().st_size for file in (SHIPPED / "mofkit-base").rglob("*")) < 4e6
