"""`mofkit evaluate`, on trees that train without Ray."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mofkit
from tests.platform.corpora import made_up_mofs


@pytest.fixture(scope="module")
def mofs():
    table = made_up_mofs(150)
    sizes = np.where(table["y"] > table["y"].median(), "long", "short")
    return table.assign(size=sizes, split=["train", "val", "train", "test", "train"] * 30)


@pytest.fixture(scope="module")
def trained(mofs, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("evaluate"))
        mofkit.prepare(table=mofs, out="corpus")
        options = {"model": "fingerprint-xgb", "split_column": "split", "set": {"model.epochs": 1}}
        yield mofkit.finetune(corpus="corpus", target=["y", "size"], name="length", **options)


def test_the_test_rows_get_the_scores_of_finetune(trained, capsys):
    scores = mofkit.evaluate("length", corpus="corpus", split_column="split").set_index(["target", "subset"])
    for key in ("y/mae", "y/mae_lo", "y/coverage", "y/rows", "size/accuracy"):
        target, name = key.split("/")
        assert scores.loc[(target, "all"), name] == pytest.approx(trained.scores[key])
    assert scores.loc["y"].drop("all")["rows"].sum() == 30
    assert "None of these MOFs was among the training rows of length/1" in capsys.readouterr().err


def test_training_rows_are_found_under_other_names(trained, mofs, capsys):
    renamed = mofs[:100].assign(id=[f"new{row}" for row in range(100)]).rename(columns={"y": "measured"})
    renamed.loc[0, "measured"] = None
    mofkit.prepare(table=renamed, out="renamed")
    scores = mofkit.evaluate("length", corpus="renamed", target="y=measured", report="y.html")
    predicted = mofkit.predict("length", renamed, keep=True)
    errors = (predicted["y"] - predicted["measured"]).abs()
    unseen = renamed["split"] == "test"
    expected = {
        "all": errors.mean(),
        "in domain": errors[unseen & predicted["in_domain"]].mean(),
        "out of domain": errors[unseen & ~predicted["in_domain"]].mean(),
        "not in training": errors[unseen].mean(),
    }
    assert dict(zip(scores["subset"], scores["mae"], strict=True)) == pytest.approx(
        pd.Series(expected).dropna().to_dict()
    )
    said, page = capsys.readouterr().err, Path("y.html").read_text()
    assert all("79 of these 99 rows were among the training rows" in text for text in (said, page))
    assert scores["subset"][0] == "not in training" and "y, on 20 test rows" in said
    parity = re.search(r"<h3>Parity</h3>.*?</svg>", page, re.DOTALL)[0]
    assert 20 <= parity.count("<use ") < 50
    assert not Path("renamed/views").exists()


def test_classes_match_in_any_spelling_and_a_missing_column_is_named(trained, mofs, capsys):
    table = mofs[mofs["split"] == "test"].drop(columns="y")
    table["size"] = ["medium", *table["size"].str.upper()[1:]]
    mofkit.prepare(table=table, out="classes")
    scores = mofkit.evaluate(mofkit.models("export", "length", "exported"), corpus="classes")
    assert scores.loc[0, ["target", "rows"]].tolist() == ["size", 29]
    assert scores["accuracy"][0] == pytest.approx(trained.scores["size/accuracy"], abs=0.04)
    said = capsys.readouterr().err
    assert "Leaving out 1 row" in said
    assert "has no list of its training rows" in said
    with pytest.raises(mofkit.InputError, match="--target band_gap=COLUMN"):
        mofkit.evaluate("qmof-bandgap", corpus="classes")
