import bz2
import gzip
import io
import lzma
import struct
import tarfile
import tracemalloc
import zipfile
from contextlib import suppress
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data import core_mof, sources
from mofkit_data.crystal.cif import read_cif
from mofkit_data.errors import InputError
from mofkit_data.io import archives
from mofkit_data.sources import CifFile, cif_files, is_cif_source
from tests.data.cif_text import cif

POSCAR = b"zinc\n1.0\n9 0 0\n0 9 0\n0 0 9\nZn\n1\nDirect\n0 0 0\n"
FILES = {"a/007.CIF": b"one", "a/._007.cif": b"litter", "b.v2.cif": b"two", "notes.txt": b"text"}
KINDS = ["folder", "x.zip", "x.tar", "x.tar.gz", "x.tar.bz2", "x.TAR.XZ"]


def packed(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    elif path.suffix:
        with tarfile.open(path, f"w:{path.suffix.lower()[1:]}") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_source_gives_its_cifs(tmp_path, kind):
    source = packed(tmp_path / kind, FILES)
    assert is_cif_source(source)
    assert list(cif_files(source)) == [CifFile("007", b"one"), CifFile("b.v2", b"two")]


def test_one_file(tmp_path):
    folder = packed(tmp_path / "folder", FILES)
    assert list(cif_files(folder / "b.v2.cif")) == [CifFile("b.v2", b"two")]
    assert not is_cif_source(folder / "notes.txt")
    for name, cause in [("notes.txt", "is not a CIF"), ("absent.cif", "no such file")]:
        with pytest.raises(InputError, match=cause):
            list(cif_files(folder / name))


@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_large_member_is_an_error_of_its_own_row(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(sources, "MAX_CIF_BYTES", 10)
    large, small = cif_files(packed(tmp_path / kind, {"a.cif": b"x" * 11, "b.cif": b"y"}))
    assert "larger than the limit" in large.error
    assert small == CifFile("b", b"y")


@pytest.mark.parametrize("kind", ["x.zip", "x.tar.bz2"])
def test_an_archive_that_expands_too_far_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(archives, "MAX_CIF_BYTES", 1000)
    with pytest.raises(InputError, match="expands more than"):
        next(cif_files(packed(tmp_path / kind, {"a.cif": bytes(2**20)})))


def test_a_tar_header_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_CIF_BYTES", 1000)
    with pytest.raises(InputError, match="damaged"):
        next(cif_files(packed(tmp_path / "x.tar.bz2", {"a" * 2**21 + ".cif": b""})))


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("kept", [0, 0.1, 0.5])
def test_a_cut_archive_is_refused(tmp_path, kind, kept):
    source = packed(tmp_path / kind, {f"{index}.cif": b"atoms" for index in range(30)})
    source.write_bytes(source.read_bytes()[: int(kept * source.stat().st_size)])
    with pytest.raises(InputError, match="damaged or cut off"):
        list(cif_files(source))


def test_members_are_neither_written_out_nor_followed(tmp_path):
    (tmp_path / "private").write_text("private")
    source = packed(tmp_path / "x.tar", {"../up.cif": b"up"})
    with tarfile.open(source, "a") as archive:
        link = tarfile.TarInfo("link.cif")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
        archive.addfile(link)
    up, linked = cif_files(source)
    assert (up, linked.content) == (CifFile("up", b"up"), b"")
    assert "link" in linked.error
    assert not list(tmp_path.parent.glob("up.cif"))


def test_a_broken_link_in_a_folder_keeps_its_row(tmp_path):
    (tmp_path / "a.cif").symlink_to(tmp_path / "absent")
    assert "broken link" in next(cif_files(tmp_path)).error


@pytest.mark.parametrize("kind", KINDS[:4])
def test_compressed_files_and_inner_archives_are_read_and_the_rest_is_counted(tmp_path, kind):
    files = {
        "a.cif.gz": gzip.compress(b"a"),
        "b.CIF.BZ2": bz2.compress(b"b"),
        "c.cif.xz": lzma.compress(b"c"),
        "d.cif.txt": b"d",
        "e.tar.gz": packed(tmp_path / "e.tar.gz", {"e.cif": b"e", "e.png": b""}).read_bytes(),
        "f.zip": packed(tmp_path / "f.zip", {"f.cif.gz": gzip.compress(b"f")}).read_bytes(),
        "labels.csv.gz": b"",
        "pores.res": b"pores.res 15.1 7.9 15.1\n",
        "x.png": b"",
    }
    messages = []
    found = list(cif_files(packed(tmp_path / kind, files), messages.append))
    assert found == [CifFile(name, name.encode()) for name in "abcdef"]
    assert messages == [
        f"Skipped 4 files in {tmp_path / kind} that are not structures: 2 .png, 1 .gz, 1 .res."
    ]


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_damaged_file_inside_costs_only_its_own_row(tmp_path, kind):
    files = {"a.zip": b"no zip", "b.cif.gz": gzip.compress(b"b")[:-4], "c.pdb": b"text", "d.cif": b"d"}
    *damaged, good = cif_files(packed(tmp_path / kind, files))
    assert [(file.id, "cut off" in file.error) for file in damaged] == [("a.zip", 1), ("b", 1), ("c", 1)]
    assert good == CifFile("d", b"d")


@pytest.mark.parametrize("kind", ["x.zip", "x.tar"])
@given(data=st.data())
def test_a_damaged_archive_gives_rows_or_a_message(tmp_path_factory, kind, data):
    folder = tmp_path_factory.getbasetemp()
    inner = bytearray(packed(folder / kind, {"é.cif": b"one", "b.cif": b"two"}).read_bytes())
    for place, byte in data.draw(st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), max_size=4)):
        inner[place] = byte
    with suppress(InputError):
        assert all(
            file.content or file.error for file in cif_files(packed(folder / "outer.tar", {kind: inner}))
        )


