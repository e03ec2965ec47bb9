"""How the loops of this package are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba.extending import register_jitable

from mofkit_data.compiled import compiled_once

Function = TypeVar("Function", bound=Callable[..., object])

# These let loops use SIMD. Unlike `fastmath=True`, they keep infinities meaningful.
_FAST_MATH = {"nnan", "nsz", "contract", "reassoc"}


def kernel(function: Function) -> Function:
    """The cache follows only the file of `function`: delete it after editing a kernel that it calls."""
    return compiled_once(function, error_model="numpy", fastmath=_FAST_MATH)


def inlined(function: Function) -> Function:
    """A part of kernels, which makes no array and costs nothing to call. It rounds as its caller does."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function))
