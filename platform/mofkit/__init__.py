"""Train, tune and serve models for metal-organic frameworks.

Every command is a function here, with the same options as keywords. Each imports its libraries when called.
"""

import os
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any, ParamSpec

from mofkit import options, privacy  # noqa: F401
from mofkit.distributed import allowance
from mofkit_data.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mofkit.prediction.predictor import Predictor

__all__ = [
    "InputError",
    "cluster",
    "finetune",
    "identify",
    "load",
    "predict",
    "prepare",
    "pretrain",
    "report",
    "screen",
    "tune",
    "ui",
]
__version__ = "0.4.0"

Keywords = ParamSpec("Keywords")


def _run(chosen: options.Options) -> Any:
    for name, value in allowance.thread_limit().items():
        os.environ.setdefault(name, value)
    return import_module(f"mofkit.commands.{type(chosen).__name__.lower()}").run(chosen)


def _command(choose: Callable[Keywords, options.Options]) -> Callable[Keywords, Any]:
    @wraps(choose, updated=())
    def command(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Any:
        return _run(choose(*arguments, **keywords))

    return command


def _frame(chosen: options.Batch) -> "pd.DataFrame | None":
    from mofkit.outputs import to_frame, write

    if not chosen.out:
        return to_frame(_run(chosen), chosen.inputs)
    write(_run(chosen), chosen.out)
    return None


prepare = _command(options.Prepare)
pretrain = _command(options.Pretrain)
finetune = _command(options.Finetune)
tune = _command(options.Tune)
cluster = _command(options.Cluster)
ui = _command(options.Ui)


def load(model: "str | os.PathLike[str]") -> "Predictor":
    """A registered name (NAME, NAME/3, NAME@alias), a bundle's folder or a shipped model."""
    from mofkit.prediction.finding import load

    return load(model)


def predict(model: "str | os.PathLike[str]", inputs: Any, **keywords: Any) -> "pd.DataFrame | None":
    """One row for each input: as a data frame, or written to `out`."""
    return _frame(options.Predict(model=str(model), inputs=inputs, **keywords))


def identify(inputs: Any, **keywords: Any) -> "pd.DataFrame | None":
    """The MOFid of each structure: as a data frame, or written to `out`."""
    return _frame(options.Identify(inputs=inputs, **keywords))


def screen(inputs: Any = (), **keywords: Any) -> "pd.DataFrame | None":
    """One ranked row for each combination of blocks: as a data frame, or written to `out`."""
    return _frame(options.Screen(inputs=inputs, **keywords))


def report(models: Any, **keywords: Any) -> Any:
    """Write the HTML page on one model or several, and return its path."""
    return _run(options.Report(models=models, **keywords))
