"""This copy of mofkit's code."""

from importlib import import_module
from pathlib import Path

VERSION = "0.5.0.dev0"


def package_folders() -> list[Path]:
    return [Path(import_module(name).__path__[0]) for name in ("mofkit", "mofkit_data", "mofkit_models")]
