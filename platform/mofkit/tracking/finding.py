"""From what a user types as MODEL to its files."""

import atexit
import os
import re
import shutil
import tempfile
from pathlib import Path

from mofkit.inference.bundle import BUNDLE_FILE, read_bundle
from mofkit.inference.ensemble import Ensemble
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


def find_bundle(model: str) -> Path:
    if folder := local_bundle(model):
        return folder
    from mofkit.tracking.registry import download_bundle, find_version  # MLflow is slow to import.

    return download_bundle(find_version(model, shipped_models()), scratch_folder())


def scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="mofkit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def load(model: str | os.PathLike[str]) -> Predictor:
    name = os.fspath(model)
    ensembles = [Ensemble(*read_bundle(folder), gpu=True) for folder in bundles_in(find_bundle(name))]
    if any(one.bundle.targets and one.bundle.outdated_views for one in ensembles):
        say(
            f"{name} was trained with mofkit {ensembles[0].bundle.mofkit}, which read some MOFs differently. "
            "It still predicts; finetune it again to fit its intervals and its domain to today's reading."
        )
    return Predictor(name, ensembles)
