"""Loops over atoms, which numba compiles once a process has had enough of them to repay loading it.

So one prediction, or a few, waits neither for numba's import nor for its first compilation. Such a loop must
give the same bits either way: it takes contiguous arrays, and does its arithmetic on single numbers.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

INTERPRETED_ITEMS = 300_000
"""Python works through about so many items of arrays while numba would load."""
_items_seen = 0
_new_helpers: list[Callable[..., Any]] = []


def kernel(function: Function) -> Function:
    @wraps(function)
    def run(*arguments: Any) -> Any:
        global _items_seen
        if _items_seen < INTERPRETED_ITEMS:
            _items_seen += sum(map(np.size, arguments))
        if _items_seen >= INTERPRETED_ITEMS:
            return _compiled(function)(*arguments)
        with np.errstate(over="ignore"):  # Hashes wrap around.
            return function(*arguments)

    return cast(Function, run)


def expect(items: int) -> None:
    """Counts work that lies ahead, or that is far more than the sizes of a kernel's arrays tell."""
    global _items_seen
    _items_seen += items


def helper(function: Function) -> Function:
    """For a function that kernels call. numba's cache of a kernel notices edits to its own file alone."""
    _new_helpers.append(function)
    return function


@cache
def _compiled(function: Function) -> Function:
    from numba.extending import register_jitable

    while _new_helpers:
        register_jitable(_new_helpers.pop())
    return compiled_once(function)


def compiled_once(function: Function, **options: Any) -> Function:
    """By numba on first use, and cached beside the source or else in the user's cache folder."""
    from numba import njit

    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # Neither folder can be written.
        return cast(Function, njit(**options)(function))
