import io
import tarfile
import zipfile
from itertools import islice

import pytest

from mofkit_data import core_mof, sources
from mofkit_data.errors import InputError
from mofkit_data.sources import CifFile, cif_files, is_cif_source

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
    for name, cause in [("notes.txt", "is no CIF"), ("absent.cif", "no such file")]:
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
    monkeypatch.setattr(sources, "MAX_CIF_BYTES", 1000)
    with pytest.raises(InputError, match="expands more than"):
        next(cif_files(packed(tmp_path / kind, {"a.cif": bytes(2**20)})))


def test_a_tar_header_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_CIF_BYTES", 1000)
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


def test_core_mof_labels_match_its_cifs():
    labels = core_mof.labels().to_pydict()
    assert len(set(labels["id"])) == 12_020
    assert {file.id for file in islice(cif_files(core_mof.archive()), 20)} <= set(labels["id"])
    assert all(0 <= float(value) <= 1 for value in labels["void_fraction"])
