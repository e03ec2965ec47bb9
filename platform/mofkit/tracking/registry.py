"""Registering bundles as MLflow models, and finding them again."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow

from mofkit.config.plugins import Plugins
from mofkit.config.source import package_folders
from mofkit.inference.predictor import Predictor
from mofkit.runtime import project
from mofkit.tracking.client import client, plain_errors
from mofkit.tracking.finding import LOGGED_BUNDLE, load
from mofkit_data.errors import InputError, unknown_name
from mofkit_mlflow import sqlite_file

MODEL_FOLDER = "model"
# What prediction imports, for any kind of model.
SERVING_PACKAGES = [
    *("ase", "charset-normalizer", "dscribe", "gemmi", "mlflow", "numpy", "pandas", "pyarrow", "pydantic"),
    *("pymatgen", "rdkit", "safetensors", "scipy", "spglib", "torch", "torch-geometric", "tqdm", "typer"),
    *("cloudpickle", "numba", "threadpoolctl", "vesin"),
]


def registered(name: str, run_id: str) -> int | None:
    versions = client().search_model_versions(f"name = '{name}' and run_id = '{run_id}'")
    return int(versions[0].version) if versions else None


def register(name: str, bundle: Path, run_id: str) -> int:
    store = client()
    if not store.search_registered_models(f"name = '{name}'"):
        store.create_registered_model(name)
    with tempfile.TemporaryDirectory() as scratch:
        store.log_artifacts(run_id, _as_mlflow_model(bundle, Path(scratch)), MODEL_FOLDER)
    source = f"{store.get_run(run_id).info.artifact_uri}/{MODEL_FOLDER}"
    return int(store.create_model_version(name, source, run_id).version)


def _as_mlflow_model(bundle: Path, scratch: Path) -> Path:
    from mofkit.inference import requests

    ignored = shutil.ignore_patterns("__pycache__", "shipped")
    code = [
        str(shutil.copytree(folder, scratch / folder.name, ignore=ignored)) for folder in package_folders()
    ]
    predictor = load(bundle)
    plugins = Plugins(*predictor.bundle.blueprints)
    with warnings.catch_warnings(action="ignore"):
        mlflow.pyfunc.save_model(
            scratch / MODEL_FOLDER,
            python_model=Path(__file__).with_name("served.py"),
            artifacts={"bundle": str(shutil.copytree(bundle, scratch / "bundle"))},
            code_paths=code + plugins.code_paths(scratch),
            signature=requests.signature(predictor),
            input_example=requests.example(predictor),
            pip_requirements=_requirements(predictor) + plugins.requirements(),
        )
    return scratch / MODEL_FOLDER


def _requirements(predictor: Predictor) -> list[str]:
    """Without a build's local tag, such as `+cpu`, which no package index knows."""
    pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in SERVING_PACKAGES]
    if any(one.is_trees for ensemble in predictor.ensembles for one in ensemble.bundle.blueprints):
        from xgboost import __version__ as xgboost

        pins.append(f'xgboost-cpu=={xgboost}; platform_system != "Darwin"')
        pins.append(f'xgboost=={xgboost}; platform_system == "Darwin"')
    return pins


def find_version(model: str, other_names: Sequence[str]) -> Any:
    """`other_names` are offered too when the name is misspelt."""
    parts = re.fullmatch(r"(?:models:/)?([\w.-]+)(?:/(\d+|latest)|@([\w-]+))?", model)
    if not parts:
        raise InputError(f"{model} is neither a bundle's folder nor NAME, NAME/VERSION or NAME@ALIAS")
    name, number, alias = parts.groups()
    if not _has_store():
        raise InputError(f"{unknown_name('model', name, other_names)} (this folder has no mlflow.db)")
    with plain_errors():
        if not (versions := versions_of(name)):
            raise unknown_name("model", name, [*(one.name for one in versions_of()), *other_names])
        if alias:
            known = aliases_of(name)
            if alias not in known and alias.lower() != "latest":
                raise unknown_name(f"alias of {name} named", alias, known)
            number = known.get(alias)
    if number in (None, "latest"):
        return versions[0]
    if found := next((one for one in versions if int(one.version) == int(number)), None):
        return found
    raise InputError(
        f"{name} has no version {number}; it has {', '.join(str(one.version) for one in versions)}"
    )


def versions_of(name: str | None = None) -> list[Any]:
    """Of one name or of all, the newest of each name first."""
    if not _has_store():
        return []
    search = partial(client().search_model_versions, name and f"name = '{name}'")
    found = [*(page := search())]
    while page.token:
        found += (page := search(page_token=page.token))
    return sorted(found, key=lambda version: (version.name, -int(version.version)))


def aliases_of(name: str) -> dict[str, int]:
    return {alias: int(number) for alias, number in client().get_registered_model(name).aliases.items()}


def _has_store() -> bool:
    """Asking MLflow would make one."""
    return not (file := sqlite_file(project.tracking_uri())) or file.exists()


def download_bundle(version: Any, folder: Path, file: str = "") -> Path:
    """The bundle alone, or one file. The code beside it is for serving, and is never run here."""
    with plain_errors():
        source = f"{version.source}/{LOGGED_BUNDLE}/{file}".rstrip("/")
        return Path(
            mlflow.artifacts.download_artifacts(source, dst_path=folder, tracking_uri=client().tracking_uri)
        )
