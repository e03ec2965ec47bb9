"""One Gaussian process for each target, on the bond graph's descriptors, the pores and a frozen encoder."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional as F

from mofkit_models.blueprint import Blueprint, Examples, Weights
from mofkit_models.encoders.base import Vocabulary
from mofkit_models.encoders.bondnet import PORES, BondGraphConfig, BondNet, BondNetConfig
from mofkit_models.gp.process import Kernel, Prior, fit_process
from mofkit_models.gp.substructures import among, own_columns, substructures
from mofkit_models.kernels import ragged
from mofkit_models.network import copy_weights, passes
from mofkit_models.tasks.descriptors import graph_descriptors

_ENCODER = "encoders.bondnet."
# An extra input, such as the pressure, starts out with this share of a whole group's weight.
_EXTRA_WEIGHT = 0.5
_LEAST_SPREAD, _LEAST_PROBABILITY = 1e-3, 0.03


@dataclass(frozen=True)
class GaussianProcessConfig(BondGraphConfig):
    epochs: ClassVar[int] = 1
    space: ClassVar[dict[str, Any]] = {
        "model.relevance_spread": {"low": 0.2, "high": 1.2},
        "model.noise_spread": {"low": 0.0, "high": 2.0},
        "model.scale_floor": {"low": 0.05, "high": 1.0, "log": True},
        "model.substructures": {"low": 0, "high": 5},
        "model.steps": {"low": 15, "high": 45},
    }

    relevance_spread: float = 0.7
    """How freely each input's relevance is learnt: the prior's standard deviation of its logarithm."""
    noise_spread: float = 1.0
    """The same for each row's noise, which lets a doubtful number count less. Zero: one noise for all."""
    scale_floor: float = 0.3
    """Each input is divided by its standard deviation, plus this share of the mean one in its group."""
    substructures: int = 0
    """Also compare substructures of so many sizes: single atoms, atoms with their neighbours, and so on."""
    steps: int = 30
    """The steps of gradient ascent on the marginal likelihood."""

    def __post_init__(self) -> None:
        for name in ("relevance_spread", "noise_spread", "scale_floor", "substructures", "steps"):
            if getattr(self, name) < 0:
                raise ValueError(f"{name} must be at least 0, not {getattr(self, name)}")

    def unused(self, tasks: Collection[str]) -> dict[str, str]:
        return super().unused(tasks) | ({} if "regression" in tasks else {"noise_spread": "on classes"})


