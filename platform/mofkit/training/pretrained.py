"""The encoders that a run starts from."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mofkit.inference.bundle import BUNDLE_FILE, read_bundle
from mofkit_data.errors import InputError
from mofkit_models.blueprint import Blueprint, Weights
from mofkit_models.registry import ENCODERS


@dataclass(frozen=True)
class Pretrained:
    """The encoders that `--from` names: those of twins, or of a finetuned network."""

    name: str
    blueprint: Blueprint
    weights: Weights

    @classmethod
    def read(cls, name: str, folder: Path) -> "Pretrained":
        if not (folder / BUNDLE_FILE).exists():
            raise InputError(f"{name} holds several models; --from takes the folder of one, under {folder}")
        bundle, members = read_bundle(folder)
        return cls(name, bundle.blueprint, members[0])

    @property
    def hash(self) -> str:
        arrays = b"".join(self.weights[name].tobytes() for name in sorted(self.weights))
        return hashlib.sha256(arrays).hexdigest()[:12]

    def sizes(self, kind: str) -> dict[str, Any]:
        """The settings of one encoder that its weights fix."""
        held = [held for held in self.blueprint.models if held in ENCODERS]
        if kind not in held:
            raise InputError(f"{self.name} has no {kind} encoder; it has {' and '.join(held) or 'none'}")
        config = self.blueprint.config(kind)
        return {name: value for name, value in asdict(config).items() if name not in config.free_fields}
