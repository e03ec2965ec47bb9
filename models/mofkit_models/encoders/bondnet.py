"""BondNet: messages along bonds, and to and from the whole MOF, on one node for each class of atoms."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Batch
from mofkit_models.encoders.base import Encoded, Maskable, Vocabulary
from mofkit_models.kernels import ragged
from mofkit_models.kernels.dropout import Dropout
from mofkit_models.kernels.linear import ROW_BLOCK, Linear, full_precision, working_dtype
from mofkit_models.settings import ModelConfig, Views

# The widths of the view's tables.
ATOM_TABLES = {"share": 1, "metal_share": 1, "atom_facts": 32, "atom_shape": 42}
BOND_TABLES = {"weight": 1, "bond_facts": 10, "stretch": 2, "bond_shape": 7}
OVERALL = 28
PORES = 216
ATOM_BLOCK = 2 * ROW_BLOCK
"""A batch's count of atoms is rounded up to a multiple of it."""

_BOND_WIDTH = 32
_SHARPNESS = 4.0
_STEPS, _STEP_WIDTH = torch.linspace(-0.3, 0.6, 13), 0.05  # Å past the covalent radii.
_SHAPE_NOISE = 3.0  # The noise on the other measures of shape, for each Å of noise on lengths.


@dataclass(frozen=True)
class BondGraphConfig(ModelConfig):
    """Of a model that reads the bond graph of a structure or of a MOFid."""

    view = "bond_graph"
    view_fields = ("source",)

    source: Literal["auto", "structure", "mofid"] = "auto"
    """What the model reads. auto is the structure if the corpus has structures, and else the MOFid."""
    pores: bool = True
    """From a structure, read the sizes of its pores and the energies of gases in them too."""

    def unused(self, tasks: Collection[str]) -> dict[str, str]:
        of_geometry = [name for name in ("noise", "pores") if hasattr(self, name) and self.source == "mofid"]
        return dict.fromkeys(of_geometry, "on MOFids, which have no geometry")

    @property
    def reads_pores(self) -> bool:
        return self.pores and self.source == "structure"

    @property
    def views(self) -> Views:
        return super().views | ({"pores": {}} if self.reads_pores else {})

    def for_corpus(self, has_structures: bool) -> Self:
        """With one source, so that a model predicts from what it was trained on."""
        if self.source != "auto":
            return self
        return replace(self, source="structure" if has_structures else "mofid")


