"""Keeps the artifacts of a project's MLflow store in the `mlruns` beside it, wherever the project goes.

MLflow stores absolute paths. As its plugin, this also corrects them for `mlflow models serve`. It is apart
from `mofkit`, since importing that would hide the copy of the code that a logged model carries.
"""

import atexit
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sqlalchemy import make_url

VERSION_TAG = "mofkit.code_version"
PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def registry_store(store_uri: str) -> Any:
    """MLflow's own store for `sqlite:`. One that holds no run of mofkit is left as it is."""
    from mlflow.tracking._model_registry.utils import _get_sqlalchemy_store

    store = _get_sqlalchemy_store(relocated(store_uri))
    locate = store.get_model_version_download_uri
    store.get_model_version_download_uri = lambda name, version: _loadable(locate(name, version))
    return store


def _loadable(location: str) -> str:
    """MLflow decodes a model's path once too often, so one with a % in it is reached through a link."""
    if not location.startswith("file:///") or "%25" not in location:
        return location
    model, link = Path(unquote(location.removeprefix("file://"))), scratch_folder() / "artifacts"
    link.symlink_to(model.parent)
    return str(link / model.name)


def scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="mofkit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def sqlite_file(uri: str) -> Path | None:
    return Path(make_url(uri).database or "").absolute() if uri.startswith("sqlite:///") else None


def relocated(uri: str) -> str:
    """`uri`, with its paths corrected. For a store that is read-only, that of a corrected copy."""
    file = sqlite_file(uri)
    if not file or not file.is_file() or not (moves := _moves(file)):
        return uri
    try:
        _rewrite(file, moves)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise
        copy = shutil.copyfile(file, scratch_folder() / file.name)
        _rewrite(copy, moves)
        copy.chmod(0o400)  # What is written there would be lost.
        return make_url(uri).set(database=str(copy)).render_as_string()
    return uri


def _moves(file: Path) -> dict[str, str]:
    """The stored and the right location of each experiment whose artifacts belong beside the store."""
    with closing(sqlite3.connect(file, timeout=60)) as store:
        try:
            own_runs = {
                run for [run] in store.execute("SELECT run_uuid FROM tags WHERE key = ?", [VERSION_TAG])
            }
        except sqlite3.DatabaseError:  # MLflow makes the tables, or says what is wrong.
            return {}
        if not own_runs:
            return {}
        registered = {run for [run] in store.execute("SELECT run_id FROM model_versions")}
        moves = {}
        for number, stored in store.execute("SELECT experiment_id, artifact_location FROM experiments"):
            folder = file.parent.resolve() / "mlruns" / str(number)
            # MLflow reads even a plain path as a URI.
            right = folder.as_uri() if re.search("[%?#]", str(folder)) else str(folder)
            if stored == right or not re.fullmatch(rf"(file://)?/.*\bmlruns/{number}", stored or ""):
                continue
            query = "SELECT run_uuid FROM runs WHERE experiment_id = ?"
            runs = {run for [run] in store.execute(query, [number])}
            # A store may have been kept apart from its artifacts, through MLFLOW_TRACKING_URI.
            nothing_to_lose = runs <= own_runs - registered
            if nothing_to_lose or any((folder / run).is_dir() for run in runs):
                moves[stored] = right
        return moves


def _rewrite(file: Path, moves: dict[str, str]) -> None:
    with closing(sqlite3.connect(file, timeout=60)) as store, store:
        for table, column in PATH_COLUMNS:
            store.executemany(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column} || '/', :old || '/') = 1",
                [{"old": old, "new": new} for old, new in moves.items()],
            )
