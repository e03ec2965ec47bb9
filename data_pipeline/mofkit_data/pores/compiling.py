"""How the loops of this package are compiled."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# These let loops use SIMD. Unlike `fastmath=True`, they keep infinities meaningful.
_compiled = partial(numba.njit, error_model="numpy", fastmath={"nnan", "nsz", "contract", "reassoc"})


def kernel(function: Function) -> Function:
    """Compiled on first use, and cached beside the source or else in the user's cache folder.

    The cache follows only the file that defines `function`: delete it after editing a kernel that it calls.
    """
    try:
        return cast(Function, _compiled(cache=True)(function))
    except RuntimeError:  # Neither folder can be written.
        return cast(Function, _compiled()(function))