@dataclass(frozen=True)
class BondNetConfig(BondGraphConfig):
    free_fields = ("dropout", "noise", "pores")
    space: ClassVar[dict[str, Any]] = {
        "model.width": {"choices": [64, 96, 128, 160]},
        "model.layers": {"low": 2, "high": 6},
        "model.dropout": {"low": 0.0, "high": 0.25},
    }

    width: int = 128
    """The length of each atom's vector."""
    layers: int = 4
    """The rounds of messages."""
    dropout: float = 0.05
    """The share of hidden values that training drops."""
    noise: float = 0.015
    """How far, in Å, training distorts bond lengths, and other geometry in step, as experiments do."""

    def __post_init__(self) -> None:
        for name in ("width", "layers"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be a positive number, not {getattr(self, name)}")
        for name in ("dropout", "noise"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 0 and below 1, not {getattr(self, name)}")


class Graph(NamedTuple):
    centre: Tensor
    neighbour: Tensor
    bonds: Tensor
    mof: Tensor
    shares: Tensor
    """(2 MOFs, atoms). A product with it is much faster than a scattered sum."""
    starts: Tensor | None = None
    """Of each MOF's atoms, if `shares` is (2, atoms). For many MOFs and no gradients, that is faster."""

    def means(self, atoms: Tensor) -> Tensor:
        """Over each MOF's atoms, and over its metals, which are few and matter most."""
        if self.starts is None:
            return (self.shares @ atoms).view(-1, 2 * atoms.shape[1])
        sums = partial(F.embedding_bag, torch.arange(len(atoms)), atoms, self.starts, mode="sum")
        return torch.cat([sums(per_sample_weights=own.to(atoms.dtype)) for own in self.shares], 1)


class Round(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = Linear(_BOND_WIDTH, width, bias=False)
        self.of_self = Linear(width, width, bias=False)
        self.of_neighbours = Linear(width, width, bias=False)
        self.of_means = nn.Linear(2 * width, width)
        self.update = Linear(width, width, bias=False)

    def forward(self, atoms: Tensor, whole: Tensor, graph: Graph, dropout: Dropout) -> Tensor:
        normed = self.norm(atoms).to(graph.bonds.dtype)
        messages = normed.index_select(0, graph.neighbour) * self.gate(graph.bonds)
        received = self.of_neighbours(_sums(messages, graph.centre, len(atoms)))
        context = (self.of_means(graph.means(normed)) + whole).index_select(0, graph.mof)
        return atoms + self.update(dropout(F.silu(self.of_self(normed) + received + context)))


class PoreTower(nn.Module):
    """Many labels are nearly one of the pore numbers, so a linear path runs beside the hidden layers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(PORES, width)
        self.hidden = nn.Sequential(
            nn.Linear(PORES, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, width),
            nn.SiLU(),
            nn.Linear(width, width),
        )

    def forward(self, pores: Tensor) -> Tensor:
        return self.linear(pores) + self.hidden(pores)


class BondNet(Maskable):
    Config = BondNetConfig
    replayable = True
    inference_size = 16_384
    element_features: Tensor
    steps: Tensor

    def __init__(self, config: BondNetConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        self.config = config
        self.embedding_width, self.item_width, self.identity_count = (
            4 * width,
            width,
            len(vocabulary.elements),
        )
        self.token_numbers = {token: number for number, token in enumerate(vocabulary.tokens)}
        self.register_buffer("element_features", torch.tensor(vocabulary.elements).float(), persistent=False)
        self.register_buffer("steps", _STEPS.clone(), persistent=False)
        # These two start at zero, so that an element or net that training never saw adds nothing.
        self.elements = nn.Parameter(torch.zeros(len(vocabulary.elements), width))
        self.tokens = nn.Parameter(torch.zeros(len(vocabulary.tokens), width))
        self.of_element = nn.Linear(self.element_features.shape[1], width, bias=False)
        self.of_atom = Linear(ATOM_TABLES["atom_facts"] + ATOM_TABLES["atom_shape"], width)
        self.of_bond = Linear(
            BOND_TABLES["bond_facts"] + BOND_TABLES["bond_shape"] + len(_STEPS) + 1, _BOND_WIDTH
        )
        self.of_ends = Linear(width, 2 * _BOND_WIDTH, bias=False)
        self.of_overall = nn.Linear(OVERALL, width)
        self.rounds = nn.ModuleList(Round(width) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)
        if config.reads_pores:
            self.of_pores = PoreTower(width)

    def collate(self, rows: pa.StructArray) -> Batch:
        atoms = ragged.lengths(rows.field("numbers"))
        of_atoms = _tables(rows, ATOM_TABLES) | {"numbers": ragged.values(rows.field("numbers"), np.int64)}
        of_bonds = _tables(rows, BOND_TABLES)
        of_bonds |= {name: ragged.indices(rows.field(name), atoms) for name in ("centre", "neighbour")}
        tokens = rows.field("tokens")
        known = np.array([self.token_numbers.get(token, -1) for token in tokens.flatten().to_pylist()], int)
        owners = ragged.owners(ragged.lengths(tokens))
        # Atoms and tokens of one spare MOF, and bonds of no weight, round the counts up.
        return {
            **{name: self.filled(table, ATOM_BLOCK) for name, table in of_atoms.items()},
            **{name: self.filled(table, 4 * ROW_BLOCK) for name, table in of_bonds.items()},
            "mof": self.filled(torch.from_numpy(ragged.owners(atoms)), ATOM_BLOCK, len(rows)),
            "overall": F.pad(ragged.values(rows.field("overall")).view(-1, OVERALL), (0, 0, 0, 1)),
            "tokens": self.filled(torch.from_numpy(known[known >= 0]), 2 * ROW_BLOCK),
            "token_mof": self.filled(torch.from_numpy(owners[known >= 0]), 2 * ROW_BLOCK, len(rows)),
        } | (_pores(rows) if self.config.reads_pores else {})

    def without_pores(self, batch: Batch, hidden: Tensor) -> Batch:
        """The MOFs marked `hidden` are then read as `pores=False` reads them."""
        return batch | {"has_pores": batch["has_pores"] * ~F.pad(hidden, (0, 1))[:, None]}

    def masked(self, batch: Batch, hidden: Tensor) -> Batch:
        own = {name: batch[name].masked_fill(hidden[:, None], 0) for name in ("atom_facts", "metal_share")}
        return super().masked(batch, hidden) | own

    def encode(self, batch: Batch) -> Encoded:
        dtype = self.elements.dtype
        batch = {name: item.to(dtype) if item.is_floating_point() else item for name, item in batch.items()}
        if self.training and self.config.noise:
            batch |= self._distorted(batch)
        mof, mofs = batch["mof"], len(batch["overall"])
        elements = self.elements + self.of_element(self.element_features)
        atoms = elements.index_select(0, batch["numbers"])
        atoms = atoms + self.of_atom(torch.cat([batch["atom_facts"], batch["atom_shape"]], 1))
        graph = self._graph(batch, atoms)
        tokens = _sums(self.tokens.index_select(0, batch["tokens"]), batch["token_mof"], mofs)
        whole = self.of_overall(batch["overall"]) + tokens
        if self.config.reads_pores:
            with full_precision(whole.device):
                whole = whole + self.of_pores(batch["pores"]) * batch["has_pores"]
        context = whole.to(graph.bonds.dtype)
        dropout = Dropout(self.config.dropout * self.training, atoms.numel(), context)
        for one_round in self.rounds:
            atoms = one_round(atoms, context, graph, dropout)
        atoms = self.norm(atoms)
        return Encoded(torch.cat([graph.means(atoms), _peaks(atoms, mof, mofs), whole], 1)[:-1], atoms)

    def _graph(self, batch: Batch, atoms: Tensor) -> Graph:
        centre, neighbour, mof = batch["centre"], batch["neighbour"], batch["mof"]
        stretch, spread = batch["stretch"].split(1, 1)
        lengths = (torch.cat([stretch - self.steps, spread], 1) / _STEP_WIDTH).tanh()
        lengths = lengths * batch["overall"][:, 0][mof[centre], None]
        of_centre, of_neighbour = self.of_ends(atoms).chunk(2, 1)
        bonds = self.of_bond(torch.cat([batch["bond_facts"], batch["bond_shape"], lengths], 1))
        bonds = F.silu(bonds + of_centre.index_select(0, centre) + of_neighbour.index_select(0, neighbour))
        dtype = working_dtype(atoms)
        bonds, mofs = (bonds * batch["weight"]).to(dtype), len(batch["overall"])
        own = torch.cat([batch["share"], batch["metal_share"]], 1)
        if atoms.is_cpu and torch.is_inference_mode_enabled():
            starts = torch.searchsorted(mof, torch.arange(mofs))
            return Graph(centre, neighbour, bonds, mof, own.T.contiguous(), starts)
        shares = atoms.new_zeros(mofs, 2, len(atoms), dtype=dtype)
        shares[mof, :, torch.arange(len(atoms), device=atoms.device)] = own.to(dtype)
        return Graph(centre, neighbour, bonds, mof, shares.flatten(0, 1))

    def _distorted(self, batch: Batch) -> Batch:
        """Each MOF gets its own amount, from none to twice the setting. One with no geometry gets none."""
        crystalline = batch["overall"][:, :1]
        of_atoms = (2 * self.config.noise * torch.rand_like(crystalline) * crystalline)[batch["mof"]]
        of_bonds = of_atoms[batch["centre"]]
        amounts = {"stretch": of_bonds, "bond_shape": of_bonds * _SHAPE_NOISE}
        amounts["atom_shape"] = of_atoms * _SHAPE_NOISE
        return {name: batch[name] + torch.randn_like(batch[name]) * size for name, size in amounts.items()}


def _sums(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add_(0, groups, values)


def _peaks(atoms: Tensor, mof: Tensor, count: int) -> Tensor:
    """A soft maximum over each MOF's atoms: a band gap is set by the extreme ones, however few they are."""
    return (_sums((atoms * _SHARPNESS).clamp(max=60).exp(), mof, count) + 1e-3).log() / _SHARPNESS


def _pores(rows: pa.StructArray) -> Batch:
    pores = ragged.values(rows.field("pores_view").field("pores")).view(-1, PORES)
    return {"pores": F.pad(pores, (0, 0, 0, 1)), "has_pores": torch.ones(len(rows) + 1, 1)}


def _tables(rows: pa.StructArray, widths: dict[str, int]) -> Batch:
    return {name: ragged.values(rows.field(name)).view(-1, width) for name, width in widths.items()}
