"""From what a user types as MODEL to its files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from mofkit.inference.bundle import BUNDLE_FILE, read_bundle
from mofkit.inference.ensemble import Ensemble
from mofkit.inference.evaluation import EVALUATION_FOLDER, Evaluation
from mofkit.inference.predictor import Predictor
from mofkit.runtime.console import say

SHIPPED = Path(__file__).parents[1] / "shipped"
# Inside the folder of an MLflow model.
LOGGED_BUNDLE = "artifacts/bundle"


def shipped_models() -> list[str]:
    return sorted(folder.name for folder in SHIPPED.glob("*") if bundles_in(folder))


def bundles_in(folder: Path) -> list[Path]:
    """The folder itself, or the alternatives inside it, named `1-…`, `2-…` in order of preference."""
    if (folder / BUNDLE_FILE).is_file():
        return [folder]
    return sorted(file.parent for file in folder.glob(f"[1-9]-*/{BUNDLE_FILE}"))


def local_bundle(model: str) -> Path | None:
    given = Path(model).expanduser()
    shipped = [SHIPPED / model] if re.fullmatch(r"[\w-]+", model) else []
    return next((folder for folder in (given, given / LOGGED_BUNDLE, *shipped) if bundles_in(folder)), None)


def find(model: str | os.PathLike[str]) -> "Found":
    name = os.fspath(model)
    if folder := local_bundle(name):
        if re.fullmatch(r"\w[\w.-]*", name) and folder.parent != SHIPPED:  # It hides a registered name.
            say(f"{name} is the folder {Path(name).absolute()}.")
        return Found(name, folder)
    from mofkit.tracking.registry import download_bundle, find_version  # MLflow is slow to import.
    from mofkit_mlflow import scratch_folder

    version = find_version(name, shipped_models())
    full_name = f"{version.name}/{version.version}"
    if not name.endswith(full_name):
        say(f"{name} is {full_name}.")
    return Found(full_name, download_bundle(version, scratch_folder()), version.run_id or None)


def find_bundle(model: str) -> Path:
    return find(model).folder


def load(model: str | os.PathLike[str]) -> Predictor:
    return find(model).predictor()


@dataclass(frozen=True)
class Found:
    name: str
    """NAME/VERSION, if it is registered."""
    folder: Path
    run_id: str | None = None

    def predictor(self) -> Predictor:
        ensembles = [Ensemble(*read_bundle(folder), gpu=True) for folder in bundles_in(self.folder)]
        if any(one.bundle.targets and one.bundle.outdated_views for one in ensembles):
            say(
                f"{self.name} was trained with mofkit {ensembles[0].bundle.mofkit}, which read some MOFs "
                "differently. It still predicts; finetune it again to fit its intervals and its domain to "
                "this version."
            )
        return Predictor(self.name, ensembles)

    def evaluations(self) -> list[Evaluation]:
        """One for each bundle: what its run stored, or what lies in its folder. It may be empty."""
        if self.run_id:
            from mofkit.tracking.client import client, plain_errors

            with plain_errors():
                if client().list_artifacts(self.run_id, EVALUATION_FOLDER):
                    client().download_artifacts(self.run_id, EVALUATION_FOLDER, str(self.folder))
        stored = [folder / EVALUATION_FOLDER for folder in bundles_in(self.folder)]
        return [Evaluation.read(folder) if folder.is_dir() else Evaluation([]) for folder in stored]
