"""How the loops of this package are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

# These let loops use SIMD. Unlike `fastmath=True`, they keep infinities meaningful.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"nnan", "nsz", "contract", "reassoc"}}


def kernel(function: Function) -> Function:
    """Compiled on first use, and cached beside the source or else in the user's cache folder.

    The cache follows only the file that defines `function`: delete it after editing a kernel that it calls.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither folder can be written.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A part of kernels, which makes no array. It compiles faster than one, and costs nothing to call."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function))
