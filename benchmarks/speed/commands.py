"""Whole commands, each in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from select import select
from statistics import mean
from time import perf_counter

import numpy as np
import pandas as pd
import psutil
import ray
import torch

import mofkit
from benchmarks.speed.timing import Row, Timing
from mofkit.data.inputs import read_inputs
from mofkit.tracking.finding import find_bundle
from mofkit_data.view_spec import as_rows
from mofkit_models.network import passes

# The forward pass is timed on one batch in so many, before the command and after it.
STRIDE = 8
PREDICT_REPEATS, START_REPEATS = 1, 5
MOFKIT = [sys.executable, "-m", "mofkit"]


def timed(command: Sequence[object]) -> tuple[float, int]:
    """Seconds, and peak resident bytes."""
    start, peak = perf_counter(), 0
    process = psutil.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    with os.fdopen(os.pidfd_open(process.pid)) as ended:
        # Ever more rarely, since each look takes a core from the command.
        while not select([ended], [], [], (perf_counter() - start) / 20)[0]:
            peak = max(peak, process.memory_info().rss)
    if status := process.wait():
        raise subprocess.CalledProcessError(status, process.args)
    return perf_counter() - start, peak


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


def predict_row(corpus: str, table: Path, count: int) -> Row:
    """MOFormer at `cpu` size. Its speed does not depend on its weights, so it trains for one epoch."""
    trained = mofkit.finetune(
        corpus=corpus, target="band_gap", model="moformer", name="speed", preset="cpu", set={"epochs": 1}
    )
    bundle = find_bundle(trained.model)
    ray.shutdown()
    mofids = np.resize(pd.read_csv(table)["mofid"].to_numpy(), count)
    pd.DataFrame({"id": range(count), "mofid": mofids}).to_csv("mofids.csv", index=False)

    [ensemble] = mofkit.load(bundle).ensembles
    [network], [reading] = ensemble.members, ensemble.bundle.readings
    tables = map(reading, read_inputs("mofids.csv"))
    chunks = (as_rows(table.filter(table["error"].is_null())) for table in tables)
    batches = [
        network.collate([rows[part]], np.zeros((len(rows[part]), 0)), np.zeros((len(rows[part]), 0)))
        for rows in chunks
        for part in passes(rows)
    ]

    @torch.inference_mode()
    def forward_seconds(first: int) -> float:
        start = perf_counter()
        for batch in batches[first::STRIDE]:
            network(batch)
        return (perf_counter() - start) * STRIDE

    ours, probes = [], [forward_seconds(0)]
    for repeat in range(1, PREDICT_REPEATS + 1):
        ours.append(timed([*MOFKIT, "predict", bundle, "mofids.csv", "--out", "predicted.csv"]))
        probes.append(forward_seconds(repeat))
    forward = [mean(around) for around in pairwise(probes)]
    name = f"Predicting {count:,} MOFids, against the forward pass"
    return Row(name, _timing(ours), Timing(forward), 1.25, at_most=True)
