"""Training steps of both encoders at the paper's sizes, against their plain peers."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from pyarrow import parquet
from torch import nn
from torch.nn import functional as F

from benchmarks.speed import peers
from benchmarks.speed.timing import Row, Timing, Work, measure
from mofkit_models import device as devices
from mofkit_models.batch import Batch, Terms
from mofkit_models.encoders.base import Encoder, Vocabulary
from mofkit_models.encoders.cgcnn import CGCNN, CGCNNConfig
from mofkit_models.encoders.moformer import MOFormer, MOFormerConfig
from mofkit_models.kernels.linear import _ONEDNN, _OneDNNLinear, linear, working_dtype
from mofkit_models.memory import keep_freed_memory
from mofkit_models.optim.adam import FusedAdam
from mofkit_models.replay import PLAIN_STEPS, Replayed
from mofkit_models.tasks.base import perceptron

BATCH = 32
"""The paper's batch in pretraining."""
HEAD = [512, 256, 128, 64, 1]
PUBLISHED_LENGTH = 512
GPU_REPEATS = 16


class Sample:
    def __init__(self, path: Path) -> None:
        self.table = parquet.ParquetFile(path).read()
        tokens = pc.unique(self.table["tokens"].combine_chunks().field("tokens").flatten())
        self.vocabulary = Vocabulary(tokens.to_pylist(), json.loads(self.table.schema.metadata[b"elements"]))

    def batches(self, column: str, size: int) -> list[pa.Array]:
        rows = self.table[column].combine_chunks()
        return [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]


def needed_flops(config: MOFormerConfig, lengths: list[int]) -> int:
    """Of the encoder's products, forward and backward, with no padding and only CLS in the last layer."""
    width, tokens = config.width, sum(lengths)
    per_key, per_query = 2 * width**2, 2 * width**2 + 2 * width * config.feedforward
    inner = tokens * (per_key + per_query) + 2 * width * sum(length**2 for length in lengths)
    last = tokens * (per_key + 2 * width) + len(lengths) * per_query
    return 6 * ((config.layers - 1) * inner + last)


