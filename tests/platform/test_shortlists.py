"""`--where`, `--best`, `--keep` and `--features`."""

import operator
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mofkit
from mofkit.cli import main, one_value_each
from mofkit.config.options.base import Shortlisted
from mofkit.data.conditions import Condition
from mofkit.data.input_columns import FeatureTable
from mofkit.data.outputs import to_frame
from mofkit.data.shortlists import Shortlist
from tests.data.crystals import small_cifs
from tests.platform.corpora import made_up_mofs

TABLE = pa.table(
    {
        "CO2_0.15": [0.5, 2.0, 4.0, None],
        "N2 (mol/kg)": [0.25, 0.5, 4.0, 1.0],
        "net": ["pcu", "dia", "sql", "pcu"],
        "stable": ["1", "0", "1", "0"],
        "in_domain": [True, False, True, True],
    }
)
QUICK = settings(max_examples=60, deadline=None, derandomize=True)


def rows_meeting(text):
    return np.flatnonzero(Condition(text, TABLE.column_names)(TABLE).fill_null(False)).tolist()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("CO2_0.15>1", [1, 2]),
        ("1 < co2_0.15 <= 2e0", [1]),
        ("not CO2_0.15 > 1", [0]),
        ("CO2_0.15 / N2 (mol/kg) >= 2 AND in_domain", [0]),
        ("`N2 (mol/kg)` - 1 < -.6 | net = 'sql' & in_domain", [0, 2]),
        ("CO2_0.15 > 3 or net == 'pcu'", [0, 2, 3]),
        ("net in ('dia', \"sql\")", [1, 2]),
        ("net not in ['pcu']", [1, 2]),
        ("stable == 1 and in_domain == true", [0, 2]),
        ("in_domain == 0", [1]),
    ],
)
def test_conditions(text, rows):
    assert rows_meeting(text) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CO2_0.1 > 1", "did you mean 'CO2_0.15'"),
        ("net == pcu", "Text goes in quotes"),
        ("net > 3", "net is text"),
        ("CO2_0.15", "not true or false"),
        ("CO2_0.15 >", "cannot be read"),
        ("CO2_0.15 > 1,5", "cannot be read"),
        ("net('x')", "cannot be read"),
        ("", "cannot be read"),
        ("2 > 1", "names no column"),
        ("open('made', 'w')", "no column 'open'"),
        ("not " * 300 + "in_domain", "at most 200"),
    ],
)
def test_a_wrong_condition_names_its_fault(text, message):
    with pytest.raises(mofkit.InputError, match=message):
        Condition(text, TABLE.column_names)(TABLE.slice(0, 0))


@QUICK
@given(
    st.lists(st.sampled_from([*TABLE.column_names, *"<>=()[],-*/.'1", "'a'", "in", "not", "or"]), max_size=7)
)
def test_any_words_give_rows_or_a_message(words):
    try:
        condition = Condition(" ".join(words), TABLE.column_names)
        condition(TABLE.slice(0, 0))
    except mofkit.InputError:
        return
    assert len(pickle.loads(pickle.dumps(condition))(TABLE)) == len(TABLE)


@QUICK
@given(
    st.lists(st.none() | st.integers(0, 9), max_size=40), st.integers(1, 9), st.integers(1, 9), st.booleans()
)
def test_the_best_rows_are_those_of_a_full_sort_however_they_are_chunked(values, best, size, lowest):
    values = [5, *values]
    errors = pa.array(["bad" if value is None else None for value in values], pa.string())
    table = pa.table(
        {
            "id": np.arange(len(values)),
            "y": values,
            "in_domain": errors.is_null(),
            "note": errors,
            "error": errors,
        }
    )
    shortlist = Shortlist(Shortlisted(best=best, lowest=lowest, where="y != 3"), table.schema)
    chunks = (table.slice(start, size) for start in range(0, len(table), size))
    usable = [(row, value) for row, value in enumerate(values) if value not in (None, 3)]
    expected = sorted(usable, key=operator.itemgetter(1), reverse=not lowest)[:best]
    assert to_frame(shortlist.chosen(chunks, "y"))["id"].tolist() == [row for row, _ in expected]


