"""A run's settings: the preset, then `--config`, then `--set`, checked against one strict schema."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from mofkit.options import PRESETS
from mofkit.settings import Finetuning, Pretraining, Running
from mofkit_data.errors import InputError, unknown_name
from mofkit_models.registry import KINDS, TREES, model_class

Flat = dict[str, Any]
"""Settings by their dotted names, such as `train.epochs`."""

ONE_TASK_SETTINGS = {
    "train.loss": "regression",
    "model.huber_width": "regression",
    "train.label_smoothing": "classification",
}


@dataclass(frozen=True)
class Config:
    sections: dict[str, Any]
    """`run`, `train` (not for trees), and `model`, or in pretraining one section for each kind."""
    kinds: dict[str, str]
    """The section of each kind of model."""

    @property
    def train(self) -> Any:
        return self.sections.get("train")

    @property
    def run(self) -> Running:
        return self.sections["run"]

    @property
    def models(self) -> dict[str, Any]:
        return {kind: self.sections[section] for kind, section in self.kinds.items()}

    def flat(self) -> Flat:
        """The settings that shape the model."""
        return dict(flatten({name: asdict(part) for name, part in self.sections.items() if name != "run"}))

    def unset(self) -> "Config":
        """With no preset or option. A setting's default is how models were before the setting came."""
        return Config(
            {name: _validated(name, type(part), {}) for name, part in self.sections.items()}, self.kinds
        )

    def full_name(self, key: str) -> str:
        """`epochs` may stand for `train.epochs`, and `moformer.width` for `model.width`."""
        names = [f"{name}.{field.name}" for name, part in self.sections.items() for field in fields(part)]
        section, _, rest = key.partition(".")
        wanted = f"{self.kinds.get(section, section)}.{rest}" if rest else key
        matches = [name for name in names if wanted in (name, name.partition(".")[2])]
        if len(matches) > 1:
            raise InputError(f"the setting {key!r} could be {' or '.join(matches)}")
        if not matches:
            raise unknown_name("setting", key, names)
        return matches[0]

    def require_use(self, keys: Iterable[str], task: str) -> None:
        """Refuse a user's setting that the task would ignore. A preset serves both tasks, so may have one."""
        for name in map(self.full_name, keys):
            if ONE_TASK_SETTINGS.get(name, task) != task:
                raise InputError(f"the setting {name} applies to {ONE_TASK_SETTINGS[name]}, not to {task}")

    def updated(self, settings: Flat) -> "Config":
        values = {name: asdict(part) for name, part in self.sections.items()}
        for key, value in settings.items():
            section, name = self.full_name(key).split(".")
            values[section][name] = value
        sections = {name: _validated(name, type(part), values[name]) for name, part in self.sections.items()}
        return Config(sections, self.kinds)


def _validated(section: str, schema: type, values: dict[str, Any]) -> Any:
    try:
        return TypeAdapter(schema).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = f"{section}.{first['loc'][0]} = {first['input']!r}" if first["loc"] else section
        raise InputError(f"the setting {where}: {first['msg'].removeprefix('Value error, ')}") from None


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def read_yaml(path: str | Path) -> dict[str, Any]:
    content = _parsed(Path(path).read_bytes(), str(path)) or {}
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold names and values, such as 'train: {{epochs: 20}}'")
    return content


def _parsed(text: str | bytes, where: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None


def overrides(file: str | None, pairs: Sequence[str]) -> Flat:
    settings = dict(flatten(read_yaml(file))) if file else {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}")
        settings[key.strip()] = None if value.strip() == "None" else _parsed(value, pair)
    return settings


def known_kind(name: str) -> str:
    if name.lower() not in KINDS:
        raise unknown_name("model", name, KINDS)
    return name.lower()


def _preset(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return read_yaml(Path(__file__).parent / "presets" / f"{name}.yaml")


def finetuning_config(kind: str, preset: str, pretrained: bool) -> Config:
    sections = {"model": model_class(kind).Config(), "run": Running()}
    if kind not in TREES:
        sections["train"] = TypeAdapter(Finetuning).validate_python({})
    chosen = dict(_preset(preset).get(kind, {}))
    when_pretrained = chosen.pop("pretrained", {})
    config = Config(sections, {kind: "model"}).updated(dict(flatten(chosen)))
    return config.updated(dict(flatten(when_pretrained, "train."))) if pretrained else config


def pretraining_config(kinds: Sequence[str], preset: str) -> Config:
    chosen = _preset(preset)
    sections = {kind: model_class(kind).Config() for kind in kinds}
    sections |= {"train": TypeAdapter(Pretraining).validate_python({}), "run": Running()}
    settings = {kind: chosen.get(kind, {}).get("model", {}) for kind in kinds} | {"train": chosen["pretrain"]}
    return Config(sections, {kind: kind for kind in kinds}).updated(dict(flatten(settings)))
