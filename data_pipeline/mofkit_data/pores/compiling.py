"""How the loops of this package are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from mofkit_data.compiled import compiled_once

Function = TypeVar("Function", bound=Callable[..., object])

# These let loops use SIMD. Unlike `fastmath=True`, they keep infinities meaningful.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"nnan", "nsz", "contract", "reassoc"}}


def kernel(function: Function) -> Function:
    """The cache follows only the file of `function`: delete it after editing a kernel that it calls."""
    return compiled_once(function, **_OPTIONS)


def inlined(function: Function) -> Function:
    """A part of kernels, which makes no array. It compiles faster than one, and costs nothing to call."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function))
