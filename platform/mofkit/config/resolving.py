"""A run's settings: the preset, then `--config`, then `--set`, checked against one strict schema."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from mofkit.config.options import PRESETS
from mofkit.config.settings import Finetuning, Pretraining, Running
from mofkit_data.errors import InputError, unknown_name
from mofkit_models.blueprint import Blueprint
from mofkit_models.registry import ENCODERS, KINDS, MAIN_TASKS, TASKS, model_class, task_class
from mofkit_models.settings import Settings

Flat = dict[str, Any]
"""Settings by their dotted names, such as `train.epochs`."""
FEW_ROWS, MANY_ROWS = 250, 4_000
BASE_SOURCES = {"bondnet": "structure", "bondnet-mofid": "mofid"}


@dataclass(frozen=True)
class Config:
    sections: dict[str, Any]
    """`run`; `model`, or in pretraining one for each kind; for a network, `train` and one for each task."""
    kinds: dict[str, str]
    """The section of each kind of model."""
    tasks: tuple[str, ...]

    @property
    def train(self) -> Any:
        return self.sections.get("train")

    @property
    def run(self) -> Running:
        return self.sections["run"]

    @property
    def models(self) -> dict[str, Any]:
        return {kind: self.sections[section] for kind, section in self.kinds.items()}

    @property
    def _places(self) -> dict[str, tuple[str, str]]:
        """The section and field of each setting."""
        return {
            f"{_prefix(section)}.{field.name}": (section, field.name)
            for section, part in self.sections.items()
            for field in fields(part)
        }

    def flat(self) -> Flat:
        """The settings that shape the model."""
        places = self._places.items()
        return {name: getattr(self.sections[part], field) for name, (part, field) in places if part != "run"}

    def blueprint(self, **shape: Any) -> Blueprint:
        """`shape` holds what the data decide."""
        models = {kind: asdict(model) for kind, model in self.models.items()}
        tasks = {name: asdict(self.sections[name]) for name in self.tasks if self.train}
        return Blueprint(models, tasks, head=list(getattr(self.train, "head", ())), **shape)

    def full_name(self, key: str) -> str:
        """`epochs` may stand for `train.epochs`, and `moformer.width` for `model.width`."""
        section, _, rest = key.partition(".")
        wanted = f"{_prefix(self.kinds.get(section, section))}.{rest}" if rest else key
        matches = [name for name in self._places if wanted in (name, name.partition(".")[2])]
        if len(matches) > 1:
            raise InputError(f"the setting {key!r} could be {' or '.join(matches)}")
        if matches:
            return matches[0]
        field = wanted.removeprefix("train.")
        if self.train and (task := _main_task_with(field)):
            raise InputError(
                f"the setting train.{field} applies to {task}, not to {' and '.join(self.tasks)}"
            )
        if self._lacks_task_of(key):
            raise InputError(f"{key} is of a task that the run lacks; add it with --set {section}.weight=1")
        raise unknown_name("setting", key, list(self._places))

    def unused(self) -> dict[str, str]:
        """The settings that have no effect, each with the condition that says why."""
        return {
            f"{_prefix(section)}.{field}": condition
            for section, part in self.sections.items()
            if isinstance(part, Settings)
            for field, condition in part.unused(self.tasks).items()
        }

    def require_use(self, keys: Iterable[str]) -> None:
        for name in map(self.full_name, keys):
            if condition := self.unused().get(name):
                raise InputError(f"the setting {name} has no effect {condition}")

    def updated(self, settings: Flat) -> "Config":
        """A setting of a task, such as `masked.weight`, adds that task."""
        if key := next(filter(self._lacks_task_of, settings), None):
            return self._with_task(key.partition(".")[0]).updated(settings)
        values = {name: asdict(part) for name, part in self.sections.items()}
        for key, value in settings.items():
            section, name = self._places[self.full_name(key)]
            values[section][name] = value
        sections = {
            name: _validated(_prefix(name), type(part), values[name]) for name, part in self.sections.items()
        }
        return replace(self, sections=sections)

    def _lacks_task_of(self, key: str) -> bool:
        section, dot, _ = key.partition(".")
        return bool(dot) and section in TASKS and section not in (*MAIN_TASKS, *self.tasks)

    def _with_task(self, name: str) -> "Config":
        models, task = [*map(model_class, self.kinds)], task_class(name)
        if cause := task.unsuited(models) if self.train else "only networks learn from more than labels":
            raise InputError(f"{' and '.join(self.kinds)} cannot learn the task {name}: {cause}")
        return Config(self.sections | {name: task.Config()}, self.kinds, (*self.tasks, name))


def _prefix(section: str) -> str:
    return "train" if section in MAIN_TASKS else section


def _main_task_with(field: str) -> str | None:
    return next((name for name in MAIN_TASKS if field in task_class(name).Config.__dataclass_fields__), None)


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


def _model_preset(kind: str, name: str) -> dict[str, Any]:
    return dict(_preset(name).get(kind) or model_class(kind).Config.presets.get(name, {}))


def _default_config(kinds: dict[str, str], schema: type | None, tasks: Sequence[str]) -> Config:
    sections = {section: model_class(kind).Config() for kind, section in kinds.items()} | {"run": Running()}
    if schema:
        sections |= {"train": _validated("train", schema, {})} | {
            name: task_class(name).Config() for name in tasks
        }
    return Config(sections, kinds, tuple(tasks))


def finetuning_config(
    kind: str, preset: str, pretrained: bool, tasks: Sequence[str] = ("regression",), rows: int = MANY_ROWS
) -> Config:
    """With fewer training `rows`, the settings move towards the preset's `few_rows`."""

    def settings(chosen: dict[str, Any]) -> Flat:
        when_pretrained = chosen.pop("pretrained", {})
        train = chosen.pop("train", {}) | (when_pretrained if pretrained else {})
        # A preset serves numbers and classes alike.
        train = {name: value for name, value in train.items() if _main_task_with(name) in (None, *tasks)}
        return dict(flatten(chosen | {"train": train}))

    config = _default_config({kind: "model"}, Finetuning if kind in ENCODERS else None, tasks)
    config = config.updated(settings(_model_preset(kind, preset)))
    for_few, for_many = settings(_preset(preset).get("few_rows", {}).get(kind, {})), config.flat()
    return config.updated({name: _between(value, for_many[name], rows) for name, value in for_few.items()})


