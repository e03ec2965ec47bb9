"""A file or folder on a disk or in S3, with atomic writes."""

import io
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from mofkit_data.errors import InputError

S3 = "s3://"
PARTIAL = ".partial"


def endpoint() -> str | None:
    """With an endpoint that is not Amazon's, pyarrow and boto3 must not ask EC2's metadata address."""
    if address := os.environ.get("AWS_ENDPOINT_URL") or None:
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return address


endpoint()  # Now too, for MLflow's boto3 and for the Ray that this process starts.


@cache
def _s3() -> fs.FileSystem:
    # A delayed open makes a small file one request, so an interrupt cannot land inside the opening
    # and leave an empty file.
    return fs.S3FileSystem(
        endpoint_override=endpoint(), region=os.environ.get("AWS_DEFAULT_REGION"), allow_delayed_open=True
    )


@dataclass(frozen=True)
class Location:
    uri: str

    @classmethod
    def of(cls, place: str | os.PathLike[str]) -> "Location":
        text = os.fspath(place)
        if text.startswith(S3):
            bucket = text.removeprefix(S3).partition("/")[0]
            if not bucket or "@" in bucket:
                raise InputError(f"a place in S3 is {S3}BUCKET/PATH, with its keys in the environment")
            return cls(text.rstrip("/"))
        if "://" in text:
            raise InputError(f"storage must be a folder or {S3}BUCKET/PATH, not {text.split('://')[0]}://")
        return cls(str(Path(text).expanduser().absolute()))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}")

    def __str__(self) -> str:
        return self.uri

    @property
    def is_remote(self) -> bool:
        return self.uri.startswith(S3)

    @property
    def filesystem(self) -> fs.FileSystem:
        return _s3() if self.is_remote else fs.LocalFileSystem()

    @property
    def path(self) -> str:
        return self.uri.removeprefix(S3)

    def exists(self) -> bool:
        return self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def is_writable(self) -> bool:
        """Whether files can be made in this folder. Only a try tells, with S3's policies, NFS and quotas."""
        probe = self / f".{uuid.uuid4().hex}.probe"
        try:
            probe.write(b"", durable=False)
            probe.remove()
        except OSError:
            return False
        return True

    def names(self) -> list[str]:
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return sorted(entry.base_name for entry in entries)

    def remove(self) -> None:
        kind = self.filesystem.get_file_info(self.path).type
        with suppress(FileNotFoundError):  # Some S3 servers list an empty folder that they have dropped.
            if kind == fs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            elif kind == fs.FileType.File:
                self.filesystem.delete_file(self.path)

    def read(self) -> bytes:
        while True:
            with self.filesystem.open_input_file(self.path) as file:
                content = file.read()
            # In S3 the size and the bytes are two requests, and a file replaced between them comes cut short.
            if not self.is_remote or len(content) == self.filesystem.get_file_info(self.path).size:
                return content

    def write(self, content: bytes, durable: bool = True) -> None:
        with self.writing(durable) as file:
            file.write(content)

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[BinaryIO]:
        """Readers see the old content or the new, never a part. `durable` holds through a power cut too."""
        if self.is_remote:
            yield (content := io.BytesIO())  # Arrow would finish the upload even after an error.
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(content.getbuffer())
            return
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            if error.errno and error.filename in (None, str(partial)):
                raise OSError(error.errno, error.strerror, self.path) from None
            raise
        finally:
            partial.unlink(missing_ok=True)

    def read_json(self) -> Any:
        return json.loads(self.read())

    def write_json(self, value: Any, durable: bool = True) -> None:
        self.write(json.dumps(value, indent=1).encode(), durable)

    def parquet(self) -> pq.ParquetFile:
        return pq.ParquetFile(self.path, filesystem=self.filesystem)

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        with self.parquet() as file:
            return file.read(columns)

    def write_table(self, table: pa.Table, row_group_size: int | None = None) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, row_group_size, compression="zstd", write_statistics=False)
        self.write(sink.getvalue().to_pybytes())

    def keep_out_of_uploads(self) -> None:
        """Git and `ray job submit --working-dir` both skip a folder that holds this file."""
        if not self.is_remote:
            (self / ".gitignore").write(b"*\n", durable=False)
