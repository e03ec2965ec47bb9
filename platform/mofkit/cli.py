"""The command line, made from the classes in `options`."""

import atexit
import gc
import inspect
import io
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, fields
from typing import Any

import typer

import mofkit
from mofkit import options
from mofkit_data.errors import InputError
from mofkit_models.memory import keep_freed_memory

COMMANDS: list[type[options.Options]] = [
    options.Prepare,
    options.Pretrain,
    options.Finetune,
    options.Tune,
    options.Predict,
    options.Identify,
    options.Screen,
    options.Report,
    options.Cluster,
    options.Ui,
]
TAKING_SEVERAL = {"--target", "--features", "--cifs", "--set", "--models", "--nodes", "--linkers", "--nets"}


def application() -> typer.Typer:
    app = typer.Typer(
        help="Train, tune and serve models for metal-organic frameworks.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in COMMANDS:
        app.command(command.__name__.lower(), help=command.__doc__)(_callback(command))
    return app


def _callback(command: type[options.Options]) -> Any:
    def callback(**values: Any) -> None:
        chosen = command(**values)
        if isinstance(chosen, options.Predict):  # Not in the Python API, where the process is the user's.
            keep_freed_memory()
        result = mofkit._run(chosen)
        if isinstance(chosen, options.Batch):
            from mofkit.outputs import write

            write(result, chosen.out)

    parameters = [
        inspect.Parameter(
            option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=option.type
        )
        for option in fields(command)
        for made in [option.default if option.default_factory is MISSING else option.default_factory()]
        for default in [inspect.Parameter.empty if made is MISSING else made]
    ]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def one_value_each(arguments: Sequence[str]) -> Iterator[str]:
    """`--target a b` as `--target a --target b`, which is the form that typer takes."""
    option = previous = ""
    for argument in arguments:
        if argument.startswith("-"):
            option = argument
        elif option in TAKING_SEVERAL and previous != option:
            yield option
        yield (previous := argument)


def main(arguments: Sequence[str] | None = None) -> None:
    # A scheduler's or `ray job stop`'s request to end is handled like Ctrl-C, so that runs are marked.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries make a million lasting objects as they load, which the collector would go through again
    # and again, and once more at the end: a fifth of a small run's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 under any locale, as they are in a file.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        application()(list(one_value_each(sys.argv[1:] if arguments is None else arguments)), "mofkit")
    except (InputError, OSError) as error:
        sys.exit(f"mofkit: {error}")
    except MemoryError:
        sys.exit("mofkit: out of memory; free some, and run the command again")
    except ImportError as error:
        sys.exit(f"mofkit: a library cannot be imported ({error}); install it, and run the command again")
