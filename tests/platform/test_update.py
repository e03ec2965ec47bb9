"""`prepare --update` loses no label and no view, and parses and views only what is new."""

import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mofkit
from benchmarks.rigs.running import ROOT
from mofkit.data.corpus import joining, parsing, viewing, writing
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit_data.crystal.cif import write_cif
from mofkit_data.records import read_mof
from mofkit_data.view_spec import ViewSpec
from mofkit_data.views.stoichiometry import Stoichiometry
from mofkit_data.views.tokens import Tokens
from tests.data.crystals import rewritten, small_cifs, small_mofs
from tests.platform.test_corpus_safety import OLD, chain_mofids, chains, stop_at_each_step, viewed, write

ELEMENTS = ViewSpec("stoichiometry")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Without Ray, even if another test has started it, and with two rows in a shard."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(joining.Sources, "need_ray", lambda _: False)
    monkeypatch.setattr(viewing, "needs_ray", lambda *_: False)
    monkeypatch.setattr(writing, "SHARD_ROWS", 2)


def spied(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *some, **named: calls.append(some) or function(*some, **named))
    return calls


def prepared(text):
    """A corpus with the rows of this table, each id a MOF of its own."""
    Path("first.csv").write_text(text)
    table = pd.read_csv("first.csv", dtype=str)
    return mofkit.prepare(
        table=table.assign(mofid=chain_mofids(table["id"].factorize()[0] + 1)), out="corpus"
    )


def updated(text=None, **options):
    if text:
        Path("new.csv").write_text(text)
    return mofkit.prepare(out="corpus", update=True, table=text and "new.csv", identify=False, **options)


def cells(corpus):
    return " ".join(",".join(cell or "" for cell in row.values()) for row in corpus.labels.to_pylist())


def save(folder, **texts):
    Path(folder).mkdir(exist_ok=True)
    for name, text in texts.items():
        Path(folder, f"{name}.cif").write_text(text)


def assert_views_are_true(corpus):
    fresh = pa.concat_tables(map(ELEMENTS, corpus.records()))
    cached = cached_view(corpus, ELEMENTS).read(np.arange(len(corpus)))
    assert cached.to_pylist() == fresh.select(cached.column_names).to_pylist()


@pytest.mark.parametrize(
    ("table", "overwrite", "expected", "replaced"),
    [
        ("id,y\nd,4", False, "a,1,x b,2,x c,3,z d,4,", []),
        ("Name;Y\nD.cif;4,5\na;\nb;n/a", False, "a,1,x b,2,x c,3,z d,4.5,", []),
        ("id,w\nb,7", False, "a,1,x, b,2,x,7 c,3,z, d,,,", []),
        ("id,y\na,1.0\nb,2.5", False, "a,1,x b,2,x c,3,z d,, b,2.5,x", []),
        ("id,y\nd,4\nd,5", False, "a,1,x b,2,x c,3,z d,4, d,5,", []),
        ("id,y\nb,2.5", True, "a,1,x b,2.5,x c,3,z d,,", [["b", "y", "2", "2.5"]]),
        ("id,y\na,1\nb,2.5\nc,3\nd,4", False, "a,1,x b,2.5,x c,3,z d,4,", [["b", "y", "2", "2.5"]]),
        ("id,y\na,1\nb,2.5\nb,2\nc,3", False, "a,1,x b,2,x c,3,z d,, b,2.5,x", []),
    ],
)
def test_labels_fill_blanks_or_are_replicates_or_corrections(table, overwrite, expected, replaced):
    prepared("id,y,kind\na,1,x\nb,2,x\nc,3,z\nd,,")
    corpus = updated(table, overwrite=overwrite)
    assert cells(corpus) == expected
    assert [[*row.values()] for row in corpus.listed("replaced.csv")] == replaced
    index = corpus.index.to_pandas()
    assert (index.groupby("id")[["group", "mofid"]].nunique() == 1).all(axis=None)
    assert pa.concat_tables(corpus.records())["mofid"].to_pylist() == index["mofid"].tolist()
    assert updated(table, overwrite=overwrite).hash == corpus.hash


def test_a_correction_that_was_taken_for_a_replicate_can_be_made_again(capsys):
    prepared("id,y\na,15\nb,2")
    updated("id,y\na,1.5")
    assert "--overwrite" in capsys.readouterr().err
    assert cells(updated("id,y\na,1.5", overwrite=True)) == "a, b,2 a,1.5"
    assert Path("corpus/replaced.csv").read_text().splitlines()[1] == "a,y,15,"


