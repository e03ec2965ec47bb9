"""Masked tokens and elements: some are hidden from the encoder, which names them from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Batch, Terms
from mofkit_models.encoders.base import Encoded, Encoder, Maskable
from mofkit_models.settings import TaskConfig
from mofkit_models.tasks.base import Outputs, Task

_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class MaskedConfig(TaskConfig):
    share: float = 0.15
    """The share of tokens or atoms that is hidden."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.share < 1:
            raise ValueError(f"share must be above 0 and below 1, not {self.share}")


class Masked(Task):
    """Its error chooses no epoch: it only helps the run's main tasks."""

    Config = MaskedConfig
    reads_items = replayable = True

    @classmethod
    def unsuited(cls, encoders: Sequence[type[Encoder]]) -> str | None:
        fits = any(issubclass(encoder, Maskable) for encoder in encoders)
        return None if fits else "it reads no tokens or atoms that could be hidden"

    @property
    def maskable(self) -> dict[str, Maskable]:
        return {kind: encoder for kind, encoder in self.encoders.items() if isinstance(encoder, Maskable)}

    def build_heads(self) -> list[nn.Module]:
        return [nn.Linear(encoder.item_width, encoder.identity_count) for encoder in self.maskable.values()]

    def corrupt(self, batch: Batch, training: bool) -> Batch:
        inputs, answers = {}, {}
        for kind, encoder in self.maskable.items():
            identities, weights = encoder.identities(batch[kind])
            hidden = (_draws(identities, training) < self.config.share) & (weights > 0)
            inputs[kind], answers[kind] = encoder.masked(batch[kind], hidden), (identities, weights * hidden)
        return batch | inputs | {"answers": answers}

    def outputs(self, encoded: dict[str, Encoded], batch: Batch) -> Outputs:
        """Sums over the hidden items, with a row for the batch and a column for each encoder."""
        sums = []
        for head, (kind, (identities, weights)) in zip(self.heads, batch["answers"].items(), strict=True):
            logits = head(encoded[kind].items)
            losses, weights = F.cross_entropy(logits, identities, reduction="none"), weights.to(logits)
            sums.append(
                torch.stack([losses, logits.argmax(1) == identities, torch.ones_like(losses)]) @ weights
            )
        return dict(zip(("losses", "right", "weights"), torch.stack(sums, 1)[:, None], strict=True))

    def loss(self, outputs: Outputs) -> Terms:
        return {"loss": self._mean_of("losses", outputs)}

    def scores(self, outputs: Outputs) -> dict[str, Any]:
        return self.loss(outputs) | {"masked_accuracy": self._mean_of("right", outputs)}

    def _mean_of(self, name: str, outputs: Outputs) -> Tensor:
        return self.mean(outputs[name].sum(0), outputs["weights"].sum(0)).mean()


def _draws(items: Tensor, training: bool) -> Tensor:
    """Validation hides the same items in every epoch, so that its scores compare."""
    if training:
        return torch.rand(len(items), device=items.device)
    return torch.arange(len(items), device=items.device, dtype=torch.float64) * _GOLDEN_RATIO % 1