@pytest.fixture(scope="module")
def mofs():
    frame = made_up_mofs(8).rename(columns={"y": "band_gap"}).set_axis([*"abcdefgh"])
    frame.loc["c", "mofid"] = "C1(&&pcu"
    return frame.assign(batch=[f"00{row}" for row in range(8)], price=range(8), note="mine")


def test_a_shortlist_keeps_the_index_and_the_inputs_columns(mofs, capsys):
    everything = mofkit.predict("qmof-bandgap", mofs)
    capsys.readouterr()
    best = mofkit.predict("qmof-bandgap", mofs, best=3, lowest=True, where="price > 0", keep=True)
    pd.testing.assert_frame_equal(
        best[everything.columns], everything[1:].nsmallest(3, "band_gap"), check_dtype=False
    )
    kept = ["mofid", "input_band_gap", "batch", "price", "input_note"]
    assert [*best.columns[-7:]] == [*kept, "note", "error"]
    assert best[kept].to_numpy().tolist() == mofs.drop(columns="id").loc[best.index].to_numpy().tolist()
    said = capsys.readouterr().err
    assert "1 of 8 rows could not be used and are left out, such as mof2" in said
    assert f"not to be trusted: {(~best['in_domain']).sum()} of the shortlist's 3 rows" in said


def test_an_empty_shortlist_is_no_failure(mofs, tmp_path, capsys):
    mofs.to_csv(table := tmp_path / "mofs.csv", index=False)
    with pytest.raises(SystemExit) as end:
        main(["predict", "qmof-bandgap", str(table), "--keep", "price", "--where", "band_gap < 0"])
    said = capsys.readouterr()
    assert (end.value.code, said.out.count("\n")) == (0, 1)
    assert said.out.endswith("in_domain,price,note,error\n")
    assert "holds for 0 of 7 rows" in said.err


def test_keep_alone_means_every_column():
    assert [*one_value_each(["predict", "--keep", "--best", "1", "--keep"])].count("*") == 2
    assert [*one_value_each(["predict", "--features", "a.csv", "model"])].count("--features") == 1


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("hmof-uptake", {"best": 1}, "name a --property"),
        ("topology", {"best": 1}, "net is a class"),
        ("qmof-bandgap", {"lowest": True}, "add --best"),
        ("qmof-bandgap", {"keep": "prize"}, "did you mean 'price'"),
        ("qmof-bandgap", {"where": "batch > 1"}, "batch is text"),
    ],
)
def test_wrong_options_are_refused(mofs, model, options, message):
    with pytest.raises(mofkit.InputError, match=message):
        mofkit.predict(model, mofs, **options)


def test_extra_inputs_are_joined_by_id(tmp_path):
    (tmp_path / "p.csv").write_text("Name;P\nb.cif;1,5\nA;2\nb;3\nrun7;4\n")
    records = pa.table({"id": ["a", "b", "c", "runs/run7/CONTCAR"]})
    joined = FeatureTable(tmp_path / "p.csv", None, None).joined(records, ["p"], {"p"}).to_pydict()
    assert joined["id"] == ["a", "b", "b", "c", "runs/run7/CONTCAR"]
    assert joined["p"] == ["2", "1.5", "3", None, "4"]
    assert joined["error"] == [None, None, None, "no row of p.csv has this id", None]


def test_a_condition_on_pores_measures_the_structures(mofs):
    cifs = list(small_cifs(6, 70).values())
    densities, gaps = mofkit.describe(cifs)["density"], mofkit.predict("qmof-bandgap", cifs)["band_gap"]
    where = f"density > {densities.median()} or band_gap == {gaps[densities.idxmin()]}"
    found = mofkit.predict("qmof-bandgap", [*cifs, mofs["mofid"]["a"]], where=where)
    assert found["density"].tolist() == densities[densities.rank().isin([1, 4, 5, 6])].tolist()
    with pytest.raises(mofkit.InputError, match="the row has no CIF"):
        mofkit.predict("qmof-bandgap", mofs, where="pore_limiting_diameter > 3.3")
