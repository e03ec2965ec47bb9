"""The signature and the docstring of a command's function, from its options."""

import textwrap
from collections.abc import Callable
from dataclasses import MISSING, fields
from inspect import Parameter, Signature
from typing import Any, TypeVar, get_args

from mofkit.config.options import Argument, Options

Function = TypeVar("Function", bound=Callable[..., Any])

_CONVERSIONS = "A path may stand for text, one value for a list, and a dict for KEY=VALUE pairs."


def parameters(command: type[Options]) -> list[Parameter]:
    """Each is annotated with its type and its `Option`."""
    found = []
    for option in fields(command):
        default = option.default if option.default_factory is MISSING else option.default_factory()
        is_argument = isinstance(get_args(option.type)[1], Argument)
        kind = Parameter.POSITIONAL_OR_KEYWORD if is_argument else Parameter.KEYWORD_ONLY
        default = Parameter.empty if default is MISSING else default
        found.append(Parameter(option.name, kind, default=default, annotation=option.type))
    return sorted(found, key=lambda parameter: parameter.kind)


def documented(command: type[Options], returns: str) -> Callable[[Function], Function]:
    def document(function: Any) -> Any:
        plain, meanings = [], []
        for parameter in parameters(command):
            kind, option = get_args(parameter.annotation)
            plain.append(parameter.replace(annotation=Any if option.objects else kind))
            also = f" Or {option.objects}." if option.objects else ""
            meanings.append(_indented(f"{parameter.name}: {option.help}{also}"))
        paragraphs = [
            command.__doc__,
            _CONVERSIONS,
            "\n".join(["Args:", *meanings]),
            f"Returns:\n{_indented(returns)}",
        ]
        function.__doc__ = "\n\n".join(map(str, paragraphs))
        function.__name__ = function.__qualname__ = command.__name__.lower()
        function.__signature__ = Signature(plain)
        return function

    return document


def _indented(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