@dataclass(frozen=True)
class Bench:
    sample: Sample
    device: torch.device
    precision: devices.Precision
    batch: int = BATCH
    replay: bool = False
    """Whether our steps are compiled and replayed, as in a long run with `run.replay`."""

    def own_step(self, encoder: Encoder, rows: list[pa.Array]) -> Work:
        if self.replay and devices.prepare_replay([encoder], self.device, self.precision):
            devices.compile_parts(encoder)
        return self.step(encoder, encoder.embedding_width, [*map(encoder.collate, rows)])

    def step(self, encoder: nn.Module, width: int, batches: list[Batch], parts: int = 1) -> Work:
        """Forward, backward and Adam, with the paper's head. Both sides get the same fused optimiser.

        A padded batch can go through in `parts`, whose gradients add up.
        """
        head = perceptron([width, *HEAD])
        network = nn.ModuleList([encoder, head]).to(self.device)
        optimiser = FusedAdam([{"params": network.parameters(), "lr": 5e-5}], 1e-6, decoupled=False)
        batches = [
            devices.to_device(batch | {"label": torch.tensor(labels.to_numpy()).float()}, self.device)
            for batch, labels in zip(batches, self.sample.batches("label", self.batch), strict=True)
        ]

        def descend(batch: Batch) -> Terms:
            for i in range(parts):
                part = {name: rows[i::parts] for name, rows in batch.items()} if parts > 1 else batch
                with devices.autocast(self.device, self.precision):
                    loss = F.mse_loss(head(encoder(part))[:, 0], part["label"]) / parts
                loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            return {}

        step = Replayed(descend, self.device) if getattr(encoder, "few_shapes", False) else descend
        return lambda repeat: step(batches[repeat % len(batches)])

    def measure(self, works: dict[str, Work], repeats: int, warm_ups: int = 0) -> dict[str, Timing]:
        if self.device.type == "cpu":
            return measure(works, repeats, warm_ups)
        synchronised = {name: _synchronised(work) for name, work in works.items()}
        until_recorded = (PLAIN_STEPS + 1) * len(self.sample.table) // self.batch
        return measure(synchronised, GPU_REPEATS, until_recorded, _gpu_peak)

    def moformer_rows(self, slow_repeats: int = 2) -> list[Row]:
        config = MOFormerConfig()
        model = MOFormer(config, self.sample.vocabulary)
        strings = self.sample.batches("tokens", self.batch)
        packed = [*map(model.collate, strings)]
        longest = max(PUBLISHED_LENGTH, *(max(batch["lengths"]) for batch in packed))

        def peer(length: int | None, parts: int = 1) -> Work:
            batches = [peers.padded(batch, length) for batch in packed]
            return self.step(peers.PaddedMOFormer(model, longest), config.width, batches, parts)

        on_cpu = self.device.type == "cpu"
        # Whole, the published batch takes 10 GB, and a CPU is the slower for it.
        to_longest, published = peer(None), peer(PUBLISHED_LENGTH, parts=16 if on_cpu else 1)
        ours = self.own_step(model, strings)
        side = 2048 if on_cpu else 8192
        works = {"product": self._product(side), "ours": ours, "longest": to_longest}
        slow_works = {"ours": ours, "published": published}
        if on_cpu:
            works["alike"], slow_works["alike"] = _on_our_library(to_longest), _on_our_library(published)
        times, slow = self.measure(works, 3, warm_ups=1), self.measure(slow_works, slow_repeats)
        ideal = [
            seconds * needed_flops(config, packed[repeat % len(packed)]["lengths"]) / (2 * side**3)
            for repeat, seconds in enumerate(times["product"].seconds, 1)
        ]
        return [
            Row("MOFormer step, against padding to 512", slow["ours"], slow["published"], 12),
            *_alike(slow),
            Row("MOFormer step, against padding to the longest", times["ours"], times["longest"], 2),
            *_alike(times),
            Row("MOFormer step, against a large matrix product", times["ours"], Timing(ideal), 0.6),
        ]

    def cgcnn_rows(self) -> list[Row]:
        config = CGCNNConfig()
        model = CGCNN(config, self.sample.vocabulary)
        graphs = self.sample.batches("crystal_graph", self.batch)
        counts = map(np.asarray, self.sample.batches("atoms", self.batch))
        whole = [peers.every_atom(rows, atoms, config) for rows, atoms in zip(graphs, counts, strict=True)]
        works = {
            name: self.step(peers.PlainCGCNN(model, convolution), config.embedding, whole)
            for name, convolution in {"CGConv": peers.Geometric, "concatenation": peers.Concatenating}.items()
        }
        alike = {
            f"{name} alike": _on_our_library(work)
            for name, work in works.items()
            if self.device.type == "cpu"
        }
        times = self.measure({"ours": self.own_step(model, graphs)} | works | alike, 11, warm_ups=3)
        faster = min(works, key=lambda name: times[name].median)
        if alike:
            times["alike"] = min(map(times.get, alike), key=lambda timing: timing.median)
        row = Row(
            f"CGCNN step, against the faster peer ({faster})", times["ours"], times[faster], 4 if alike else 3
        )
        return [row, *_alike(times)]

    def _product(self, side: int) -> Work:
        """Through our own `linear`: on some processors torch's default is under half as fast."""
        with devices.autocast(self.device, self.precision):
            matrix = torch.randn(side, side, device=self.device)
            matrix = matrix.to(working_dtype(matrix))
        return lambda _: linear(matrix, matrix)


def cpu_bench(sample: Path) -> Bench:
    """In float32."""
    torch.manual_seed(0)
    keep_freed_memory()
    return Bench(Sample(sample), torch.device("cpu"), "float32")


def _on_our_library(work: Work) -> Work:
    """With the products of every linear layer in oneDNN, where ours are."""

    def through_onednn(
        rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        return _OneDNNLinear.apply(rows.flatten(0, -2), weight, bias).unflatten(0, rows.shape[:-1])

    def patched(repeat: int) -> None:
        with patch.object(F, "linear", through_onednn if _ONEDNN else F.linear):
            work(repeat)

    return patched


def _alike(times: dict[str, Timing]) -> list[Row]:
    name = "The same, with the peer on our matrix library"
    return [Row(name, times["ours"], times["alike"], None)] if "alike" in times else []


def _synchronised(work: Work) -> Work:
    def finished(repeat: int) -> None:
        work(repeat)
        torch.cuda.synchronize()

    return finished


def _gpu_peak(work: Callable[[], object]) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return torch.cuda.max_memory_allocated() - before
