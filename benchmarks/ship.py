"""Copy a registered model, with what its report needs, into the package."""

import shutil

from benchmarks import workspace
from mofkit.inference.evaluation import EVALUATION_FOLDER
from mofkit.tracking.client import client
from mofkit.tracking.finding import SHIPPED, find_bundle
from mofkit.tracking.registry import find_version

if __name__ == "__main__":
    parser = workspace.parser(__doc__)
    parser.add_argument("model", help="the registered model")
    parser.add_argument("folder", help="its place among the shipped ones, such as qmof-bandgap/2-mofid")
    options = workspace.enter(parser)
    folder = SHIPPED / options.folder
    for old in folder.glob("member-*"):
        old.unlink()
    shutil.copytree(find_bundle(options.model), folder, dirs_exist_ok=True)
    client().download_artifacts(find_version(options.model, []).run_id, EVALUATION_FOLDER, str(folder))
    (folder / EVALUATION_FOLDER / "test_predictions.csv").unlink(missing_ok=True)
