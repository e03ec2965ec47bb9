"""The commands of docs/study.md, on a few small structures."""

import re
import shlex
from pathlib import Path

import pandas as pd

from benchmarks.rigs.running import ROOT
from mofkit.cli import application, one_value_each
from mofkit.data.corpus.store import Corpus
from mofkit_data import core_mof
from tests.data.crystals import small_cifs

SMALLER = {"--count 200": "--count 24", "--count 20 ": "--count 6 ", "--folds 5": "--folds 2 --preset tiny"}


def simulated(ids):
    """An uptake that grows with the pores."""
    return (5 * pd.read_csv("pores.csv", index_col="id")["void_fraction"][ids]).to_numpy()


def test_the_study_runs_from_cifs_to_a_second_round(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cifs, published = small_cifs(240, 70), core_mof.labels().to_pandas().set_index("id")
    widest = published["pore_limiting_diameter"][list(cifs)].astype(float).nlargest(72).index
    for number, name in enumerate(widest):
        (folder := Path("cifs" if number > 1 else "more-cifs")).mkdir(exist_ok=True)
        (folder / f"{name}.cif").write_text(cifs[name])
    for line in re.findall(r"^    mofkit (.*)", (ROOT / "docs/study.md").read_text(), re.MULTILINE):
        for given, smaller in SMALLER.items():
            line = line.replace(given, smaller)
        if "BEST" in line:
            line = line.replace("BEST", pd.read_csv("shortlist.csv")["id"][0])
        if table := re.search(r"--table (\S+)", line):
            picks = pd.read_csv(table[1])
            picks.assign(co2=simulated(picks["id"])).to_csv(table[1], index=False)
        application()(list(one_value_each(shlex.split(line))), standalone_mode=False)

    first, second, pores = (
        pd.read_csv(f"{name}.csv", index_col="id") for name in ("round-1", "round-2", "pores")
    )
    wide = pores.index[pores["pore_limiting_diameter"] > 3.3]
    assert len({*first.index, *second.index} & {*wide}) == 30
    assert second["co2"].min() > pd.Series(simulated(wide.difference(first.index))).median()
    corpus = Corpus("corpus")
    assert (len(corpus), len(corpus.labels["co2"].drop_null())) == (72, 30)
    assert pd.read_csv("scores.csv", index_col="subset")["rows"]["all"] == 30
    assert all("co2" in Path(page).read_text() for page in ("co2.html", "why.html"))
