"""Whole commands, each in a process of its own."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import psutil
import torch

import mofkit
from benchmarks.speed.timing import Row, Timing
from mofkit.inputs import read_inputs
from mofkit.prediction.finding import find_bundle
from mofkit_data.reading import as_rows
from mofkit_models.network import passes

MOFIDS = 100_000
PREDICT_REPEATS, START_REPEATS = 2, 5
MOFKIT = [sys.executable, "-m", "mofkit"]


def timed(command: Sequence[object]) -> tuple[float, int]:
    """Seconds, and peak resident bytes."""
    start, peak = perf_counter(), 0
    process = psutil.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        peak = max(peak, process.memory_info().rss)
        try:
            if status := process.wait(0.02):
                raise subprocess.CalledProcessError(status, process.args)
            return perf_counter() - start, peak
        except psutil.TimeoutExpired:
            continue


def _timing(results: Sequence[tuple[float, int]]) -> Timing:
    return Timing([seconds for seconds, _ in results], max(peak for _, peak in results))


def start_up_rows(cif: Path) -> list[Row]:
    commands: Mapping[str, Sequence[object]] = {
        "torch": [sys.executable, "-c", "import torch"],
        "help": [*MOFKIT, "--help"],
        "predict": [*MOFKIT, "predict", "qmof-bandgap", cif],
    }
    _, *turns = ([timed(command) for command in commands.values()] for _ in range(START_REPEATS + 1))
    torch_import, help_text, one_prediction = map(_timing, zip(*turns, strict=True))
    return [
        Row("`mofkit --help`, against importing torch", help_text, torch_import, 0.25, at_most=True),
        Row("One `predict`, against importing torch", one_prediction, torch_import, 2, at_most=True),
    ]


def predict_row(corpus: str, table: Path) -> Row:
    """MOFormer at `cpu` size. Its speed does not depend on its weights, so it trains for one epoch."""
    trained = mofkit.finetune(
        corpus=corpus, target="band_gap", model="moformer", name="speed", preset="cpu", set={"epochs": 1}
    )
    bundle = find_bundle(trained.model)
    mofids = np.resize(pd.read_csv(table)["mofid"].to_numpy(), MOFIDS)
    pd.DataFrame({"id": range(MOFIDS), "mofid": mofids}).to_csv("mofids.csv", index=False)

    [ensemble] = mofkit.load(bundle).ensembles
    [network], [reading] = ensemble.members, ensemble.bundle.readings
    chunks = (as_rows(reading(chunk)) for chunk in read_inputs("mofids.csv"))
    batches = [
        network.collate([rows[part]], np.zeros((len(rows[part]), 0)))
        for rows in chunks
        for part in passes(rows)
    ]
    ours, forward = [], []
    for _ in range(PREDICT_REPEATS):
        ours.append(timed([*MOFKIT, "predict", bundle, "mofids.csv", "--out", "predicted.csv"]))
        start = perf_counter()
        with torch.inference_mode():
            for batch in batches:
                network(batch)
        forward.append(perf_counter() - start)
    name = "Predicting 100,000 MOFids, against the forward pass"
    return Row(name, _timing(ours), Timing(forward), 1.25, at_most=True)
