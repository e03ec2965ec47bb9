"""The structures in a file, a folder or an archive, one at a time. Nothing is extracted to disk."""

import io
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, NamedTuple

from mofkit_data.errors import InputError
from mofkit_data.io.archives import (
    ARCHIVE_SUFFIXES,
    DAMAGED,
    DECOMPRESSORS,
    Allowance,
    ExpansionError,
    tar_members,
    zip_members,
)
from mofkit_data.io.file_formats.recognition import file_format, is_structure_name, without_suffix
from mofkit_data.io.file_formats.splitting import split
from mofkit_data.limits import MAX_ARCHIVE_DEPTH, MAX_CIF_BYTES, MAX_NESTED_ARCHIVE_BYTES

_NAMED_KINDS = 5
_UNFINISHED_OUTPUT = re.compile(r"\..*\.partial")
Report = Callable[[str], None]


class CifFile(NamedTuple):
    """One structure, as a CIF or in another format."""

    id: str
    content: bytes
    error: str | None = None
    """Why there is no content."""


class FileOnDisk(NamedTuple):
    """A structure file that has not been read yet."""

    id: str
    path: str
    size: int
    modified: int

    def is_visible(self) -> bool:
        """Whether this machine has the very file that was listed."""
        return _version(self.path) == (self.size, self.modified) and os.access(self.path, os.R_OK)

    def read(self) -> list[CifFile]:
        file = Path(self.path)
        return _named(self.id, _structures(file.name, self.size, partial(_read, file)))


def is_source_name(name: str) -> bool:
    return is_archive(name) or is_structure_name(_unpacked_name(name))


def is_cif_source(path: Path) -> bool:
    return path.is_dir() or is_source_name(path.name)


def bare_name(name: str) -> str:
    """A file's name without the suffixes of its format and its compression."""
    return without_suffix(_unpacked_name(name))


def cif_files(source: Path, report: Report | None = None, home: Path | None = None) -> Iterator[CifFile]:
    """A folder's in the order of their paths, an archive's in its own. `report` is told what was left out."""
    for file in listed_files(source, report, home=home):
        yield from file.read() if isinstance(file, FileOnDisk) else [file]


def listed_files(
    source: Path, report: Report | None = None, skipped: Path | None = None, home: Path | None = None
) -> Iterator[CifFile | FileOnDisk]:
    """As `cif_files`, but leaves unread what can be read later. A relative `source` lies in `home`."""
    place = home / source if home else source
    if not place.exists():
        raise InputError(f"no such file or folder: {source}")
    if not is_cif_source(place):
        raise InputError(f"{source} is not a CIF or other structure file, folder, tar or zip archive")
    walk = _Walk(skipped and skipped.resolve())
    if place.is_dir():
        yield from walk.folder(place.resolve(), PurePosixPath(place.resolve().name))
    elif is_archive(source.name):
        yield from walk.archive_on_disk(place, PurePosixPath(source.name))
    else:
        yield from walk.file_on_disk(str(place.absolute()), PurePosixPath(source).parent, source.name)
    if walk.passed_over and report:
        kinds = [f"{count:,} {kind}" for kind, count in walk.passed_over.most_common(_NAMED_KINDS)]
        more = ", ..." if len(walk.passed_over) > _NAMED_KINDS else ""
        total = walk.passed_over.total()
        report(
            f"Skipped {total:,} {'file' if total == 1 else 'files'} in {source} that "
            f"{'is not a structure' if total == 1 else 'are not structures'}: {', '.join(kinds)}{more}."
        )


def structures_in(id: str, content: bytes) -> list[CifFile]:
    """Of a file with several, each has the id `file/block`."""
    try:
        parts = split(content)
    except InputError as error:
        return [CifFile(id, b"", str(error))]
    if len(parts) < 2:
        return [CifFile(id, content)]
    return [CifFile(f"{id}/{name}", text) for name, text in parts]


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES) and not name.startswith("._")


