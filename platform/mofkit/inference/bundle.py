"""A bundle: `bundle.json`, with members and landmarks as safetensors. Opening one runs no code from it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, InstanceOf, PositiveInt, ValidationError, model_validator
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from mofkit.config.formats import VERSIONS, check_version
from mofkit.config.source import VERSION
from mofkit.data.labels.scaling import Feature, Target
from mofkit.data.migrations import migrated_bundle
from mofkit.inference.calibration import Calibration
from mofkit.inference.domain import Domain, TargetRanges
from mofkit.inference.landmarks import Landmarks
from mofkit.inference.views import joined_views
from mofkit_data.errors import InputError
from mofkit_data.view_spec import ViewSpec, as_rows, read_views
from mofkit_data.views import VIEWS
from mofkit_models.blueprint import Blueprint, Weights
from mofkit_models.registry import KINDS, TASKS, kind_of

BUNDLE_FILE = "bundle.json"
LANDMARKS_FILE = "landmarks.safetensors"
RANKER_FILE = "ranker.safetensors"


class Member(BaseModel):
    """One model of a bundle, with its own views and scales."""

    blueprint: Blueprint
    readings: list[ViewSpec]
    targets: list[Target]
    features: list[Feature]
    votes: PositiveInt = 1
    """How many times it counts in the mean."""

    @classmethod
    def of(cls, bundle: "Bundle", votes: int = 1) -> Self:
        """The first of a bundle that is no blend."""
        return cls(
            **{name: getattr(bundle, name) for name in cls.model_fields if name != "votes"}, votes=votes
        )


class Bundle(BaseModel):
    """Of a blend, the blueprint, readings and traits are the first member's; the scales are common."""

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
    blend: list[Member] = []
    """Each member, unless they differ only in their weights."""
    folds: PositiveInt = 1
    """The members come fold by fold, and those of one fold learnt from the same rows."""
    calibration: Calibration | None = None
    domain: Domain = Domain()
    target_ranges: TargetRanges = {}
    landmarks: InstanceOf[Landmarks] | None = Field(default=None, exclude=True)
    """In the first member's embedding space."""
    ranker: InstanceOf[dict] | None = Field(default=None, exclude=True)
    """The weights of a model of nets that rank those with no class too."""
    scores: dict[str, float] = {}

    @model_validator(mode="after")
    def _with_revisions(self) -> Self:
        self.revisions = self.revisions or {one.name: one.view.revision for one in self.all_readings}
        return self

    @property
    def all_members(self) -> list[Member]:
        return self.blend or [Member.of(self)] * self.members

    @property
    def shares(self) -> np.ndarray:
        """Of each member in a prediction."""
        votes = np.array([member.votes for member in self.all_members])
        return votes / votes.sum()

    @property
    def blueprints(self) -> list[Blueprint]:
        return [member.blueprint for member in self.blend] or [self.blueprint]

    @property
    def kinds(self) -> list[str]:
        return list(
            dict.fromkeys(kind_of(name) for blueprint in self.blueprints for name in blueprint.models)
        )

    @property
    def all_readings(self) -> list[ViewSpec]:
        """Those of all members, each once."""
        readings = [*self.readings, *(reading for member in self.blend for reading in member.readings)]
        return [reading for number, reading in enumerate(readings) if reading not in readings[:number]]

    @property
    def labels_seen(self) -> list[str]:
        """Its own targets, and those of the models that it started from."""
        earlier = self.made_from.get("pretrained_labels", [])
        return list(dict.fromkeys([*earlier, *(target.name for target in self.targets)]))

    @property
    def predicts_net(self) -> bool:
        return self.readings[0].blocks_only

    @property
    def needs_landmarks(self) -> bool:
        intervals = self.calibration.intervals if self.calibration else []
        return self.domain.distance_limit is not None or any(one.distance_slope for one in intervals)

    @property
    def outdated_views(self) -> list[str]:
        return [one.name for one in self.all_readings if self.revisions.get(one.name, 0) < one.view.revision]

    def read(self, records: pa.Table, kind: str | None = None) -> pa.Table:
        """The rows that its members read, or only one `kind` of the first's models, each with any `error`."""
        readings = self.all_readings if self.blend and not kind else self._readings_of(kind)
        cached = [one.key for one in readings if one.key in records.column_names]  # As a corpus gives them.
        tables = {key: pa.Table.from_struct_array(records[key]) for key in cached}
        if lacking := [one for one in readings if one.key not in tables]:
            tables |= zip((one.key for one in lacking), read_views(lacking, records), strict=True)
        return self.joined(lambda reading: tables[reading.key], kind)

    def _readings_of(self, kind: str | None) -> list[ViewSpec]:
        readers = [name for name, views in self.blueprint.views().items() for _ in views]
        pairs = zip(self.readings, readers, strict=False)
        return [reading for reading, reader in pairs if reader == (kind or self.blueprint.kind)]

    def joined(self, view: Callable[[ViewSpec], pa.Table], kind: str | None = None) -> pa.Table:
        """The first member's rows. A blend adds each member's views, under their keys."""
        own, for_all = self._readings_of(kind), bool(self.blend) and not kind
        tables = {reading.key: view(reading) for reading in (self.all_readings if for_all else own)}
        rows = joined_views({reading.name: tables[reading.key] for reading in own})
        for key, table in tables.items() if for_all else ():
            rows = rows.append_column(key, as_rows(table))
        return rows

    def write(self, folder: Path, members: list[Weights]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for number, weights in enumerate(members):
            _member_file(folder, number).write_bytes(safetensors.save(weights))
        if self.landmarks:
            (folder / LANDMARKS_FILE).write_bytes(safetensors.save(self.landmarks._asdict()))
        if self.ranker:
            (folder / RANKER_FILE).write_bytes(safetensors.save(self.ranker))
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
        if bundle.calibration and bundle.calibration.pooling:
            bundle.ranker = safetensors.load((folder / RANKER_FILE).read_bytes())
    except (json.JSONDecodeError, ValidationError, SafetensorError, FileNotFoundError, KeyError) as error:
        raise InputError(f"the bundle in {folder} is damaged: {str(error).splitlines()[0]}") from None
    if bundle.blend and (len(bundle.blend) != bundle.members or bundle.members % bundle.folds):
        raise InputError(f"the bundle in {folder} is damaged: its blend does not fit its members")
    tasks = [name for blueprint in bundle.blueprints for name in blueprint.tasks]
    names = {*bundle.kinds, *tasks, *(one.name for one in bundle.all_readings)}
    if unknown := names - {*KINDS, *TASKS, *VIEWS}:
        raise InputError(
            f"{folder} holds a kind of model, task or view that this mofkit lacks: {min(unknown)}; "
            "install the package that adds it, or upgrade mofkit"
        )
    if newer := [
        one.name for one in bundle.all_readings if bundle.revisions.get(one.name, 0) > one.view.revision
    ]:
        raise InputError(f"{folder} reads MOFs by a newer {newer[0]} view than this one; upgrade mofkit")
    return bundle, members
