"""Which stored run a command goes on with, if any."""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mofkit.config.plugins import Plugins
from mofkit.data.migrations import has_same_classes, migrated_facts
from mofkit.runtime.console import say
from mofkit.runtime.storage import Location
from mofkit.tracking.run import code_version
from mofkit.training.recipe import Recipe
from mofkit_data.errors import InputError

RECORD = "run.json"
Facts = dict[str, Any]


@dataclass(frozen=True)
class Identity:
    key: str
    """The name of the run's folder."""
    recipe: Recipe
    facts: Facts
    revision: str
    """Of the code and the views at hand."""


def identify_run(
    home: Location, recipe: Recipe, more_facts: Mapping[str, Any], extends: bool, optional: Collection[str]
) -> Identity:
    """The stored run with these facts, or else a new one. Nothing is resumed wrongly, or overwritten.

    A run that other code finished is passed over, unless the command `extends` it. A run that mofkit 0.4.0
    began has that release's split, and may lack the `optional` facts.
    """
    views = [reading.view.revision for reading in recipe.readings()]
    revision = digest([code_version(), views, *Plugins(recipe.config.blueprint()).revisions()])
    facts = _as_stored(recipe.facts() | dict(more_facts))
    records = stored_runs(home, recipe)
    open_runs = {
        key: record["facts"]
        for key, record in records.items()
        if extends or not record["finished"] or record.get("revision") == revision
        if "revision" in record or has_same_classes(recipe.problem)
    }
    for key, stored in open_runs.items():
        if stored == facts:
            return Identity(key, recipe, facts, revision)
    of_the_split = {"split_hash", "outliers"}
    for key, stored in open_runs.items():
        if set(differences(stored, facts)) <= {*of_the_split, *optional}:
            with suppress(InputError):
                legacy = replace(recipe, problem=recipe.problem.legacy())
                its_facts = _as_stored(legacy.facts() | dict(more_facts))
                if all(name in optional and name not in stored for name in differences(stored, its_facts)):
                    return Identity(key, legacy, stored, revision)

    name = home.uri.rpartition("/")[2]
    for record in records.values():
        changed = differences(record["facts"], facts)
        if not record["finished"]:
            listed = ", ".join(changed) or "its classes"
            say(f"An unfinished run of {name} differs in {listed}: starting a new one.")
            break
        if set(changed) <= of_the_split and record.get("revision") != revision:
            say(f"Another version of mofkit trained {name}: training it again.")
            break
    return Identity(digest([facts, revision]), recipe, facts, revision)


def stored_runs(home: Location, recipe: Recipe) -> dict[str, dict[str, Any]]:
    files = {key: home / key / RECORD for key in home.names() if not key.startswith(".")}
    records = {key: file.read_json() for key, file in files.items() if file.exists()}
    return {
        key: record | {"facts": migrated_facts(record["facts"], recipe.config)}
        for key, record in records.items()
    }


def differences(stored: Facts, facts: Facts) -> list[str]:
    return [name for name in facts | stored if stored.get(name) != facts.get(name)]


def _as_stored(facts: Mapping[str, Any]) -> Facts:
    return json.loads(json.dumps(facts))


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]