def test_a_linked_folder_is_counted(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    messages = []
    assert not list(cif_files(tmp_path, messages.append))
    assert "1 linked folder" in messages[0]


@pytest.mark.parametrize("kind", ["runs", "runs.zip", "runs.tar.gz"])
def test_ids_are_distinct_whatever_the_format(tmp_path, kind):
    names = ["POSCAR_x", "a/CONTCAR", "a/POSCAR", "b/relax/POSCAR", "c.cif", "c.vasp", "d.vasp"]
    assert [file.id for file in cif_files(packed(tmp_path / kind, dict.fromkeys(names, POSCAR)))] == [
        *("POSCAR_x", "runs/a/CONTCAR", "runs/a/POSCAR", "runs/b/relax/POSCAR", "c", "c.vasp", "d")
    ]


def test_each_structure_of_a_cif_is_a_file_of_its_own(tmp_path):
    text = "data_global\n_journal_year 1999\n" + cif().replace("test", "one") + cif().replace("test", "two")
    (tmp_path / "both.cif").write_text(text)
    one, two = cif_files(tmp_path)
    assert (one.id, two.id) == ("both/one", "both/two")
    assert b"data_two" not in one.content


def test_blocks_share_what_has_no_atoms_and_fail_alone():
    cell, atoms = cif().removeprefix("data_test").split("loop_")
    quoted = "_note\n;\ndata_quoted\n;\n"
    text = (
        f"\ufeffdata_global{cell}data_a\n{quoted}loop_{atoms}DATA_b\nloop_{atoms}data_cut\nloop_{atoms[:-20]}"
    )
    *whole, cut = sources.structures_in("x", text.encode())
    assert [file.id for file in (*whole, cut)] == ["x/a", "x/b", "x/cut"]
    assert all(cell.encode() in file.content for file in whole)
    with pytest.raises(InputError):
        read_cif(cut.content)


def test_an_entry_without_atoms_keeps_its_row_and_repeated_names_are_numbered():
    text = cif() + "data_empty" + cif().removeprefix("data_test").split("loop_")[0] + cif()
    files = sources.structures_in("x", text.encode())
    assert [file.id for file in files] == ["x/no-1/test", "x/no-2/empty", "x/no-3/test"]
    assert len(read_cif(files[2].content)) == 4


def peak_bytes(source):
    """The most memory that reading took, and its files or its error."""
    tracemalloc.start()
    try:
        try:
            result = list(cif_files(source))
        except InputError as error:
            result = str(error)
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
@pytest.mark.parametrize("stated", [0, 5_000])
def test_a_zip_member_that_understates_its_size_is_bounded(tmp_path, method, stated):
    with zipfile.ZipFile(source := tmp_path / "x.zip", "w", method) as archive:
        archive.writestr("good.cif", b"good")
    assert list(cif_files(source)) == [CifFile("good", b"good")]
    with zipfile.ZipFile(source, "w", method) as archive:
        archive.writestr("a.cif", bytes(12 * 2**20))
    content = bytearray(source.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, stated)
    source.write_bytes(content)
    peak, result = peak_bytes(source)
    assert "damaged" in result
    assert peak < 10 * 2**20  # LZMA's dictionary takes 8 MiB.


@pytest.mark.parametrize(("suffix", "compress"), [(".gz", gzip.compress), (".bz2", bz2.compress)])
def test_a_compressed_file_is_bounded(tmp_path, monkeypatch, suffix, compress):
    monkeypatch.setattr(sources, "MAX_CIF_BYTES", 2**20)
    (source := tmp_path / f"a.cif{suffix}").write_bytes(compress(bytes(2**20)) * 100)
    peak, [file] = peak_bytes(source)
    assert "larger than the limit" in file.error
    assert peak < 4 * 2**20


def test_all_that_is_nested_in_an_archive_shares_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_CIF_BYTES", 1000)
    for name, content in [
        ("zip", packed(tmp_path / "inner.zip", {"a.cif": bytes(50_000)}).read_bytes()),
        ("cif.gz", gzip.compress(bytes(50_000))),
    ]:
        source = packed(tmp_path / "x.tar.xz", {f"{number}.{name}": content for number in range(100)})
        with pytest.raises(InputError, match=r"x\.tar\.xz expands more than"):
            list(cif_files(source))


def test_archives_nest_only_so_deep(tmp_path):
    source = packed(tmp_path / "1.zip", {"a.cif": b"a"})
    for depth in (2, 3, 4):
        assert list(cif_files(source)) == [CifFile("a", b"a")]
        source = packed(tmp_path / f"{depth}.zip", {source.name: source.read_bytes()})
    assert "nested deeper" in next(cif_files(source)).error


def test_core_mof_labels_match_its_cifs():
    labels = core_mof.labels().to_pydict()
    assert len(set(labels["id"])) == 12_020
    assert {file.id for file in islice(cif_files(core_mof.archive()), 20)} <= set(labels["id"])
    assert all(0 <= float(value) <= 1 for value in labels["void_fraction"])
