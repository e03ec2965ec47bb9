"""A first run on a sample of CoRE MOF: prepare, pretrain, finetune, register and predict."""

import os
from itertools import islice
from pathlib import Path

import mofkit
from mofkit_data import core_mof
from mofkit_data.sources import cif_files

PROJECT = Path("quickstart")
EVERY = 6

PROJECT.mkdir(exist_ok=True)
os.chdir(PROJECT)

print("1. Reading every sixth CIF of CoRE MOF, and finding their MOFids", flush=True)
if not Path("corpus/manifest.json").exists():
    core_mof.labels().to_pandas()[["id"]][::EVERY].to_csv("sample.csv", index=False)
    mofkit.prepare(table="sample.csv", cifs="core-mof", out="corpus")

print("\n2. Pretraining MOFormer against CGCNN, with no labels", flush=True)
twins = mofkit.pretrain(corpus="corpus", name="twins", preset="cpu", set={"epochs": 4, "batch_size": 64})

print("\n3. Finetuning MOFormer on the void fraction", flush=True)
void = mofkit.finetune(
    corpus="corpus",
    target="void_fraction",
    model="moformer",
    pretrained=twins.model,
    name="void",
    preset="cpu",
    set={"epochs": 20},
)

print("\n4. Predicting for five CIFs outside the sample", flush=True)
sample = set(Path("sample.csv").read_text().split())
Path("new").mkdir(exist_ok=True)
for file in islice((file for file in cif_files(core_mof.archive()) if file.id not in sample), 5):
    Path("new", f"{file.id}.cif").write_bytes(file.content)
predictions = mofkit.load(void.model).predict("new")
print(predictions.drop(columns=["note", "error"]).round(3).to_string(index=False))

error, guess = (void.scores[f"void_fraction/{score}"] for score in ("mae", "guess_mae"))
print(f"\nTest MAE of the void fraction: {error:.3f}, against {guess:.3f} for guessing the median.")
print(f"To browse the runs in MLflow: cd {PROJECT} && ../.venv/bin/mofkit ui")
