"""`chemprop predict` with its default network, from a virtual environment of its own."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.overhead.measuring import Cost, measured
from benchmarks.speed.calls import ONE_THREAD

PACKAGES = ("torch==2.13.0", "chemprop==2.3.1")
TRAINING_ROWS = 100


def cost(environment: Path, smiles: Path, folder: Path) -> Cost:
    """On one thread. Its speed does not depend on its weights, so it trains very briefly."""
    if not (program := environment / "bin/chemprop").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", *PACKAGES], check=True)

    def run(arguments: str, table: Path) -> Cost:
        return measured([*ONE_THREAD, str(program), *arguments.split(), "-i", str(table)], folder, {}, 0.1)

    folder.mkdir(parents=True)
    pd.read_csv(smiles, nrows=TRAINING_ROWS).to_csv(few := folder / "few.csv", index=False)
    run("train --epochs 2 --warmup-epochs 1 --accelerator cpu -o trained", few)
    return run("predict --model-path trained/model_0/best.pt --accelerator cpu -o predicted.csv", smiles)
