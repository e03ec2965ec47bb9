"""Where a corpus is written. Whenever `prepare` stops, the folder holds the old one whole, or the new.

S3 cannot rename a folder, so the one atomic step is always the writing of the manifest. A replacement is
built in a staging folder, the manifest is pointed there, and only then are the files copied to their places.
An update stages only the files that change; its manifest lists the others as `unstaged`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mofkit.data.corpus.store import (
    DUPLICATES,
    INDEX,
    LABELS,
    MANIFEST,
    REJECTED,
    REPLACED,
    SHARDS,
    STAGING,
    UNFINISHED,
    VIEWS,
    Corpus,
    shard_name,
    views_of,
)
from mofkit.runtime.distributed.rows import Writers, writing_in
from mofkit.runtime.locking import exclusive
from mofkit.runtime.storage import PARTIAL, Location
from mofkit_data.errors import InputError

Manifest = dict[str, Any]
Writer = Callable[[Location, Writers], Manifest]
"""Writes every file but the manifest into the given folder."""

_LOCK = ".lock"


def check_destination(out: Location, overwrite: bool) -> None:
    if _holds_corpus(out):
        if not overwrite:
            raise InputError(
                f"{out} is a corpus already; add --update or --overwrite, or choose another --out"
            )
    elif out.exists() and not out.is_folder():
        raise InputError(f"{out} is a file; --out names a new or empty folder")
    elif not _is_empty(out) and not (out / UNFINISHED).exists():
        raise InputError(f"{out} holds other files; --out names a new or empty folder")


def new_corpus(out: Location, overwrite: bool, write: Writer, on_ray: bool) -> Manifest:
    existed = out.exists()
    with exclusive(out / _LOCK, f"`mofkit prepare --out {out}`"):
        check_destination(out, overwrite)  # Again, as another `prepare` may have ended since.
        was_empty = _is_empty(out)
        try:
            return _write(out, write, on_ray)
        except InputError:
            if was_empty:  # A wrong call leaves nothing behind.
                _keep_only(out, []) if existed else out.remove()
            raise


def updated_corpus(out: Location, plan: Callable[[Corpus], tuple[Writer, bool]]) -> Manifest:
    """`plan` gets the corpus once no other `prepare` can change it, and says whether to write on Ray."""
    Corpus(out.uri)  # Or the lock would make a folder.
    with exclusive(out / _LOCK, f"`mofkit prepare --out {out}`"):
        if "staged" in (manifest := (out / MANIFEST).read_json()):
            _settle(out, manifest)
        return _write(out, *plan(Corpus(out.uri)))


def _write(out: Location, write: Writer, on_ray: bool) -> Manifest:
    if not (replacing := _holds_corpus(out)):
        (out / UNFINISHED).write(b"")
    earlier = [name for name in out.names() if name.startswith(".") and name.endswith(PARTIAL)]
    with writing_in(out, on_ray) as writers:
        for name in earlier:  # Under the lock they are dead, whichever machine left them.
            (out / name).remove()
        manifest = (_replace if replacing else _create)(out, lambda folder: write(folder, writers))
    (out / UNFINISHED).remove()
    return manifest


def _is_empty(out: Location) -> bool:
    return all(name.startswith(_LOCK) for name in out.names())


def _holds_corpus(out: Location) -> bool:
    return (out / MANIFEST).exists() and (out / INDEX).exists()


def _create(out: Location, write: Callable[[Location], Manifest]) -> Manifest:
    for name in (MANIFEST, VIEWS, SHARDS):
        (out / name).remove()
    out.keep_out_of_uploads()
    (out / MANIFEST).write_json(manifest := write(out))
    return manifest


def _replace(out: Location, write: Callable[[Location], Manifest]) -> Manifest:
    old = _old_manifest(out)
    # After an interruption, the old corpus may itself still lie in a staging folder.
    staged = "b" if old.get("staged") == "a" else "a"
    (staging := out / STAGING / staged).remove()
    try:
        manifest = write(staging) | {"staged": staged}
    except BaseException:
        with suppress(OSError):
            staging.remove()
        raise
    (out / MANIFEST).write_json(manifest)
    manifest = _settle(out, manifest)
    if "views" not in manifest:
        # The last corpus's views stay, so that a run which is reading them can finish.
        _keep_only(out / VIEWS, [views_of(old), views_of(manifest)])
    return manifest


def _settle(out: Location, manifest: Manifest) -> Manifest:
    """Copies a staged corpus to its place."""
    staging, unstaged = out / STAGING / manifest["staged"], manifest.get("unstaged", [])
    shards = [shard_name(number) for number in range(len(manifest["shards"]))]
    for name in (REJECTED, DUPLICATES, INDEX, LABELS, *(f"{SHARDS}/{shard}" for shard in shards)):
        if name not in unstaged:
            (out / name).write((staging / name).read())
    if "views" in manifest:
        (out / REPLACED).write((staging / REPLACED).read())
    else:
        (out / REPLACED).remove()
    _keep_only(out / SHARDS, shards)
    manifest = {key: value for key, value in manifest.items() if key not in ("staged", "unstaged")}
    (out / MANIFEST).write_json(manifest)
    (out / STAGING).remove()
    return manifest


def _old_manifest(out: Location) -> Manifest:
    try:
        return (out / MANIFEST).read_json()
    except ValueError:
        return {}  # Overwriting is the way to mend a damaged corpus.


def _keep_only(folder: Location, kept: list[str]) -> None:
    for name in set(folder.names()) - set(kept):
        (folder / name).remove()
