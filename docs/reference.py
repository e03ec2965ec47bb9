"""Prints docs/reference.md from the command line's options and the settings' schemas."""

import json
from collections.abc import Iterator
from dataclasses import is_dataclass

from pydantic import TypeAdapter
from typer.main import get_command

from mofkit.cli import application
from mofkit.config.options import PRESETS
from mofkit.config.resolving import FEW_ROWS, MANY_ROWS, base_config, finetuning_config, pretraining_config
from mofkit.config.settings import Finetuning, Pretraining, Running
from mofkit_models.registry import KINDS, MAIN_TASKS, TASKS, model_class, task_class


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def commands() -> Iterator[str]:
    for name, command in get_command(application()).commands.items():
        rows = []
        for option in command.params:
            names = " / ".join([*option.opts, *option.secondary_opts])
            default = "required" if option.required else option.default or ""
            rows.append([f"`{names if names.startswith('-') else names.upper()}`", str(default), option.help])
        yield f"### mofkit {name}\n\n{command.help}\n\n{table(['option', 'default', 'meaning'], rows)}"


def meanings(schema: type) -> dict[str, str]:
    """Pydantic reads the docstrings of a class's own fields alone."""
    return {
        name: field["description"]
        for part in filter(is_dataclass, reversed(schema.__mro__))
        for name, field in TypeAdapter(part).json_schema()["properties"].items()
        if "description" in field
    }


def settings(title: str, section: str, schema: type, presets: list[object]) -> str:
    rows = [
        [f"`{section}.{name}`", *(json.dumps(getattr(chosen, name)) for chosen in presets), meaning]
        for name, meaning in meanings(schema).items()
    ]
    columns = list(PRESETS) if len(presets) > 1 else ["default"]
    return f"### {title}\n\n{table(['setting', *columns, 'meaning'], rows)}"


def page() -> Iterator[str]:
    yield "# Reference\n\nEvery command, option and setting. `make reference` generates this page."
    yield (
        "## Commands\n\nEach command is also a function in `mofkit`. "
        "Its keywords are the options with `_` in place of `-`, and `--from` is `pretrained`."
    )
    yield "`help(mofkit.finetune)` lists a function's arguments, and `mofkit --version` shows the version."
    yield from commands()
    yield "## Settings\n\n`--set KEY=VALUE` overrides `--config FILE`, which overrides the preset."
    yield settings("Every run", "run", Running, [Running()])
    twins = [pretraining_config(["moformer", "cgcnn"], preset) for preset in PRESETS]
    yield settings("Pretraining", "train", Pretraining, [one.train for one in twins])
    bases = [base_config(preset) for preset in PRESETS]
    yield settings("Pretraining with `--base`", "train", Pretraining, [one.train for one in bases])
    tasks = ["regression", "classification"]
    configs = {kind: [finetuning_config(kind, preset, False, tasks) for preset in PRESETS] for kind in KINDS}
    yield settings(
        "Finetuning, with the values for `bondnet`",
        "train",
        Finetuning,
        [one.train for one in configs["bondnet"]],
    )
    yield (
        f"These are for {MANY_ROWS:,} training rows or more, from scratch. For a pretrained encoder, and for "
        f"down to {FEW_ROWS} rows, see [pretraining](pretraining.md#finetuning)."
    )
    for name in MAIN_TASKS:
        chosen = [one.sections[name] for one in (configs["bondnet"] if name in tasks else twins)]
        yield settings(f"The task `{name}`", "train", task_class(name).Config, chosen)
    for name in sorted(TASKS.keys() - MAIN_TASKS):
        schema = task_class(name).Config
        yield settings(f"The auxiliary task `{name}` (any setting turns it on)", name, schema, [schema()])
    for kind, chosen in configs.items():
        yield settings(kind, "model", model_class(kind).Config, [one.models[kind] for one in chosen])


if __name__ == "__main__":
    print("\n\n".join(page()))
