"""The project's MLflow store."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from mofkit.runtime import project
from mofkit_data.errors import InputError
from mofkit_mlflow import relocated


def client() -> MlflowClient:
    for name in ("mlflow", "alembic", "urllib3.connectionpool"):
        logging.getLogger(name).setLevel(logging.ERROR)
    uri = project.tracking_uri()
    return _opened(uri, os.environ.get("MLFLOW_REGISTRY_URI", uri))


@lru_cache(maxsize=1)
def _opened(tracking_uri: str, registry_uri: str) -> MlflowClient:
    _artifact_repos_cache.clear()  # It goes by the run's id, which a project shares with its copies.
    with project.store_lock():
        uri = relocated(tracking_uri)
        return MlflowClient(uri, uri if registry_uri == tracking_uri else registry_uri)


def without_credentials(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


@contextmanager
def plain_errors(advice: str = "") -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        raise InputError(f"MLflow: {without_credentials(error.message)[:400]}{advice}") from None
