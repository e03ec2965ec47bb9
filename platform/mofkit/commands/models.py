"""`mofkit models`"""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from mofkit.config.options import Models
from mofkit.inference.evaluation import EVALUATION_FOLDER
from mofkit.runtime import project
from mofkit.runtime.console import say
from mofkit.tracking.client import client, plain_errors
from mofkit.tracking.finding import find, shipped_models
from mofkit.tracking.listing import listing
from mofkit.tracking.registry import aliases_of, find_version, versions_of
from mofkit_data.errors import InputError, unknown_name

USAGE = {
    "list": ("list [NAME] [--out FILE]", {"model", "out"}),
    "export": ("export MODEL FOLDER", {"model", "to", "out"}),
    "alias": ("alias MODEL ALIAS", {"model", "to"}),
    "delete": ("delete MODEL [--all] [--yes]", {"model", "all", "yes"}),
}


def run(options: Models) -> list[pa.Table] | Path | None:
    if options.action not in USAGE:
        raise unknown_name("action", options.action, USAGE)
    usage, allowed = USAGE[options.action]
    given = {name for name, value in vars(options).items() if value and name != "action"}
    lacks_model = options.action != "list" and not options.model
    if given - allowed or lacks_model or ("to" in allowed and bool(options.to) == bool(options.out)):
        raise InputError(f"write it as: mofkit models {usage}")
    if options.action == "list":
        return [listing(options.model)]
    if options.action == "export":
        return _export(str(options.model), str(options.to or options.out))
    with plain_errors():
        version = _own_version(str(options.model))
        if options.action == "alias":
            _alias(version, str(options.to))
        else:
            _delete(_versions_to_delete(version, options), options.yes)
    return None


def _export(model: str, place: str) -> Path:
    if (location := project.lasting(place)).is_remote:
        raise InputError("a bundle is exported to a folder on the machine that runs the command, not to S3")
    out = Path(location.path)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"cannot export to {place}: it exists already; name a new folder")
    found = find(model)
    found.predictor()  # A damaged bundle is refused here, and not by whoever is sent it.
    if out.resolve().is_relative_to(found.folder.resolve()):
        raise InputError(f"cannot export to {place}: it lies in the model's own folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        without_labels = shutil.ignore_patterns(EVALUATION_FOLDER)
        shutil.copytree(found.folder, whole := Path(scratch) / "bundle", ignore=without_labels)
        whole.replace(out)
    say(f"Exported {found.name} to {place}, without any of your rows. Next: mofkit predict {place} INPUT")
    return out


def _own_version(model: str) -> Any:
    if (name := re.split("[/@]", model)[0]) in shipped_models():
        raise InputError(f"{name} is shipped with mofkit, so it cannot be aliased or deleted")
    return find_version(model, ())


def _alias(version: Any, alias: str) -> None:
    before = aliases_of(version.name).get(alias := alias.removeprefix("@"))
    client().set_registered_model_alias(version.name, alias, version.version)
    moved = f", and no longer {version.name}/{before}" if before not in (None, int(version.version)) else ""
    say(f"{version.name}@{alias} is {version.name}/{version.version}{moved}.")


def _versions_to_delete(version: Any, options: Models) -> list[Any]:
    """Elsewhere a bare name is its newest version, but here it might mean them all."""
    name, versions = version.name, versions_of(version.name)
    is_bare = str(options.model).removeprefix("models:/") == name
    if options.all and not is_bare:
        raise InputError(f"--all deletes every version, so give it the bare name {name}")
    if is_bare and len(versions) > 1 and not options.all:
        raise InputError(
            f"{name} has {len(versions)} versions; name one, as {name}/{version.version}, or add --all"
        )
    return versions if options.all else [version]


def _delete(versions: list[Any], agreed: bool) -> None:
    name, numbers = versions[0].name, [int(version.version) for version in versions]
    aliases = [f"{name}@{alias}" for alias, number in aliases_of(name).items() if number in numbers]
    named = ", ".join(f"{name}/{number}" for number in numbers) + "".join(f" (also {one})" for one in aliases)
    if not agreed:
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError(f"there is no terminal to ask for confirmation; add --yes to delete {named}")
        print(f"Delete {named}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("nothing was deleted")
    # The name stays, so that no later model gets a number that meant another.
    for number in numbers:
        client().delete_model_version(name, str(number))
    say(f"Deleted {named} from the registry. MLflow keeps the run and its files.")