def test_the_points_of_an_isotherm_are_told_apart_by_their_pressure():
    prepared("id,p,q\na,1,0.1\na,2,0.2\nb,1,\nb,2,")
    with pytest.raises(mofkit.InputError, match="fits 2 rows"):
        updated("id,q\nb,0.4")
    assert cells(updated("id,p,q\nb,2,0.4\na,3,0.3")) == "a,1,0.1 a,2,0.2 b,1, b,2,0.4 a,3,0.3"
    assert updated("id,split\nb,test").labels["split"].to_pylist() == [None, None, "test", "test", None]


def test_no_label_is_ever_lost():
    random, given = np.random.default_rng(0), set()
    prepared("id,y,z\n" + "".join(f"{id},,\n" for id in "abcd"))
    for _ in range(12):
        column, ids = random.choice(["y", "z"]), random.choice([*"abcd"], 4)
        lines = [(str(id), str(column), str(random.integers(5))) for id in np.repeat(ids, 2)]
        corpus = updated(f"id,{column}\n" + "".join(f"{id},{cell}\n" for id, _, cell in lines))
        given |= {*lines}
        held = {(row["id"], name, row[name]) for row in corpus.labels.to_pylist() for name in "yz"}
        assert held >= {*lines}
        assert (
            held | {(row["id"], row["column"], row["old"]) for row in corpus.listed("replaced.csv")} >= given
        )


def test_a_table_that_cannot_be_used_changes_nothing_and_a_stray_row_is_named(capsys):
    with pytest.raises(mofkit.InputError, match="is not a corpus"):
        updated("id,y\nalpha,1")
    assert not Path("corpus").exists()
    before = prepared("id,y\nalpha,1\nbeta,")
    for table, cause in [("id,y\nbeta,failed", "not a number"), ("id,y\nbetta,2", "did you mean 'beta'")]:
        with pytest.raises(mofkit.InputError, match=cause):
            updated(table)
        assert Corpus("corpus").hash == before.hash
    assert cells(updated("id,y\nbeta,2\ngamma,3")) == "alpha,1 beta,2"
    assert "Rejected 1 row (rejected.csv), such as gamma" in capsys.readouterr().err


def test_predictions_do_not_pass_for_labels(capsys):
    prepared("id,y\na,1\nb,\nc,\nd,")
    header = "id,y,y_std,y_lo,y_hi,in_domain,score,note,error\n"
    corpus = updated(header + "b,7,0.5,1,4,true,2.5,,\nc,2,0.5,1.1,4,true,2.5,,\nd,2,0.5,1,3,true,,,")
    assert cells(corpus) == "a,1 b,7 c, d,"
    assert "Left out 2 predictions of y" in capsys.readouterr().err


@pytest.mark.parametrize("saved_as", [None, "%.10g", "%.5e", "%.3f"])
def test_predictions_are_told_from_labels_as_finely_as_the_file_allows(saved_as):
    prepared("id,y\na,\nb,")
    value, std = np.pi, np.e / 7
    label = value + (0.004 if saved_as == "%.3f" else 1e-4 if saved_as == "%.5e" else 1e-6)
    table = pd.DataFrame(
        {"id": ["a", "b"], "y": [value, label], "y_std": std, "y_lo": 1.1, "y_hi": 2 * value}
    )
    corpus = updated(table.assign(score=value + std).to_csv(index=False, float_format=saved_as))
    assert corpus.labels["y"].is_valid().to_pylist() == [False, True]


def test_a_table_without_ids_is_matched_by_its_mofids():
    a, b, c = chain_mofids([1, 2, 3])
    mofkit.prepare(table=pd.DataFrame({"mofid": [a, b], "y": [1, None]}), out="corpus")
    corpus = updated(f"mofid,y\n{c},3\n{b},2")
    assert (cells(corpus), viewed(corpus)) == ("1,1 2,2 3,3", [1, 2, 3])
    with pytest.raises(mofkit.InputError, match="another mofid"):
        updated(f"id,mofid,y\n1,{c},9")


