"""The user's project: the working folder, with its stores."""

import os
import tempfile
from pathlib import Path
from typing import Any

from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError

PROJECT_VARIABLE = "MOFKIT_PROJECT"


def in_uploaded_folder(path: Path) -> bool:
    """Ray unpacks a job's `--working-dir` in a folder that it deletes afterwards."""
    return "working_dir_files" in path.absolute().parts


def lasting(path: str | os.PathLike[str]) -> Location:
    location = Location.of(path)
    if not location.is_remote and in_uploaded_folder(Path(location.path)):
        raise InputError(
            f"{os.fspath(path)} would be lost with this job's temporary folder; give an absolute path or "
            f"S3, or set {PROJECT_VARIABLE} to your project's folder"
        )
    return location


def storage(given: str | None = None) -> Location:
    return lasting(given or os.environ.get("MOFKIT_STORAGE") or "runs")


def tracking_uri() -> str:
    return _with_driver(os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri("mlflow.db"))


def study_uri() -> str:
    return _with_driver(os.environ.get("MOFKIT_STUDY_URI") or _sqlite_uri("optuna.db"))


def store_lock() -> Any:
    """The first to open a store makes its tables, which two commands at once would spoil."""
    from filelock import FileLock

    return FileLock(Path(tempfile.gettempdir(), f"mofkit-stores-{os.getuid()}.lock"))


def _sqlite_uri(name: str) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=lasting(name).path).render_as_string()


def _with_driver(uri: str) -> str:
    """SQLAlchemy's default for PostgreSQL is another driver than the one that mofkit[cluster] installs."""
    return uri.replace("postgresql://", "postgresql+psycopg2://", 1)
