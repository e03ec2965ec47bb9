"""A bundle: `bundle.json`, with members and landmarks as safetensors. Opening one runs no code from it."""

import json
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pydantic import BaseModel, Field, InstanceOf, ValidationError, model_validator
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from mofkit.config.formats import VERSIONS, check_version
from mofkit.config.source import VERSION
from mofkit.data.labels.scaling import Feature, Target
from mofkit.data.migrations import migrated_bundle
from mofkit.inference.calibration import Calibration
from mofkit.inference.domain import Domain
from mofkit.inference.landmarks import Landmarks
from mofkit.inference.views import joined_views
from mofkit_data.errors import InputError
from mofkit_data.view_spec import ViewSpec
from mofkit_data.views import VIEWS
from mofkit_models.blueprint import Blueprint, Weights
from mofkit_models.registry import KINDS, TASKS

BUNDLE_FILE = "bundle.json"
LANDMARKS_FILE = "landmarks.safetensors"


class Bundle(BaseModel):
    format: int = VERSIONS["bundle"]
    mofkit: str = VERSION
    blueprint: Blueprint
    readings: list[ViewSpec]
    """Of each model's views in turn."""
    revisions: dict[str, int] = {}
    """Of each view, when the model was calibrated."""
    targets: list[Target]
    features: list[Feature]
    traits: dict[str, int]
    """How many training rows had each element, net and token."""
    training_rows: int
    made_from: dict[str, Any]
    """The settings, seed and corpus hash."""
    members: int = 1
    calibration: Calibration | None = None
    domain: Domain = Domain()
    landmarks: InstanceOf[Landmarks] | None = Field(default=None, exclude=True)
    """In the first member's embedding space."""
    scores: dict[str, float] = {}

    @model_validator(mode="after")
    def _with_revisions(self) -> Self:
        self.revisions = self.revisions or {one.name: one.view.revision for one in self.readings}
        return self

    @property
    def needs_landmarks(self) -> bool:
        intervals = self.calibration.intervals if self.calibration else []
        return self.domain.distance_limit is not None or any(one.distance_slope for one in intervals)

    @property
    def outdated_views(self) -> list[str]:
        return [one.name for one in self.readings if self.revisions.get(one.name, 0) < one.view.revision]

    def read(self, records: pa.Table, kind: str | None = None) -> pa.Table:
        """The rows that one of its models reads, by default the first, each with any `error`."""
        readers = [name for name, views in self.blueprint.views().items() for _ in views]
        pairs = zip(self.readings, readers, strict=False)
        own = [reading for reading, reader in pairs if reader == (kind or self.blueprint.kind)]
        return joined_views({reading.name: reading(records) for reading in own})

    def write(self, folder: Path, members: list[Weights]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for number, weights in enumerate(members):
            _member_file(folder, number).write_bytes(safetensors.save(weights))
        if self.landmarks:
            (folder / LANDMARKS_FILE).write_bytes(safetensors.save(self.landmarks._asdict()))
        (folder / BUNDLE_FILE).write_text(self.model_copy(update={"members": len(members)}).model_dump_json())


def _member_file(folder: Path, number: int) -> Path:
    return folder / f"member-{number}.safetensors"


def read_bundle(folder: Path) -> tuple[Bundle, list[Weights]]:
    try:
        content = json.loads((folder / BUNDLE_FILE).read_bytes())
        check_version("bundle", content.get("format"), folder)
        bundle = Bundle.model_validate(migrated_bundle(content))
        members = [safetensors.load(_member_file(folder, n).read_bytes()) for n in range(bundle.members)]
        if bundle.needs_landmarks:
            bundle.landmarks = Landmarks(**safetensors.load((folder / LANDMARKS_FILE).read_bytes()))
    except (json.JSONDecodeError, ValidationError, SafetensorError, FileNotFoundError, KeyError) as error:
        raise InputError(f"the bundle in {folder} is damaged: {str(error).splitlines()[0]}") from None
    names = {*bundle.blueprint.models, *bundle.blueprint.tasks, *(one.name for one in bundle.readings)}
    if unknown := names - {*KINDS, *TASKS, *VIEWS}:
        raise InputError(
            f"{folder} holds a kind of model, task or view that this mofkit lacks: {min(unknown)}; "
            "install the package that adds it, or upgrade mofkit"
        )
    if newer := [
        one.name for one in bundle.readings if bundle.revisions.get(one.name, 0) > one.view.revision
    ]:
        raise InputError(f"{folder} reads MOFs by a newer {newer[0]} view than this one; upgrade mofkit")
    return bundle, members
