"""Which structure each row of a table gets."""

import gzip

import pytest

from mofkit.config.options import Prepare
from mofkit.data.corpus.joining import Sources
from mofkit.runtime.distributed.rows import writing_in
from mofkit.runtime.storage import Location
from tests.data.cif_text import cif
from tests.data.test_sources import POSCAR, packed


def poscar(title):
    return POSCAR.replace(b"zinc", title.encode())


def block(name):
    return cif().replace("test", name).encode()


def records(options, folder):
    """As they would go to the parser."""
    with writing_in(Location.of(folder), on_ray=False) as writers:
        parts = Sources(options).parts(
            lambda table: table.drop_columns({"row"} & {*table.column_names}), writers
        )
        return [record for part in parts for record in part.read().to_pylist()]


def joined(folder, kind, files, ids):
    """For each id, the first line of its structure, or its error."""
    (folder / "table.csv").write_text("id,gap\n" + "".join(f"{id},1\n" for id in ids))
    options = Prepare(table=folder / "table.csv", cifs=packed(folder / kind, files), out="unused")
    return {
        record["id"]: record.get("error") or record["cif"].decode().split()[0]
        for record in records(options, folder)
    }


def test_a_row_names_a_block_with_or_without_its_file(tmp_path):
    files = {"all.cif": block("a") + block("b") + block("c"), "c.cif": block("own")}
    assert joined(tmp_path, "cifs", files, ["all/a", "B", "c", "all"]) == {
        "all/a": "data_a",
        "B": "data_b",
        "c": "data_own",
        "all": "'all' fits 3 structures; write one id, such as 'all/a'",
    }


@pytest.mark.parametrize("kind", ["runs", "runs.tar"])
def test_a_row_names_the_folder_of_a_calculation(tmp_path, kind):
    names = ["a/POSCAR", "b/POSCAR", "b/CONTCAR", "c/relax/POSCAR", "d/1/POSCAR", "d/2/POSCAR", "e/POSCAR"]
    files = {name: poscar(name) for name in [*names, "e/CONTCAR"]}
    found = joined(tmp_path, kind, files, ["a", "b", "c", "d", "d/2", "e/POSCAR"])
    assert "fits 2 structures" in found.pop("d")
    assert found == {
        "a": "a/POSCAR",
        "b": "b/CONTCAR",
        "c": "c/relax/POSCAR",
        "d/2": "d/2/POSCAR",
        "e/POSCAR": "e/POSCAR",
    }


@pytest.mark.parametrize("kind", ["cifs", "cifs.zip"])
def test_a_cif_comes_before_other_formats_and_the_rest_is_counted(tmp_path, kind, capsys):
    files = {"a.vasp": poscar("a"), "a.cif": block("a"), "b.vasp": poscar("b"), "c.vasp": poscar("c")}
    files |= {"d.cif.gz": gzip.compress(block("d")), "notes.md": b""}
    found = joined(tmp_path, kind, files, ["a", "b", "c.vasp", "d.cif.gz"])
    assert found == {"a": "data_a", "b": "b", "c.vasp": "c", "d.cif.gz": "data_d"}
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith("that is not a structure: 1 .md.")
    assert second.startswith("Skipped 1 structure not in the table")


def test_a_mofid_v2_gives_way_to_the_rows_structure(tmp_path):
    (tmp_path / "table.csv").write_text("id,mofid\na,[Zn4O1_Type-1].[C][=O] MOFid-v2.pcu.cat0\n")
    cifs = packed(tmp_path / "cifs", {"a.cif": block("a")})
    [record] = records(Prepare(table=tmp_path / "table.csv", cifs=cifs, out="unused"), tmp_path)
    assert (record["mofid"], record["cif"]) == (None, block("a"))
