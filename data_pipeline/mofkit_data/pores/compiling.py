"""How the loops of this package are compiled."""

import sys
from collections.abc import Callable
from typing import TypeVar, cast

from numba.core import event
from numba.extending import register_jitable

from mofkit_data.compiled import compiled_once

Function = TypeVar("Function", bound=Callable[..., object])

# These let loops use SIMD. Unlike `fastmath=True`, they keep infinities meaningful.
_FAST_MATH = {"nnan", "nsz", "contract", "reassoc"}


class _Notice(event.Listener):
    """Tells a terminal why the first call after an install is slow. A cached kernel sends no event."""

    given = False

    def on_start(self, started: event.Event) -> None:
        is_ours = str(started.data["dispatcher"].py_func.__module__).startswith(__package__)
        if is_ours and not self.given and sys.stderr and sys.stderr.isatty():
            self.given = True
            print("Compiling the pore routines; this happens once after an install.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """The cache follows only the file of `function`: delete it after editing a kernel that it calls."""
    return compiled_once(function, error_model="numpy", fastmath=_FAST_MATH)


def inlined(function: Function) -> Function:
    """A part of kernels, which makes no array and costs nothing to call. It rounds as its caller does."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function))
