"""Store a bundle for each task besides plain regression, and all that it predicts.

    python tests/stored/make_tasks.py FOLDER

FOLDER is one that `make.py` filled. This uses only the Python API, so that any release can run it.
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import mofkit
from mofkit_data import core_mof
from mofkit_data.sources import cif_files

NETWORK = {"width": 4, "layers": 1, "head": [4], "epochs": 3}
TREES = {"epochs": 1, "depth": 1}
FEATURE = "void_fraction"
TASKS = {
    "ensemble": {"target": ["density", "pore_limiting_diameter"], "features": FEATURE, "log": True}
    | {"ensemble": 2, "model": "bondnet", "set": NETWORK | {"source": "mofid"}},
    "classifier": {
        "target": "has_open_metal_site",
        "task": "classification",
        "model": "bondnet",
        "set": NETWORK,
    },
    "nets": {"target": "net", "model": "fingerprint-xgb", "rare_class": 5, "set": TREES},
}
TWINS = {"moformer.width": 8, "heads": 1, "layers": 1, "feedforward": 8, "atom_width": 4, "convolutions": 1}
TWINS |= {"embedding": 4, "projector": 4, "epochs": 1}


def results(bundle, corpus):
    model = mofkit.load(bundle)
    if bundle.name == "twins":
        return {kind: model.embed(corpus, encoder=kind).tolist() for kind in ("moformer", "cgcnn")}
    feature = [f"{FEATURE}=0.5"] if bundle.name == "ensemble" else []
    rows = mofkit.predict(bundle, corpus, feature=feature).drop(columns=["id", "in_domain", "note", "error"])
    return rows.to_dict("list")


def make(out):
    small = [file.id for file in cif_files(core_mof.archive()) if file.content.count(b"\n") < 80][:200]
    labels = core_mof.labels().to_pandas()
    labels[labels["id"].isin(small)].to_csv("labels.csv", index=False)
    mofkit.prepare(table="labels.csv", cifs="core-mof", out="corpus")
    common = {"corpus": "corpus", "preset": "tiny"}
    trained = {name: mofkit.finetune(**common, name=name, **options) for name, options in TASKS.items()}
    trained["twins"] = mofkit.pretrain(**common, name="twins", set=TWINS)
    expected = {}
    for name, run in trained.items():
        [found] = Path("mlruns").glob(f"*/{run.run_id}/**/bundle/bundle.json")
        expected[name] = results(shutil.copytree(found.parent, out / "tasks" / name), out / "corpus")
    (out / "tasks/expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        make(folder)
