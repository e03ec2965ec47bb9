"""Descriptors of the whole MOF, from its bond graph: its metals, Hückel levels, bonds and contacts."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Batch, Terms
from mofkit_models.encoders.base import Encoded
from mofkit_models.encoders.bondnet import ATOM_TABLES, OVERALL
from mofkit_models.tasks.base import Outputs
from mofkit_models.tasks.bond_graph import BondGraphTask

# A descriptor that hardly varies in a batch counts as if its variance were this.
_LEAST_VARIANCE = 0.01
_HUCKEL_COLUMNS = 12


class Descriptors(BondGraphTask):
    """Every encoder predicts those of the first `bondnet`'s graph, so a MOFid's learns its structure's."""

    replayable = True

    def build_heads(self) -> list[nn.Module]:
        of_atoms = len(self.blueprint.elements[0]) + ATOM_TABLES["atom_facts"] + ATOM_TABLES["atom_shape"] + 1
        count = 2 * of_atoms + _HUCKEL_COLUMNS + OVERALL
        return [nn.Linear(encoder.embedding_width, count) for encoder in self.encoders.values()]

    def outputs(self, encoded: dict[str, Encoded], batch: Batch) -> Outputs:
        name, encoder = self.bondnet
        predicted = [head(vectors.mofs) for head, vectors in zip(self.heads, encoded.values(), strict=True)]
        descriptors = graph_descriptors(batch[name], encoder.element_features)
        return {"predicted": torch.stack(predicted, 1), "descriptors": descriptors.to(predicted[0])}

    def loss(self, outputs: Outputs) -> Terms:
        predicted, truth = outputs["predicted"], outputs["descriptors"]
        count, sums, squares = self.total(torch.stack([truth**power for power in range(3)]).sum(1))
        scale = (squares / count - (sums / count).square() + _LEAST_VARIANCE).sqrt()
        losses = F.smooth_l1_loss(
            predicted / scale, (truth / scale)[:, None].expand_as(predicted), reduction="none"
        )
        return {"loss": self.total(losses.mean((1, 2)).sum()) / count[0]}


def graph_descriptors(graph: Batch, element_features: Tensor) -> Tensor:
    """Means over the atoms and over the metals, the extremes of the π levels, and the MOF's own numbers."""
    numbers, mof, overall = graph["numbers"], graph["mof"], graph["overall"]
    bonds = torch.cat([graph["stretch"][:, :1] * 10, torch.ones_like(graph["weight"])], 1) * graph["weight"]
    stretch, degree = bonds.new_zeros(len(numbers), 2).index_add(0, graph["centre"], bonds).split(1, 1)
    atoms = torch.cat(
        [
            element_features[numbers].to(overall),
            graph["atom_facts"],
            graph["atom_shape"],
            stretch / degree.clamp(min=1),
        ],
        1,
    )
    weighted = torch.cat([atoms * graph["share"], atoms * graph["metal_share"]], 1)
    means = overall.new_zeros(len(overall), weighted.shape[1]).index_add(0, mof, weighted)
    levels = graph["atom_shape"][:, :_HUCKEL_COLUMNS]
    peaks = overall.new_zeros(len(overall), _HUCKEL_COLUMNS).scatter_reduce(
        0, mof[:, None].expand_as(levels), levels, "amax"
    )
    return torch.cat([means, peaks, overall], 1)[:-1]
