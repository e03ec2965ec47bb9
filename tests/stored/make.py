"""Store a corpus, a checkpoint, a study and a bundle of each kind: `python -m tests.stored.make FOLDER`.

Run it once for each new format version, into a new folder. What is stored already is never made again.
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import mofkit
from mofkit.config.options import Finetune
from mofkit.runtime.distributed.resources import Allocation
from mofkit.runtime.storage import Location
from mofkit.tracking.finding import find_bundle
from mofkit.training.setup import finetuning_recipe
from mofkit.training.trainer import train
from mofkit_data import core_mof
from mofkit_models.registry import KINDS
from tests.data.crystals import small_cifs

COMMON = {"corpus": "corpus", "target": "density", "preset": "tiny"}
SMALL = {
    "moformer": {"width": 8, "heads": 1, "layers": 1, "feedforward": 8, "head": [4]},
    "cgcnn": {"atom_width": 4, "convolutions": 1, "embedding": 4, "head": [4]},
    "bondnet": {"width": 4, "layers": 1, "head": [4]},
    "cg2nn": {"width": 4, "head": [4]},
    "gp": {"steps": 5},
}
FEW_TREES = {"epochs": 1, "depth": 1}
CHECKPOINTED = COMMON | {"model": "moformer", "name": "paused", "set": SMALL["moformer"] | {"epochs": 150}}
SEVERAL_TASKS = COMMON | {"target": ["density", "has_open_metal_site"], "name": "several-tasks"}
SWEPT = COMMON | {"model": "stoich-xgb", "name": "swept", "set": FEW_TREES}


def make(out):
    Path("cifs").mkdir()
    for name, text in (cifs := small_cifs(24, 40)).items():
        Path("cifs", f"{name}.cif").write_text(text)
    labels = core_mof.labels().to_pandas()
    labels[labels["id"].isin(cifs)][["id", *SEVERAL_TASKS["target"]]].to_csv("labels.csv", index=False)
    mofkit.prepare(table="labels.csv", cifs="cifs", out="corpus")
    shutil.copytree("corpus", out / "corpus", ignore=shutil.ignore_patterns(".gitignore", ".lock", "views"))

    expected = {}
    for kind in KINDS:
        if kind == SWEPT["model"]:
            trained = mofkit.tune(**SWEPT, trials=1)
        else:
            trained = mofkit.finetune(
                **COMMON, model=kind, name=kind, pretrained="none", set=SMALL.get(kind, FEW_TREES)
            )
        shutil.copytree(find_bundle(trained.model), out / "bundles" / kind)
        expected[kind] = mofkit.predict(trained.model, "corpus")[["density", "density_std"]].to_dict("list")
    trained = mofkit.finetune(
        **SEVERAL_TASKS, classes="has_open_metal_site", set=SMALL["bondnet"] | {"masked.weight": 0.1}
    )
    shutil.copytree(find_bundle(trained.model), out / "bundles/several-tasks")
    columns = ["density", "density_std", "has_open_metal_site_probability"]
    expected["several-tasks"] = mofkit.predict(trained.model, "corpus")[columns].to_dict("list")
    shutil.copy("optuna.db", out / "study.db")

    job = finetuning_recipe(Finetune(**CHECKPOINTED)).plan().job(Location.of("paused"))
    train([job], Allocation(1, 1, False, 1), lambda *_: True)
    shutil.copytree("paused", out / "checkpoint")
    (out / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        make(folder)
