"""Copy a registered model, with what its report needs, into the package."""

import shutil

import numpy as np

from benchmarks import workspace
from mofkit.inference.bundle import read_bundle
from mofkit.inference.evaluation import EVALUATION_FOLDER
from mofkit.tracking.client import client
from mofkit.tracking.finding import SHIPPED, find_bundle
from mofkit.tracking.registry import find_version
from mofkit_models.blueprint import Weights


def ship(model: str, place: str, float16: bool = False) -> None:
    folder = SHIPPED / place
    for old in folder.glob("member-*"):
        old.unlink()
    shutil.copytree(find_bundle(model), folder, dirs_exist_ok=True)
    client().download_artifacts(find_version(model, []).run_id, EVALUATION_FOLDER, str(folder))
    for rows in ("test_predictions.csv", "training.parquet"):
        (folder / EVALUATION_FOLDER / rows).unlink(missing_ok=True)
    if float16:
        bundle, members = read_bundle(folder)
        bundle.write(folder, [*map(_halved, members)])


def _halved(weights: Weights) -> Weights:
    """Trees are bytes, and the weights of a Gaussian process's Fourier features nearly cancel."""
    return {
        name: array.astype(np.float16) if name.startswith(("encoders.", "heads.", "effects.")) else array
        for name, array in weights.items()
    }


if __name__ == "__main__":
    parser = workspace.parser(__doc__)
    parser.add_argument("model", help="the registered model")
    parser.add_argument("folder", help="its place among the shipped ones, such as qmof-bandgap/2-mofid")
    parser.add_argument("--float16", action="store_true", help="store the weights in half the space")
    options = workspace.enter(parser)
    ship(options.model, options.folder, options.float16)
