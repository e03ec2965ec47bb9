"""The table of a project's models and of the shipped ones: a row for each version and target."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from mofkit.data.migrations import migrated_bundle
from mofkit.inference.bundle import BUNDLE_FILE, Bundle
from mofkit.tracking.client import plain_errors
from mofkit.tracking.finding import SHIPPED, bundles_in, shipped_models
from mofkit.tracking.registry import aliases_of, download_bundle, versions_of
from mofkit_data.errors import unknown_name
from mofkit_data.records import Record
from mofkit_mlflow import scratch_folder

SCORES = ("mae", "r2", "accuracy", "mcc")
SCHEMA = pa.schema(
    {"name": pa.string(), "version": pa.int64()}
    | dict.fromkeys(("aliases", "created", "kind", "from", "target", "unit"), pa.string())
    | dict.fromkeys(("members", "training_rows", "test_rows"), pa.int64())
    | dict.fromkeys(SCORES, pa.float64())
    | {"note": pa.string()}
)


def listing(name: str | None) -> pa.Table:
    with plain_errors():
        versions = versions_of()
        if name and name not in (names := [*(one.name for one in versions), *shipped_models()]):
            raise unknown_name("model", name, names)
        rows = [row for one in versions if name in (None, one.name) for row in _registered(one)]
    for shipped in (one for one in shipped_models() if name in (None, one)):
        for folder in bundles_in(SHIPPED / shipped):
            note = "shipped" if folder.name == shipped else f"shipped, {folder.name}"
            rows += [{"name": shipped, "note": note} | row for row in _targets(folder / BUNDLE_FILE)]
    return pa.Table.from_pylist(rows, SCHEMA)


def _registered(version: Any) -> list[Record]:
    number = int(version.version)
    facts = {
        "name": version.name,
        "version": number,
        "aliases": " ".join(alias for alias, own in aliases_of(version.name).items() if own == number)
        or None,
        "created": f"{datetime.fromtimestamp(version.creation_timestamp / 1000):%Y-%m-%d %H:%M}",
    }
    try:
        return [facts | row for row in _targets(download_bundle(version, scratch_folder(), BUNDLE_FILE))]
    except (ValueError, KeyError, OSError):  # A shared registry holds other tools' models too.
        return [facts | {"note": "it has no bundle that this mofkit reads"}]


def _targets(file: Path) -> Iterator[Record]:
    bundle = Bundle.model_validate(migrated_bundle(json.loads(file.read_bytes())))
    facts = {
        "kind": " ".join(bundle.kinds),
        "from": bundle.made_from.get("pretrained"),
        "members": bundle.members,
        "training_rows": bundle.training_rows,
    }
    if not bundle.targets:
        yield facts
    for target in bundle.targets:
        scores = {name: bundle.scores.get(f"{target.name}/{name}") for name in (*SCORES, "rows")}
        shown = {name: score and float(f"{score:.4g}") for name, score in scores.items()}
        yield facts | shown | {"target": target.name, "unit": target.unit, "test_rows": scores["rows"]}
