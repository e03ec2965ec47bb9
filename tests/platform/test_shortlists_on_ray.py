"""Ray's workers give the shortlists, scores and explanations that one process does."""

import json

import pandas as pd
import pytest

import mofkit

FEATURE = "largest_cavity_diameter"


def test_a_folder_with_a_table_of_extra_inputs(ensemble, cifs, labels, tmp_path):
    some = labels[:20].astype({FEATURE: float, "density": float})
    table = pd.concat([some, some.assign(**{FEATURE: some[FEATURE] + 1})])[["id", FEATURE, "split"]]
    table.to_csv(tmp_path / "inputs.csv", index=False)
    files = [cifs / f"{name}.cif" for name in labels["id"][:24]]
    options = {"features": tmp_path / "inputs.csv", "property": "void_fraction", "best": 7}
    options["where"] = "split == 'train' and density < 2"
    mofkit.predict(ensemble.model, files, ray=True, out=tmp_path / "best.parquet", **options)
    best = pd.read_parquet(tmp_path / "best.parquet")

    table = table.merge(some[["id", "density"]]).query("split == 'train' and density < 2")
    table["cif"] = [(cifs / f"{name}.cif").read_text() for name in table["id"]]
    expected = mofkit.predict(ensemble.model, table, keep=FEATURE).nlargest(7, "void_fraction")
    assert best["id"].tolist() == expected["id"].tolist()
    for name in ("void_fraction", FEATURE):
        assert best[name].tolist() == pytest.approx(expected[name].tolist(), abs=1e-4)


def test_scores_and_explanations(ensemble, corpus, cifs, labels):
    scores = mofkit.evaluate(ensemble.model, corpus=corpus, split_column="split", ray=True)
    errors = scores.set_index(["target", "subset"])["mae"]
    assert errors["void_fraction", "all"] == pytest.approx(ensemble.scores["void_fraction/mae"], rel=1e-3)
    file = cifs / f"{labels['id'][2]}.cif"
    [row] = mofkit.explain(ensemble.model, file, feature={FEATURE: 9}, ray=True).to_dict("records")
    assert row["prediction"] == pytest.approx(
        row["baseline"] + sum(row[n] for n in row if n.endswith("_share"))
    )
    assert FEATURE in json.loads(row["others"])
    assert "void_fraction" in json.loads(row["pores"])
    assert json.loads(row["nearest"])[0]["id"] == file.stem
