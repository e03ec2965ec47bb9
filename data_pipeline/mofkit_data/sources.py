"""The CIFs in a file, a folder or an archive, one at a time. Nothing is extracted to disk."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, NamedTuple

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ARCHIVE_EXPANSION, MAX_CIF_BYTES

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz")
_BROKEN = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


class CifFile(NamedTuple):
    id: str
    """The file's name without `.cif`."""
    content: bytes
    error: str | None = None
    """Why there is no content."""


def is_cif_source(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith((".cif", ".zip", *_TAR_SUFFIXES))


def cif_files(source: Path) -> Iterator[CifFile]:
    """A folder's CIFs in the order of their paths, an archive's in its own order."""
    if not source.exists():
        raise InputError(f"no such file or folder: {source}")
    name = source.name.lower()
    if source.is_dir():
        paths = sorted(path for path in source.rglob("*") if _is_cif(path) and not path.is_dir())
        yield from map(_from_disk, paths)
    elif name.endswith(".cif"):
        yield _from_disk(source)
    elif is_cif_source(source):
        try:
            yield from _from_zip(source) if name.endswith(".zip") else _from_tar(source)
        except _BROKEN as error:
            raise InputError(f"the archive {source} is damaged or cut off: {error}".splitlines()[0]) from None
    else:
        raise InputError(f"{source} is no CIF, folder, tar or zip archive")


def _is_cif(path: PurePath) -> bool:
    return path.suffix.lower() == ".cif" and not path.name.startswith("._")


def _read(path: PurePath, size: int, opened: Callable[[], IO[bytes] | None]) -> CifFile:
    if size > MAX_CIF_BYTES:
        return _refused(path, f"the CIF is larger than the limit of {MAX_CIF_BYTES // 2**20} MiB")
    stream = opened()
    assert stream is not None
    with stream:
        return CifFile(_id(path), stream.read(size))


def _refused(path: PurePath, cause: str) -> CifFile:
    return CifFile(_id(path), b"", cause)


def _id(path: PurePath) -> str:
    return path.stem.encode(errors="replace").decode()


def _from_disk(path: Path) -> CifFile:
    if not path.is_file():
        return _refused(path, "it is a broken link, or no ordinary file")
    try:
        return _read(path, path.stat().st_size, lambda: path.open("rb"))
    except OSError as error:
        return _refused(path, f"the file cannot be read: {error.strerror}")


def _check_expansion(archive: Path, expanded: int) -> None:
    if expanded > max(MAX_ARCHIVE_EXPANSION * archive.stat().st_size, MAX_CIF_BYTES):
        raise InputError(
            f"the archive {archive} expands more than the limit of {MAX_ARCHIVE_EXPANSION:,} times"
        )


def _from_zip(source: Path) -> Iterator[CifFile]:
    with zipfile.ZipFile(source) as archive:
        members = [
            (member, PurePosixPath(member.filename.replace("\\", "/"))) for member in archive.infolist()
        ]
        members = [(member, path) for member, path in members if _is_cif(path) and not member.is_dir()]
        _check_expansion(source, sum(member.file_size for member, _ in members))
        for member, path in members:
            try:
                yield _read(path, member.file_size, partial(archive.open, member))
            except RuntimeError:
                yield _refused(path, "it is encrypted, or compressed by an unknown method")


class _BoundedHeader(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile reads a long name or an extended header whole, before any limit could see it."""
        if not self.isfile() and self.size > MAX_CIF_BYTES:
            raise InputError("the tar archive is damaged: a header is too large")
        return super()._proc_member(archive)  # type: ignore[misc]


def _from_tar(source: Path) -> Iterator[CifFile]:
    with tarfile.open(source, tarinfo=_BoundedHeader) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header.
            _check_expansion(source, member.offset_data + member.size)
            path = PurePosixPath(member.name)
            if _is_cif(path) and member.isfile():
                yield _read(path, member.size, partial(archive.extractfile, member))
            elif _is_cif(path) and not member.isdir():
                yield _refused(path, "it is a link in the archive, not a file")
        # tarfile takes a cut or damaged header for the end. The real end is a second block of zeros.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end mark")