def _between(for_few: Any, for_many: Any, rows: int) -> Any:
    """A round number between the two, on logarithmic scales. Of two words, it is the nearer."""
    share = math.log(min(max(rows, FEW_ROWS), MANY_ROWS) / FEW_ROWS, MANY_ROWS / FEW_ROWS)
    if isinstance(for_few, str):
        return for_few if share < 0.5 else for_many
    value = float(f"{for_few ** (1 - share) * for_many**share:.2g}")
    return round(value) if isinstance(for_many, int) else value


def pretraining_config(kinds: Sequence[str], preset: str) -> Config:
    chosen = {kind: _model_preset(kind, preset).get("model", {}) for kind in kinds}
    config = _default_config({kind: kind for kind in kinds}, Pretraining, ["twins"])
    return config.updated(dict(flatten(chosen | {"train": _preset(preset)["pretrain"]})))


def base_config(preset: str) -> Config:
    """The default model's two encoders, in the sizes with which `finetune` takes them."""
    sizes = _model_preset("bondnet", preset)["model"]
    chosen = {name: sizes | {"source": source} for name, source in BASE_SOURCES.items()}
    config = _default_config({name: name for name in chosen}, Pretraining, ["twins"])
    return config.updated(dict(flatten(chosen | _preset(preset)["base"])))


def for_both_encoders(settings: Flat) -> Flat:
    """In a base, `model.width` stands for the width of each."""
    expanded: Flat = {}
    for key, value in settings.items():
        section, _, field = key.partition(".")
        names = [f"{name}.{field}" for name in BASE_SOURCES] if section == "model" else [key]
        expanded |= dict.fromkeys(names, value)
    return expanded
