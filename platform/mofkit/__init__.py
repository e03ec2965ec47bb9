"""Train, tune and serve models for metal-organic frameworks.

Every command is a function here, with the same options as keywords. Each imports its libraries when called.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, ParamSpec, cast

from mofkit.config import options
from mofkit.config.options.base import is_page
from mofkit.config.signatures import documented
from mofkit.config.source import VERSION
from mofkit.runtime import privacy  # noqa: F401
from mofkit.runtime.distributed import allowance
from mofkit_data.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mofkit.inference.predictor import Predictor

__all__ = [
    "InputError",
    "build",
    "cluster",
    "describe",
    "evaluate",
    "explain",
    "finetune",
    "identify",
    "load",
    "models",
    "predict",
    "prepare",
    "pretrain",
    "report",
    "screen",
    "suggest",
    "tune",
    "ui",
]
__version__ = VERSION

Keywords = ParamSpec("Keywords")


def _run(chosen: options.Options) -> Any:
    for name, value in allowance.thread_limit().items():
        os.environ.setdefault(name, value)
    return import_module(f"mofkit.commands.{type(chosen).__name__.lower()}").run(chosen)


def _command(choose: Callable[Keywords, options.Options], returns: str) -> Callable[Keywords, Any]:
    @documented(cast(type[options.Options], choose), returns)
    def command(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Any:
        return _run(choose(*arguments, **keywords))

    return command


def _results_file(chosen: options.Options) -> str | None:
    """The `out` of `build` is the folder for its CIFs."""
    return None if isinstance(chosen, options.Build) else getattr(chosen, "out", None)


def _frame(chosen: options.Options, inputs: Any = None) -> "pd.DataFrame | None":
    """`inputs` lend their index to the rows, if there is one for each."""
    from mofkit.data.outputs import to_frame, write

    if not (file := _results_file(chosen)):
        return to_frame(_run(chosen), inputs)
    write(_run(chosen), file)
    return None


_TRAINED = "The registered `model` as NAME/VERSION, its MLflow `run_id`, and its `scores`."
_STOPPED = "Nothing, once it is interrupted."
_ROWS = "A data frame, or nothing if the rows go to `out`."

prepare = _command(options.Prepare, "The corpus, with its `index` and `labels`.")
pretrain = _command(options.Pretrain, _TRAINED)
finetune = _command(options.Finetune, _TRAINED)
tune = _command(options.Tune, _TRAINED)
cluster = _command(options.Cluster, _STOPPED)
ui = _command(options.Ui, _STOPPED)


def load(model: "str | os.PathLike[str]") -> "Predictor":
    """A registered name (NAME, NAME/3, NAME@alias), a bundle's folder or a shipped model."""
    from mofkit.tracking.finding import load

    return load(model)


@documented(options.Predict, _ROWS)
def predict(model: "str | os.PathLike[str]", inputs: Any, **keywords: Any) -> "pd.DataFrame | None":
    return _frame(options.Predict(model=str(model), inputs=inputs, **keywords), inputs)


@documented(options.Evaluate, _ROWS)
def evaluate(model: "str | os.PathLike[str]", **keywords: Any) -> "pd.DataFrame | None":
    return _frame(options.Evaluate(model=str(model), **keywords))


@documented(options.Explain, "A data frame, the path of the page, or nothing if the rows go to `out`.")
def explain(model: "str | os.PathLike[str]", inputs: Any, **keywords: Any) -> Any:
    chosen = options.Explain(model=str(model), inputs=inputs, **keywords)
    return _run(chosen) if is_page(chosen.out) else _frame(chosen, inputs)


@documented(options.Identify, _ROWS)
def identify(inputs: Any, **keywords: Any) -> "pd.DataFrame | None":
    return _frame(options.Identify(inputs=inputs, **keywords), inputs)


@documented(options.Describe, _ROWS)
def describe(inputs: Any, **keywords: Any) -> "pd.DataFrame | None":
    return _frame(options.Describe(inputs=inputs, **keywords), inputs)


@documented(options.Suggest, _ROWS)
def suggest(**keywords: Any) -> "pd.DataFrame | None":
    return _frame(options.Suggest(**keywords))


@documented(options.Build, "A data frame, with a row for each candidate and net.")
def build(inputs: Any = (), **keywords: Any) -> "pd.DataFrame | None":
    return _frame(options.Build(inputs=inputs, **keywords))


@documented(options.Screen, _ROWS)
def screen(inputs: Any = (), **keywords: Any) -> "pd.DataFrame | None":
    return _frame(options.Screen(inputs=inputs, **keywords), inputs)


@documented(options.Models, "The list as a data frame, or the exported folder; or else nothing.")
def models(action: str = "list", model: Any = None, to: Any = None, **keywords: Any) -> Any:
    chosen = options.Models(action=action, model=model, to=to, **keywords)
    return _frame(chosen) if action == "list" else _run(chosen)


@documented(options.Report, "The path of the page.")
def report(models: Any = (), **keywords: Any) -> Any:
    return _run(options.Report(models=models, **keywords))
