import json
import shutil
import zipfile

import pandas as pd
import pytest

import mofkit
from mofkit_data.crystal.cif import write_cif
from tests.data.crystals import rewritten, small_cifs, small_mofs

MOF_5 = "[Zn][O]([Zn])([Zn])[Zn].[O-]C(=O)c1ccc(cc1)C(=O)[O-]&&pcu.cat0"


@pytest.fixture
def sources(project, tmp_path):
    """A folder with a, b and a broken file, and an archive with c and with a in another cell."""
    texts = list(small_cifs(3, 70).values())
    (folder := tmp_path / "folder").mkdir()
    for name, text in {"a": texts[0], "b": texts[1], "broken": texts[2][:300]}.items():
        (folder / f"{name}.cif").write_text(text)
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("deep/c.cif", texts[2])
        archive.writestr("a-again.cif", write_cif(rewritten(small_mofs(3, 70)[0], seed=0)))
    return [folder, tmp_path / "more.zip"]


def test_sources_merge_without_duplicates_and_get_their_mofids(sources, tmp_path, capsys):
    corpus = mofkit.prepare(cifs=sources, out=tmp_path / "out")
    assert "Rejected 1 row (rejected.csv) and removed 1 duplicate" in capsys.readouterr().err
    assert corpus.index["id"].to_pylist() == ["a", "b", "c"]
    assert corpus.index["mofid"].to_pylist()[:2] == mofkit.identify(sources[0])["mofid"][:2].tolist()
    assert pd.read_csv(tmp_path / "out/duplicates.csv").to_numpy().tolist() == [["a-again", "a"]]
    assert pd.read_csv(tmp_path / "out/rejected.csv")["id"].tolist() == ["broken"]
    with pytest.raises(mofkit.InputError, match="--overwrite"):
        mofkit.prepare(cifs=sources, out=tmp_path / "out")
    assert mofkit.prepare(cifs=sources, out=tmp_path / "out", overwrite=True).hash == corpus.hash


def test_a_table_decides_the_rows_and_labelled_copies_stay(sources, tmp_path):
    rows = f"Name;Gap;Building blocks\na.cif;1,5;\nA-again;1,6;\nc;2;{MOF_5}\nbrokn;3;\n"
    (tmp_path / "table.csv").write_text(rows)
    corpus = mofkit.prepare(table=tmp_path / "table.csv", cifs=sources, out=tmp_path / "out")
    index = corpus.index.to_pandas().set_index("id")
    assert sorted(index.index) == ["A-again", "a.cif", "c"]
    assert index["group"]["a.cif"] == index["group"]["A-again"] != index["group"]["c"]
    assert index["mofid"]["c"].endswith("[Zn] MOFid-v1.pcu.cat0")
    assert "did you mean 'broken'" in (tmp_path / "out/rejected.csv").read_text()


def test_ids_that_match_nothing_are_an_error(sources, tmp_path):
    (tmp_path / "table.csv").write_text("id,gap\nx1,1\nx2,2\n")
    with pytest.raises(mofkit.InputError, match="no id in the table matches a file"):
        mofkit.prepare(table=tmp_path / "table.csv", cifs=sources, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_never_written_to(sources):
    with pytest.raises(mofkit.InputError, match="holds other files"):
        mofkit.prepare(cifs=sources[1], out=sources[0], overwrite=True)
    with pytest.raises(mofkit.InputError, match="is the input"):
        mofkit.prepare(cifs=sources, out=sources[0], overwrite=True)


def test_a_corpus_without_its_manifest_is_unfinished(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    assert json.loads((copy / "manifest.json").read_text())["rows"] == 240
    (copy / "manifest.json").rename(copy / "unfinished")
    with pytest.raises(mofkit.InputError, match="unfinished corpus"):
        mofkit.identify(copy)


def test_ray_gives_the_rows_that_one_process_gives(moformer, corpus):
    alone, spread = (mofkit.predict(moformer.model, corpus, ray=ray) for ray in (False, True))
    pd.testing.assert_frame_equal(spread, alone, atol=1e-5)


def test_an_update_on_ray_gives_the_rows_of_one_prepare(sources, tmp_path):
    mofkit.prepare(cifs=sources[0], out=tmp_path / "out")
    corpus = mofkit.prepare(cifs=sources, out=tmp_path / "out", update=True, ray=True)
    assert corpus.index["id"].to_pylist() == ["a", "b", "c"]
    assert corpus.shard(1)["id"].to_pylist() == ["c"]
    assert corpus.listed("duplicates.csv") == [{"id": "a-again", "same_as": "a"}]
    assert [row["id"] for row in corpus.listed("rejected.csv")] == ["broken"]
