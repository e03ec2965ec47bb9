import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mofkit
from benchmarks.rigs.running import ROOT, run
from mofkit.config.options import Finetune
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.problem import labelled_problem
from mofkit.tracking.finding import SHIPPED
from tests.platform.corpora import project_without_ray

BDC, BDC_ANION = "OC(=O)c1ccc(cc1)C(=O)O", "[O-]C(=O)c1ccc(cc1)C(=O)[O-]"
BTC_ANION = "[O-]C(=O)c1cc(cc(c1)C(=O)[O-])C(=O)[O-]"
GROUPS = ["F", "Cl", "Br", "C", "CC", "N", "OC", "C#N"]
LINKERS = [
    f"[O-]C(=O)c1cc({one})c(cc1{other})C(=O)[O-]" for one, other in product(GROUPS, GROUPS) if one <= other
]
# In this made-up table the node decides the net, and the net and the linker's size the labels.
NETS = {"Zn4O": "pcu", "[Zn]": "dia", "[Cd]": "dia", "Cu-paddlewheel": "sql"}
GAINS = {"pcu": 1.0, "dia": 3.0, "sql": 2.0}


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    rows = [
        (f"{node}.{linker}&&{net}.cat0", net, len(linker)) for node, net in NETS.items() for linker in LINKERS
    ]
    rows += [(f"Zn4O.{linker}&&pcu.cat1", "pcu", len(linker)) for linker in LINKERS[:20]]
    rows += [(f"Zn4O.{linker}&&dia.cat0", "dia", len(linker)) for linker in LINKERS[:12]]
    rows += [(f"[Co].{BDC}&&UNKNOWN.cat0", "pcu", 20), (f"[Ni].{BDC}&&rtl.cat0", "pcu", 20)]
    table = pd.DataFrame([(mofid, GAINS[net] + size / 10, size / 40) for mofid, net, size in rows])
    table.columns = ["mofid", "high", "low"]
    table["split"] = [("test", "val", *["train"] * 5)[row % 7] for row in range(len(table))]
    with project_without_ray(folder := tmp_path_factory.mktemp("topology")):
        table.to_csv("made-up.csv", index_label="id")
        mofkit.prepare(table="made-up.csv", out="made-up")
        yield str(folder / "made-up")


@pytest.fixture(scope="module")
def uptake(made_up):
    settings = {"preset": "tiny", "set": {"threads": 1}, "model": "fingerprint-xgb"}
    return mofkit.finetune(corpus=made_up, target=["high", "low"], name="made-up-uptake", **settings).model


@pytest.mark.parametrize("split", [{"folds": 3}, {"split_column": "split"}])
def test_a_combination_counts_once_for_each_net_and_stays_on_one_side(made_up, split):
    corpus = Corpus(made_up)
    problem = labelled_problem(
        corpus, Finetune(corpus=made_up, name="n", target="net", rare_class=1, **split)
    )
    assert problem.targets[0].classes == ["dia", "pcu", "sql"]
    assert np.isfinite(problem.labels).sum() == len(NETS) * len(LINKERS) + 12
    blocks = np.array([mofid.split()[0] for mofid in corpus.index["mofid"].to_pylist()])
    for one in problem.splits:
        sides = [set(blocks[rows]) for rows in (one.train, one.val, one.test)]
        assert sum(map(len, sides)) == len(set.union(*sides))


def test_cg2nn_learns_nets_and_can_serve_a_screen(made_up, uptake):
    settings = {"preset": "tiny", "set": {"threads": 1}, "model": "cg2nn"}
    trained = mofkit.finetune(corpus=made_up, target="net", rare_class=1, name="made-up-nets", **settings)
    assert trained.scores["net/accuracy"] > 0.75 > trained.scores["net/guess_accuracy"]
    rows = mofkit.screen(nodes=list(NETS), linkers=BDC, model=uptake, property="high", topology=trained.model)
    assert rows["net"].tolist() == list(NETS.values())


def test_a_users_model_offers_only_nets_that_fit_and_names_one_that_it_never_saw(made_up, capsys):
    settings = {"preset": "tiny", "set": {"threads": 1, "epochs": 1}, "model": "fingerprint-xgb"}
    trained = mofkit.finetune(corpus=made_up, target="net", name="made-up-fit", **settings)
    assert "In 12 rows the net is not a single-node net of the blocks" in capsys.readouterr().err
    texts = [f"Zn4O.{LINKERS[0]}", "Cu-paddlewheel.BDC", "Cu-paddlewheel.BTC", "Zn4O.BTC.MTB.TCPP"]
    rows = mofkit.predict(trained.model, texts)
    assert rows["net"][:2].tolist() == ["pcu", "sql"] and rows["net"][2] in ("tbo", "pto")
    assert "dia" not in rows[["net", "net_2", "net_3"]].to_numpy()
    assert pd.isna(rows["net"][3]) and rows["net_other_probability"][3] == 1 and "no net" in rows["note"][3]


def test_a_network_and_a_run_from_before_a_setting_came_are_taken_up(made_up):
    options = {"corpus": made_up, "target": "high", "name": "made-up-later", "preset": "tiny"}
    options |= {
        "pretrained": str(ROOT / "tests/stored/format-2/bundles/cg2nn"),
        "set": {"threads": 1, "epochs": 1},
    }
    first = mofkit.finetune(**options)
    [file] = Path("runs/made-up-later").glob("*/run.json")
    record = json.loads(file.read_text())
    assert record["facts"].pop("model.mol2vec") is False
    file.write_text(json.dumps(record))
    file.parent.rename(file.parent.with_name("0123456789"))
    assert mofkit.finetune(**options).model == first.model


