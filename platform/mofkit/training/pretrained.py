"""The encoder that a run starts from."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mofkit.data.labels.problem import Problem
from mofkit.inference.bundle import read_bundle
from mofkit_data.errors import InputError
from mofkit_data.views import view
from mofkit_models.blueprint import Blueprint, Weights
from mofkit_models.registry import ENCODERS, kind_of, model_class
from mofkit_models.settings import ModelConfig

_FRESH = {"of_pores", "norm"}


@dataclass(frozen=True)
class Pretrained:
    """One encoder of the model that `--from` names: of a pretrained pair, or of a finetuned network."""

    name: str
    blueprint: Blueprint
    """Of that encoder alone."""
    weights: Weights
    hash: str
    labels: list[str]
    """Those that the model has learnt, or any model that it started from."""
    is_whole: bool = True
    """Otherwise a network trains as from scratch, and no Gaussian process gets its embedding."""

    @property
    def reads_structure(self) -> bool:
        return _reads_structure(self.blueprint.config(self.blueprint.kind))

    @property
    def reads(self) -> str:
        return "structures" if self.reads_structure else "MOFids"

    def sizes(self, kind: str) -> dict[str, Any]:
        """The settings of that kind of model which its weights fix."""
        config = self.blueprint.config(self.blueprint.kind)
        fixed = model_class(kind).Config.__dataclass_fields__.keys() - config.free_fields
        return {name: value for name, value in asdict(config).items() if name in fixed}

    def beside_pores(self) -> "Pretrained":
        """What a network that reads the pores takes. Of a base, that is only what passes messages.

        A base has learnt to repeat the pores, so its other layers would let them drown out the graph.
        """
        if self.labels or not any(".of_pores." in name for name in self.weights):
            return self
        kept = {name: array for name, array in self.weights.items() if _FRESH.isdisjoint(name.split("."))}
        return replace(self, weights=kept, is_whole=False)

    def fits(self, problem: Problem) -> bool:
        counts = problem.corpus.manifest
        if self.reads_structure:
            return counts["with_structure"] > 0 and not problem.predicts_net
        return counts["with_mofid"] > 0


def fitting_encoder(
    name: str, bundles: Sequence[Path], problem: Problem, kind: str | None, structures: bool
) -> Pretrained:
    """Of `kind`, or else of the first kind that fits. Of two, `structures` says which."""
    held = [encoder for bundle in bundles for encoder in _encoders(name, bundle)]
    if not held:
        raise InputError(f"{name} holds no network, and --from needs one")
    of_kind = [encoder for encoder in held if kind in (None, encoder.blueprint.kind)]
    if not of_kind:
        kinds = dict.fromkeys(encoder.blueprint.kind for encoder in held)
        raise InputError(f"{name} has no {kind} encoder; it has {' and '.join(kinds)}")
    fitting = [encoder for encoder in of_kind if encoder.fits(problem)]
    if not fitting:
        cause = "would reveal the net" if problem.predicts_net else "the corpus lacks"
        raise InputError(f"the {of_kind[0].blueprint.kind} of {name} reads {of_kind[0].reads}, which {cause}")
    alike = [encoder for encoder in fitting if encoder.blueprint.kind == fitting[0].blueprint.kind]
    return next((encoder for encoder in alike if encoder.reads_structure == structures), alike[0])


def _encoders(name: str, folder: Path) -> Iterator[Pretrained]:
    """Those of each member in turn."""
    bundle, members = read_bundle(folder)
    for member, weights in zip(bundle.all_members, members, strict=True):
        whole = member.blueprint
        digest = hashlib.sha256(b"".join(weights[key].tobytes() for key in sorted(weights))).hexdigest()[:12]
        is_base = len({*map(kind_of, whole.models)}) < len(whole.models)
        for encoder, config in whole.models.items():
            if (kind := kind_of(encoder)) in ENCODERS:
                own = {
                    key.replace(f".{encoder}.", f".{kind}.", 1): array
                    for key, array in weights.items()
                    if key.startswith(f"encoders.{encoder}.")
                }
                # A base has one vocabulary, which only the MOFid's encoder reads.
                tokens = [] if is_base and _reads_structure(whole.config(encoder)) else whole.tokens
                blueprint = replace(whole, models={kind: config}, tasks={}, tokens=tokens)
                yield Pretrained(name, blueprint, own, digest, bundle.labels_seen)


def _reads_structure(config: ModelConfig) -> bool:
    return any(
        own.get("source") == "structure" or view(name, **own).of_structure
        for name, own in config.views.items()
    )
