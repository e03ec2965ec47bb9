"""The members of zip and tar archives, and compressed files, unpacked in memory and within limits."""

import bz2
import copy
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ARCHIVE_EXPANSION, MAX_CIF_BYTES

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz")
DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGED = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)
_LZMA_MEMORY = 512 * 2**20


class Member(NamedTuple):
    path: PurePosixPath
    size: int
    read: Callable[[], bytes]
    """Gives at most `size` bytes, or an `InputError` that concerns this member alone."""


class ExpansionError(InputError):
    """It ends the outermost archive, whichever archive inside it passed the limit."""


@dataclass
class Allowance:
    """The bytes that a file on disk may still unpack to, with all that is nested in it."""

    name: str
    left: int

    @classmethod
    def of(cls, name: str, size: int) -> "Allowance":
        return cls(name, max(MAX_ARCHIVE_EXPANSION * size, MAX_CIF_BYTES))

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise ExpansionError(
                f"the archive {self.name} expands more than the limit of {MAX_ARCHIVE_EXPANSION:,} times"
            )


def unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Never unpacks past the member's stated size. zipfile itself does, for bzip2 and LZMA."""
    try:
        if member.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            with archive.open(member) as stream:
                return stream.read(member.file_size + 1)
        packed = _packed_bytes(archive, member)
    except RuntimeError:
        raise InputError("it is encrypted, or compressed by an unknown method") from None
    except ValueError as error:
        raise zipfile.BadZipFile(error) from None
    if member.compress_type == zipfile.ZIP_BZIP2:
        content = bz2.BZ2Decompressor().decompress(packed, member.file_size + 1)
    else:
        # The .lzma format has the same five bytes of properties, and then a size, here "unknown".
        decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE, _LZMA_MEMORY)
        content = decompressor.decompress(packed[4:9] + b"\xff" * 8 + packed[9:], member.file_size)
    if len(content) != member.file_size or zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename!r} does not have its stated size and checksum")
    return content


def _packed_bytes(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    with archive.open(stored) as stream:
        return stream.read(2 * member.file_size + 1_024)  # No compression makes a file larger than this.


def zip_members(stream: IO[bytes], allowance: Allowance, is_read: Callable[[str], bool]) -> Iterator[Member]:
    """All but the folders. Only those that will be read, by their names, count against the allowance."""
    try:
        archive = zipfile.ZipFile(stream)
    except (ValueError, NotImplementedError) as error:
        raise zipfile.BadZipFile(error) from None
    with archive:
        files = [
            Member(PurePosixPath(name), member.file_size, partial(unzipped, archive, member))
            for member in archive.infolist()
            if not (name := member.filename.replace("\\", "/")).endswith("/")
        ]
        allowance.spend(sum(file.size for file in files if is_read(file.path.name)))
        yield from files


class _BoundedHeader(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile reads a long name or an extended header whole, before any limit could see it."""
        if not self.isfile() and self.size > MAX_CIF_BYTES:
            raise tarfile.ReadError("a header is too large")
        return super()._proc_member(archive)  # type: ignore[misc]


def tar_members(stream: IO[bytes], allowance: Allowance) -> Iterator[Member]:
    """All but the folders. A member can be read until the next is taken."""
    with tarfile.open(fileobj=stream, tarinfo=_BoundedHeader) as archive:
        end = 0
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header.
            # Even a member that is passed over is unpacked, to reach the next.
            allowance.spend(member.offset_data - end + member.size)
            end = archive.offset
            if not member.isdir():
                yield Member(PurePosixPath(member.name), member.size, partial(_untarred, archive, member))
        # tarfile takes a cut or damaged header for the end. The real end is a second block of zeros.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end mark")


def _untarred(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    if not member.isfile() or (stream := archive.extractfile(member)) is None:
        raise InputError("it is a link in the archive, not a file")
    with stream:
        return stream.read(member.size)