def test_only_new_and_changed_structures_are_parsed_and_viewed(monkeypatch):
    texts = list(small_cifs(7, 70).values())
    save("cifs", a=texts[0], b=texts[1], c=texts[2])
    assert_views_are_true(mofkit.prepare(cifs="cifs", out="corpus", identify=False))
    parsed, computed = spied(monkeypatch, parsing, "_parse_one"), spied(monkeypatch, Stoichiometry, "compute")

    def work(corpus):
        cached_view(corpus, ELEMENTS)
        counts = len(parsed), len(computed)
        assert_views_are_true(corpus)
        parsed.clear(), computed.clear()
        return counts

    assert work(updated("id,y\na,1")) == work(updated("id,y\nc,3", cifs="cifs")) == (0, 0)
    save("cifs", d=texts[3], twin=write_cif(rewritten(small_mofs(7, 70)[0], seed=0)))
    assert work(corpus := updated(cifs="cifs")) == (2, 1)
    assert corpus.listed("duplicates.csv") == [{"id": "twin", "same_as": "a"}]
    for name, text in (("b", texts[4]), ("d", texts[5])):
        save(name, **{name: text})
        corpus = updated(cifs=name)
    assert viewing.is_cached(corpus, ViewSpec("tokens")) is False
    assert work(corpus) == (2, 2)
    assert work(corpus := updated("id,y\ntwin,1.1")) == (0, 1)
    assert cells(corpus) == "a,1 b, c,3 d, twin,1.1"
    assert (corpus.index["group"].to_pylist(), corpus.manifest["with_structure"]) == ([0, 1, 2, 3, 0], 5)

    save("other", a=texts[6])
    with pytest.raises(mofkit.InputError, match="'a' has labels in the corpus, and another structure"):
        updated(cifs="other")
    with pytest.raises(mofkit.InputError, match="two different MOFs are named 'a'"):
        updated(cifs=["cifs/a.cif", "other"], overwrite=True)
    parsed.clear()
    assert work(corpus := updated("id,y\na,1", cifs="other")) == (1, 1)
    assert [row["id"] for row in corpus.listed("replaced.csv")] == ["b", "d", "a"]


def test_views_of_an_update_are_not_taken_for_those_of_another(monkeypatch):
    computed = spied(monkeypatch, Tokens, "compute")
    for length in (6, 7):
        write("corpus", OLD)
        assert viewed(Corpus("corpus")) == OLD
        assert viewed(add_chains("corpus", [length])) == [*OLD, length]
    assert len(computed) == len(OLD) + 2


def add_chains(out, lengths):
    table = pd.DataFrame({"id": lengths, "mofid": chain_mofids(lengths), "chain": lengths})
    return mofkit.prepare(table=table, out=out, update=True)


def stop_each_update(out, stride=1):
    stop_at_each_step(out, stride, lambda out: add_chains(out, [8, 9]), [*OLD, 8, 9])


def test_an_interrupted_update_leaves_the_old_corpus_or_the_new(tmp_path):
    stop_each_update(tmp_path / "corpus")


def test_an_update_goes_on_from_one_that_was_killed(monkeypatch):
    from mofkit.data.corpus import destination

    write("corpus", OLD)
    running, calls, settle = Corpus("corpus"), count(), destination._settle
    assert viewed(running) == OLD
    monkeypatch.setattr(destination, "_settle", lambda *given: settle(*given) if next(calls) else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        add_chains("corpus", [6])
    assert chains(corpus := add_chains("corpus", [7])) == viewed(corpus) == [*OLD, 6, 7]
    assert viewed(running) == OLD
    with pytest.raises(mofkit.InputError, match="while in use"):
        running.shard(0)


def test_a_corpus_of_the_first_release_is_updated():
    old = Corpus(shutil.copytree(ROOT / "tests/stored/format-1/corpus", "corpus"))
    assert_views_are_true(old)
    first, second = old.shard(0).slice(0, 2).to_pylist()
    save("cifs", copy=write_cif(read_mof(first).structure))
    save("cifs", **{second["id"]: list(small_cifs(40, 70).values())[-1]})
    table = f"id,density\ncopy,1\n{first['id']},9\n{second['id']},{old.labels['density'][1]}"
    corpus = updated(table, cifs="cifs")
    assert corpus.index["id"].to_pylist()[24:] == [first["id"], "copy"]
    assert len({*corpus.index["group"].take([0, 24, 25]).to_pylist()}) == 1
    assert corpus.shard(0)["numbers"][1].as_py() != second["numbers"]
    assert_views_are_true(corpus)
