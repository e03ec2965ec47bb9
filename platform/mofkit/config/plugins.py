"""The code that other packages add to a model, through the entry points of encoders, tasks and views."""

import hashlib
import re
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from mofkit_data.views import VIEWS
from mofkit_models.blueprint import Blueprint
from mofkit_models.registry import ENCODERS, TASKS


class Plugins:
    def __init__(self, *blueprints: Blueprint) -> None:
        views = [name for blueprint in blueprints for own in blueprint.views().values() for name in own]
        used = {
            "mofkit.encoders": ([name for blueprint in blueprints for name in blueprint.models], ENCODERS),
            "mofkit.tasks": ([name for blueprint in blueprints for name in blueprint.tasks], TASKS),
            "mofkit.views": (views, VIEWS),
        }
        points = [
            point
            for group, (names, registry) in used.items()
            for point in entry_points(group=group)
            if point.name in names and registry[point.name] == point.value
        ]
        self.sources = sorted({*map(_source, points)})
        self.packages: dict[str, Any] = {point.dist.name: point.dist for point in points if point.dist}

    def revisions(self) -> list[str]:
        """A hash of each one's source, since an author edits it between runs and keeps its version."""
        files = (sorted(source.rglob("*.py")) if source.is_dir() else [source] for source in self.sources)
        return [hashlib.sha256(b"".join(map(Path.read_bytes, own))).hexdigest() for own in files]

    def code_paths(self, scratch: Path) -> list[str]:
        """A served model takes their code and entry points along, as they may be in no package index."""
        paths = [*self.sources]
        for name, package in self.packages.items():
            paths.append(scratch / f"{_normalised(name)}-{package.version}.dist-info")
            paths[-1].mkdir()
            for file in ("METADATA", "entry_points.txt"):
                (paths[-1] / file).write_text(
                    package.read_text(file) or package.read_text("PKG-INFO"), "utf-8"
                )
        return [*map(str, paths)]

    def requirements(self) -> list[str]:
        own = [line for package in self.packages.values() for line in package.requires or ()]
        return [line for line in own if not re.match(r"mofkit(?![\w.-])|.*\bextra ==", line)]


def _source(point: EntryPoint) -> Path:
    top = import_module(point.module.partition(".")[0])
    return Path(next(iter(getattr(top, "__path__", [top.__file__]))))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()