def test_the_shipped_model_knows_famous_mofs():
    famous = {
        f"Zn4O.{BDC}": "pcu",
        f"[Cu][Cu].{BTC_ANION}": "tbo",
        f"Zr6.{BDC}": "fcu",
        f"Al-rod.{BDC}": "rna",
    }
    assert mofkit.predict("topology", list(famous))["net"].tolist() == list(famous.values())
    assert sum(file.stat().st_size for file in (SHIPPED / "topology").rglob("*")) <= 7e6


def test_neither_the_drawing_nor_a_given_net_changes_a_prediction():
    texts = [f"Zn4O.{BDC}", f"{BDC_ANION}.[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.dia.cat2"]
    rows = mofkit.predict("topology", texts).drop(columns="id")
    assert rows.iloc[0].equals(rows.iloc[1]) and rows["in_domain"].all()
    assert (
        rows["note"][0].startswith("QMOF or CoRE MOF has these blocks in pcu") and ";" not in rows["note"][0]
    )


def test_screening_is_the_two_models_predictions_put_together(uptake):
    nets = ["pcu", "dia", "sql"]
    rows = mofkit.screen(
        nodes=["[Zn]", "[Cd]"],
        linkers=LINKERS[:5],
        model=uptake,
        property="high",
        minus="low",
        nets=nets,
        min_probability=0,
    )
    places = ["net", "net_2", "net_3"]
    chances, values = (
        rows[[place + part for place in places]].to_numpy() for part in ("_probability", "_value")
    )
    for place, value in zip(places, values.T, strict=True):
        alone = mofkit.predict(uptake, (rows["id"] + "&&" + rows[place] + ".cat0").tolist())
        np.testing.assert_allclose(value, alone["high"] - alone["low"])
    topology = mofkit.predict("topology", rows["id"].tolist())
    among = topology["net"].isin(nets)
    assert among.any() and (np.diff(chances) <= 0).all()
    np.testing.assert_allclose(chances[among, 0], topology["net_probability"][among])
    expected = {"best": values.max(1), "likeliest": values[:, 0], "mean": np.average(values, 1, chances)}
    for way, value in expected.items():
        np.testing.assert_allclose(rows[way], value)
        assert rows[f"{way}_rank"].tolist() == rows[way].rank(method="first", ascending=False).tolist()
        assert (rows[f"{way}_lo"] < rows[way]).all() and (rows[way] < rows[f"{way}_hi"]).all()
    assert (rows["best_net"] == "dia").all()


def test_a_net_with_few_training_rows_is_out_of_domain(uptake):
    def screened(net):
        return mofkit.screen(f"[Zn].{LINKERS[0]}", model=uptake, property="high", nets=net).iloc[0]

    assert screened("dia")["in_domain"]
    assert not screened("sql")["in_domain"] and "saw sql in only" in screened("sql")["note"]


def test_an_acid_is_screened_as_its_anion_and_a_bad_row_keeps_its_place(uptake):
    texts = [f"Zn4O.{BDC}", "Zn4O.C1CC(", BDC, f"Zn4O.{BDC_ANION}", f"Zn4O.{max(LINKERS, key=len)}"]
    rows = mofkit.screen(texts, model=uptake, property="high", lowest=True, nets=["pcu", "dia"])
    assert rows["id"].tolist() == texts and rows["best"][0] == rows["best"][3]
    assert rows["best_rank"].fillna(0).tolist() == [1, 0, 0, 2, 3] and rows["best_net"][0] == "pcu"
    assert "not valid SMILES" in rows["error"][1] and "no metal" in rows["error"][2]


def test_the_command_on_ray_gives_the_same_rows_and_a_plot(uptake, tmp_path):
    (tmp_path / "linkers.smi").write_text("".join(f"{linker}\n" for linker in [*LINKERS, "C1CC("]))
    crossed = ["--nodes", "Zn4O", "[Zn]", "--linkers", tmp_path / "linkers.smi", "--nets", "pcu", "dia"]
    files = ["--out", tmp_path / "out.parquet", "--plot", tmp_path / "nets.svg"]
    done = run("mofkit", "screen", "--model", uptake, "--property", "high", *crossed, *files, "--ray")
    here = mofkit.screen(
        nodes=["Zn4O", "[Zn]"],
        linkers=[*LINKERS, "C1CC("],
        nets=["pcu", "dia"],
        model=uptake,
        property="high",
    )
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), here)
    assert (
        "no catenation" in done.stderr and "Spearman" in done.stderr and "pcu is higher in 0%" in done.stderr
    )
    assert "most likely polymorph" in (tmp_path / "nets.svg").read_text()


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"property": None}, "name a --property"),
        ({"nets": "pcv"}, "did you mean 'pcu'"),
        ({"nodes": "Zn4O"}, "go together"),
        ({"nodes": "Zn4O", "linkers": "lost.smi"}, "no list of blocks"),
        ({"model": "topology"}, "no quantity"),
        ({"plot": "nets.doc"}, "must end in"),
        ({"inputs": []}, "give combinations"),
    ],
)
def test_a_wrong_call_names_its_cause(uptake, wrong, cause):
    with pytest.raises(mofkit.InputError, match=cause):
        mofkit.screen(**{"inputs": f"Zn4O.{BDC}", "model": uptake, "property": "high"} | wrong)