class GaussianProcess:
    """Classes are learnt as their indicators, whose predictions serve as probabilities."""

    Config = GaussianProcessConfig

    def __init__(self, blueprint: Blueprint) -> None:
        self.config: GaussianProcessConfig = blueprint.config(blueprint.kind)
        self.classes = [0] * blueprint.numbers + blueprint.classes
        self.vocabulary = Vocabulary(blueprint.tokens, blueprint.elements)

    def fit(self, train: Examples, pretrained: Weights | None) -> Weights:
        self._take_encoder(pretrained or {})
        groups = self._groups(train.rows)
        spreads = [group.std(0, correction=0) for group in groups]
        self.centre = torch.cat(groups, 1).mean(0)
        self.scale = torch.cat(
            [
                (own + self.config.scale_floor * own.mean() + _LEAST_SPREAD) * len(own) ** 0.5
                for own in spreads
            ]
        )
        inputs, widths = self._inputs(groups, train.features)
        counted = substructures(train.rows, self.config.substructures)
        fitted = {"centre": self.centre, "scale": self.scale}
        for number, (labels, classes) in enumerate(
            zip(torch.tensor(train.labels).T, self.classes, strict=True)
        ):
            known = ~labels.isnan()
            columns = F.one_hot(labels[known].long(), classes) if classes else labels[known, None]
            prior = Prior(self.config.relevance_spread, 0 if classes else self.config.noise_spread)
            keys, tables = own_columns([table[known.numpy()] for table in counted])
            kernel, weights, effects = fit_process(
                inputs[known], columns.double(), widths, prior, self.config.steps, tables
            )
            own = {"relevance": kernel.relevance, "amplitudes": kernel.amplitudes, "weights": weights}
            own |= {"keys": torch.tensor(keys), "effects": effects} if tables else {}
            fitted |= {f"{name}.{number}": tensor for name, tensor in own.items()}
        fitted |= self.encoder.state_dict(prefix=_ENCODER) if self.has_encoder else {}
        return {name: _as(torch.float32, tensor).contiguous().numpy() for name, tensor in fitted.items()}

    def load_weights(self, weights: Weights) -> None:
        self._take_encoder(weights)
        self.fitted = {
            name: _as(torch.float64, torch.tensor(array))
            for name, array in weights.items()
            if _ENCODER not in name
        }
        self.centre, self.scale = self.fitted["centre"], self.fitted["scale"]

    def infer(self, rows: pa.StructArray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups = self._groups(rows)
        inputs, widths = self._inputs(groups, features)
        counted, outputs = substructures(rows, self.config.substructures), []
        for number, classes in enumerate(self.classes):
            kernel = Kernel(widths, self.fitted[f"relevance.{number}"], self.fitted[f"amplitudes.{number}"])
            weights = self.fitted[f"weights.{number}"]
            own = torch.cat([kernel.features(part) @ weights for part in inputs.split(256)])
            for table in counted:
                keys, effects = (self.fitted[f"{name}.{number}"].numpy() for name in ("keys", "effects"))
                own += torch.tensor(among(table, keys) @ effects)
            outputs.append(own.clamp(_LEAST_PROBABILITY).log() if classes else own)
        return torch.cat(outputs, 1).numpy(), self._standardised(groups).float().numpy()

    def embed(self, rows: pa.StructArray, kind: str | None = None) -> np.ndarray:
        return self._standardised(self._groups(rows)).float().numpy()

    def _take_encoder(self, weights: Weights) -> None:
        """Its sizes are those of its weights. Without any, the encoder only collates."""
        own = {name.removeprefix(_ENCODER): array for name, array in weights.items() if _ENCODER in name}
        self.has_encoder = bool(own)
        config = BondNetConfig(
            source=self.config.source,
            pores=self.config.pores and "of_pores.linear.weight" in own,
            width=len(own["norm.weight"]) if own else 1,
            layers=sum(name.endswith("update.weight") for name in own) or 1,
        )
        self.encoder = BondNet(config, self.vocabulary).eval()
        copy_weights(self.encoder, own)

    @torch.no_grad()
    def _groups(self, rows: pa.StructArray) -> list[Tensor]:
        batches = (self.encoder.collate(rows[part]) for part in passes(rows))
        parts = [
            [graph_descriptors(batch, self.encoder.element_features)]
            + ([self.encoder(batch)] if self.has_encoder else [])
            for batch in batches
        ]
        groups = [torch.cat(own) for own in zip(*parts, strict=True)]
        if self.config.reads_pores:
            groups.append(ragged.values(rows.field("pores_view").field("pores")).view(-1, PORES))
        return [group.double() for group in groups]

    def _standardised(self, groups: list[Tensor]) -> Tensor:
        return (torch.cat(groups, 1) - self.centre) / self.scale

    def _inputs(self, groups: list[Tensor], features: np.ndarray) -> tuple[Tensor, list[int]]:
        """With the width of each group. Each has the extra inputs too, so that they interact with it."""
        extra = torch.tensor(features).double() * _EXTRA_WEIGHT
        scaled = self._standardised(groups).split([group.shape[1] for group in groups], 1)
        joined = [torch.cat([group, extra], 1) for group in scaled]
        return torch.cat(joined, 1), [group.shape[1] for group in joined]


def _as(precision: torch.dtype, tensor: Tensor) -> Tensor:
    return tensor.to(precision) if tensor.is_floating_point() else tensor
