"""The command line, made from the classes in `options`."""

import atexit
import gc
import inspect
import io
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any, get_args

import typer

import mofkit
from mofkit.config import options
from mofkit.config.signatures import parameters
from mofkit_data.errors import InputError
from mofkit_models.memory import keep_freed_memory

COMMANDS: list[type[options.Options]] = [
    options.Describe,
    options.Identify,
    options.Prepare,
    options.Pretrain,
    options.Finetune,
    options.Tune,
    options.Evaluate,
    options.Predict,
    options.Explain,
    options.Suggest,
    options.Build,
    options.Screen,
    options.Report,
    options.Models,
    options.Cluster,
    options.Ui,
]


def application() -> typer.Typer:
    app = typer.Typer(
        help="Train, tune and serve models for metal-organic frameworks.",
        callback=_own_options,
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
        if isinstance(result, Iterable):  # Tables of results.
            from mofkit.data.outputs import write

            write(result, mofkit._results_file(chosen))

    typed = [
        parameter.replace(annotation=_for_typer(parameter.annotation)) for parameter in parameters(command)
    ]
    callback.__signature__ = inspect.Signature(typed)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in typed}
    return callback


def _for_typer(annotation: Any) -> Any:
    kind, option = get_args(annotation)
    if isinstance(option, options.Argument):
        return Annotated[kind, typer.Argument(help=option.help)]
    flags, metavar = filter(None, [option.flag]), _placeholder(kind) + "..." * option.several
    return Annotated[kind, typer.Option(*flags, help=option.help, min=option.min, metavar=metavar)]


def _placeholder(kind: Any) -> str:
    """Typer's own are Python's types, such as `<list[str]>`."""
    return {bool: "", int: "N", float: "NUMBER"}.get((*get_args(kind), kind)[0], "TEXT")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mofkit {mofkit.__version__}")
        raise typer.Exit


def _own_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    pass


def one_value_each(arguments: Sequence[str]) -> Iterator[str]:
    """`--target a b` as `--target a --target b`, which is the form that typer takes."""
    several = {
        option.flag or f"--{parameter.name.replace('_', '-')}": option
        for command in COMMANDS
        if command.__name__.lower() in arguments[:1]
        for parameter in parameters(command)
        if (option := get_args(parameter.annotation)[1]).several
    }
    flag = previous = ""
    for argument, following in pairwise([*arguments, "--"]):
        if argument.startswith("-"):
            flag = argument
        elif flag in several and previous != flag:
            yield flag
        yield (previous := argument)
        if argument in several and following.startswith("-") and (alone := several[argument].alone):
            yield alone


def main(arguments: Sequence[str] | None = None) -> None:
    # A scheduler's or `ray job stop`'s request to end is handled like Ctrl-C, so that runs are marked.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 under any locale, as they are in a file.
        sys.stdout.reconfigure(encoding="utf-8")
    # The libraries' objects live to the end, and searching them for cycles took a quarter of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        application()(list(one_value_each(sys.argv[1:] if arguments is None else arguments)), "mofkit")
    except (InputError, OSError) as error:
        sys.exit(f"mofkit: {error}")
    except MemoryError:
        sys.exit("mofkit: out of memory; free some, and run the command again")
    except ImportError as error:
        sys.exit(f"mofkit: a library cannot be imported ({error}); install it, and run the command again")
