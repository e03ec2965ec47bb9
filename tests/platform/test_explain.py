"""`mofkit explain`: the shares add up, and they find a planted cause. None of it needs Ray."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem

import mofkit
from benchmarks.rigs.running import ROOT
from mofkit.explanation.shapley import shapley_values
from mofkit.inference.bundle import Member, read_bundle
from mofkit.tracking.finding import find_bundle
from mofkit_data.chem.mofid import molecule
from tests.data.crystals import as_pymatgen, small_mofs

STORED = ROOT / "tests/stored/format-4/bundles"
NITRO = "([N+](=O)[O-])"
GROUPS = [NITRO, NITRO, "", "", "", "(N)", "(O)", "(F)", "(C)", "(C(C)C)", "(C#N)", "(OC)"]
NODES = ["[Zn][O]([Zn])([Zn])[Zn]", "[Cu][Cu]", "[Co]"]
TOTALS = ["baseline", "node_share", "linker_share", "pore_share", "other_share"]


def terephthalate(node, groups):
    return "{}.[O-]C(=O)c1c{}c{}c(C(=O)[O-])c{}c1{} MOFid-v1.pcu.cat0".format(node, *groups)


def check_sums(rows):
    assert rows["error"].isna().all(), rows["error"].tolist()
    np.testing.assert_allclose(rows[TOTALS].sum(axis=1), rows["prediction"], rtol=1e-4, atol=1e-5)
    for row in rows.itertuples():
        shares = [share for block in json.loads(row.blocks) for share in block["atoms"]]
        shares += [*json.loads(row.pores).values(), *json.loads(row.others).values()]
        assert row.baseline + sum(shares) == pytest.approx(
            row.prediction, abs=1e-4 * np.abs(shares).sum() + 1e-5
        )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Models of a label that counts nitro groups, and their blend, in which the trees learnt a logarithm."""
    random = np.random.default_rng(0)
    mofids = [terephthalate(random.choice(NODES), random.choice(GROUPS, 4)) for _ in range(300)]
    table = pd.DataFrame({"mofid": mofids, "y": [1 + mofid.count(NITRO) for mofid in mofids]})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("planted"))
        mofkit.prepare(table=table, out="corpus")
        common = {"corpus": "corpus", "target": "y"}
        mofkit.finetune(name="trees", model="fingerprint-xgb", log=True, set={"epochs": 2}, **common)
        sizes = {"width": 32, "layers": 2, "epochs": 15, "run.threads": 1}
        mofkit.finetune(name="network", model="bondnet", pretrained="none", set=sizes, **common)
        (first, [weights]), (second, [trees]) = (
            read_bundle(find_bundle(name)) for name in ("network", "trees")
        )
        blend = {
            "blend": [Member.of(first, 2), Member.of(second)],
            "revisions": first.revisions | second.revisions,
        }
        first.model_copy(update=blend).write(Path("blend"), [weights, trees])
        yield table


@pytest.mark.parametrize("model", ["trees", "network", "blend"])
def test_the_shares_find_the_nitro_groups(planted, model):
    groups = [NITRO, "(N)", NITRO, "(C(C)C)"], [NITRO, NITRO, "(OC)", NITRO], ["(F)", "(N)", "(OC)", "(O)"]
    mofids = [*map(terephthalate, NODES, groups)]
    rows = mofkit.explain(model, mofids)
    check_sums(rows)
    np.testing.assert_allclose(rows["prediction"], mofkit.predict(model, mofids)["y"])
    np.testing.assert_allclose(rows["baseline"], planted["y"].mean(), rtol=0.15)
    *nitrated, harmless = (json.loads(cell)[-1] for cell in rows["blocks"])
    for linker, node_share in zip(nitrated, rows["node_share"], strict=False):
        shares, pattern = np.array(linker["atoms"]), Chem.MolFromSmarts("[N+](=O)[O-]")
        nitro = np.unique(molecule(linker["smiles"]).GetSubstructMatches(pattern))
        assert shares.argmax() in nitro
        assert shares[nitro].sum() > np.abs(np.delete(shares, nitro)).sum() + abs(node_share)
        assert shares[nitro].sum() > 2 * np.abs(harmless["atoms"]).sum()


def test_the_nearest_training_mofs_come_with_their_labels(planted, capsys):
    rows = mofkit.explain("network", planted[:10], nearest=2)
    nearest = [json.loads(cell) for cell in rows["nearest"]]
    assert all(one["label"] == planted["y"][int(one["id"]) - 1] for own in nearest for one in own)
    assert np.mean([own[1]["label"] for own in nearest] == planted["y"][:10]) >= 0.8
    assert sum(own[0]["distance"] < 0.01 for own in nearest) >= 6
    assert mofkit.explain("blend", planted[:1])["nearest"].tolist() == ["[]"]
    assert "no list of its training rows" in capsys.readouterr().err


def test_the_page_draws_each_block_and_keeps_text_as_text(planted):
    table = pd.DataFrame({"id": ["<script>a</script>", "bad"], "mofid": [planted["mofid"][0], "C1("]})
    text = mofkit.explain("network", table, out="why.html").read_text()
    assert all(words in text for words in ("<h3>Node: ", "<h3>Linker: ", "Nearest training", "no prediction"))
    assert "<script>" not in text
    with pytest.raises(mofkit.InputError, match="at most 50"):
        mofkit.explain("network", planted, out="many.html")


@pytest.mark.parametrize("model", [*sorted(STORED.iterdir()), "topology"], ids=lambda model: Path(model).name)
def test_every_kind_of_model_adds_up_in_any_cell_and_atom_order(model):
    crystal = as_pymatgen(small_mofs(1, 70)[0])
    other = (crystal * (1, 2, 1)).get_sorted_structure(key=lambda site: site.b)
    loaded = mofkit.load(model)
    features = {feature.name: feature.low for feature in loaded.bundle.features}
    rows = mofkit.explain(model, [crystal, other], feature=features, property=loaded.bundle.targets[-1].name)
    check_sums(rows)
    one, two = ([share for block in json.loads(cell) for share in block["atoms"]] for cell in rows["blocks"])
    np.testing.assert_allclose(one, two, atol=1e-3 * abs(rows["prediction"][0]))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 40), st.integers(0, 100))
def test_shapley_values_are_exact_where_only_pairs_interact(players, seed):
    pairs = np.random.default_rng(seed).normal(size=(players, players))

    def value(present):
        return 3 + ((present @ pairs) * present).sum(1, keepdims=True)

    found = shapley_values(value, players, np.array([3.0]), np.array([3 + pairs.sum()]))
    np.testing.assert_allclose(found[:, 0], (pairs.sum(0) + pairs.sum(1)) / 2, atol=1e-8)