def _unpacked_name(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in DECOMPRESSORS else name


def _text(path: PurePath | str) -> str:
    return str(path).encode(errors="replace").decode()


def _within(limit: int, size: int) -> None:
    if size > limit:
        raise InputError(f"the file is larger than the limit of {limit // 2**20} MiB")


class _Walk:
    """A `path` here runs from the source's own name down, through archives as if they were folders."""

    def __init__(self, skipped: Path | None) -> None:
        self.skipped = skipped
        self.passed_over: Counter[str] = Counter()
        self.first_suffixes: dict[str, str] = {}

    def folder(self, folder: Path, path: PurePosixPath) -> Iterator[CifFile | FileOnDisk]:
        # Text in place of `Path`s, which would take most of the time.
        with os.scandir(folder) as entries:
            subfolders = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        for name in sorted(subfolders):
            try:
                if _UNFINISHED_OUTPUT.fullmatch(name):
                    continue
                if subfolders[name]:
                    if folder / name != self.skipped:
                        yield from self.folder(folder / name, path / name)
                elif is_archive(name) and not (folder / name).is_dir():
                    yield from self.archive_on_disk(folder / name, path / name)
                else:
                    yield from self.file_on_disk(f"{folder}/{name}", path, name)
            except InputError as error:
                yield CifFile(_text(name), b"", str(error))
            except PermissionError:
                self.passed_over["without permission to read"] += 1

    def file_on_disk(self, file: str, folder: PurePosixPath, name: str) -> Iterator[CifFile | FileOnDisk]:
        unpacked, version = _unpacked_name(name), _version(file)
        # Only its content tells whether a .res file is a structure, and so whether it takes an id.
        if version and is_structure_name(unpacked) and not unpacked.lower().endswith(".res"):
            yield FileOnDisk(self._id(folder, unpacked), file, *version)
        elif not version and Path(file).is_dir():
            self.passed_over["linked folder"] += 1
        else:
            yield from self._file(folder / name, version[0] if version else 0, partial(_read, Path(file)))

    def archive_on_disk(self, file: Path, path: PurePosixPath) -> Iterator[CifFile]:
        with _opened(file) as stream:
            yield from self._archive(path, stream, Allowance.of(str(file), file.stat().st_size), 1)

    def _archive(
        self, path: PurePosixPath, stream: IO[bytes], allowance: Allowance, depth: int
    ) -> Iterator[CifFile]:
        name = _unpacked_name(path.name).rpartition(".")[0]
        is_zip = path.suffix.lower() == ".zip"
        members = zip_members(stream, allowance, is_source_name) if is_zip else tar_members(stream, allowance)
        try:
            for member in members:
                parts = [part for part in member.path.parts if part != "/"]
                inner = path.parent.joinpath(*([] if parts[:1] == [name] else [name]), *parts)
                if is_archive(inner.name):
                    yield from self._nested(inner, member.size, member.read, allowance, depth + 1)
                else:
                    yield from self._file(inner, member.size, member.read, allowance)
        except DAMAGED as error:
            cause = f"the archive {_text(path)} is damaged or cut off: {error}"
            raise InputError(cause.splitlines()[0]) from None

    def _nested(
        self, path: PurePosixPath, size: int, read: Callable[[], bytes], allowance: Allowance, depth: int
    ) -> Iterator[CifFile]:
        try:
            if depth > MAX_ARCHIVE_DEPTH:
                raise InputError(f"archives are nested deeper than the limit of {MAX_ARCHIVE_DEPTH}")
            _within(MAX_NESTED_ARCHIVE_BYTES, size)
            yield from self._archive(path, io.BytesIO(read()), allowance, depth)
        except ExpansionError:
            raise
        except InputError as error:
            yield CifFile(_text(path.name), b"", str(error))

    def _file(
        self, path: PurePosixPath, size: int, read: Callable[[], bytes], allowance: Allowance | None = None
    ) -> Iterator[CifFile]:
        name = _unpacked_name(path.name)
        if not is_structure_name(name):
            hidden = name.startswith(".")
            self.passed_over[
                "hidden" if hidden else _text(path.suffix.lower()[:20]) or "without a suffix"
            ] += 1
            return
        if found := _structures(path.name, size, read, allowance):
            yield from _named(self._id(path.parent, name), found)
        else:
            self.passed_over[".res"] += 1

    def _id(self, folder: PurePosixPath, name: str) -> str:
        name = _text(name)
        stem = without_suffix(name)
        if stem.upper() in ("POSCAR", "CONTCAR"):
            return _text(folder / name)
        suffix = name.removeprefix(stem).lower()
        # Beside a.cif, a.pdb keeps its suffix.
        first = self.first_suffixes.setdefault(stem, sys.intern(suffix))
        return stem if suffix in (first, ".cif") else name


def _structures(
    name: str, size: int, read: Callable[[], bytes], allowance: Allowance | None = None
) -> list[CifFile]:
    """With the ids that they would have in a file whose own id is empty."""
    unpacked = _unpacked_name(name)
    try:
        _within(MAX_CIF_BYTES, size)
        content = read() if unpacked == name else _decompressed(PurePath(name), read(), allowance)
    except ExpansionError:
        raise
    except InputError as error:
        return [CifFile("", b"", str(error))]
    if ".cif" in unpacked.lower() or file_format(content):
        return structures_in("", content)
    if unpacked.lower().endswith(".res"):  # Zeo++ writes pore sizes under this suffix.
        return []
    return [CifFile("", b"", f"{_text(unpacked)} is empty, cut off or in another format")]


def _named(id: str, structures: list[CifFile]) -> list[CifFile]:
    return [structure._replace(id=id + structure.id) for structure in structures]


def _version(file: str) -> tuple[int, int] | None:
    """The size and the time of the last change, or None for what is no ordinary file."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return (status.st_size, int(status.st_mtime)) if stat.S_ISREG(status.st_mode) else None


def _opened(file: Path) -> IO[bytes]:
    if not file.is_file():
        raise InputError(f"{_text(file.name)} is a broken link, or no ordinary file")
    try:
        return file.open("rb")
    except OSError as error:
        raise InputError(f"{_text(file.name)} cannot be read: {error.strerror}") from None


def _read(file: Path) -> bytes:
    with _opened(file) as stream:
        try:
            return stream.read(file.stat().st_size)
        except OSError as error:
            raise InputError(f"the file cannot be read: {error.strerror}") from None


def _decompressed(path: PurePath, packed: bytes, allowance: Allowance | None) -> bytes:
    content = bytearray()
    try:
        with DECOMPRESSORS[path.suffix.lower()](io.BytesIO(packed)) as stream:
            while piece := stream.read(2**16):
                content += piece
                if allowance:
                    allowance.spend(len(piece))
                _within(MAX_CIF_BYTES, len(content))
    except DAMAGED:
        raise InputError("the compressed file is damaged or cut off") from None
    return bytes(content)
