"""The process's memory, as models use it: the same large blocks, over and over."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -2, -3, -4
_MIB = 2**20
# The padding is the size of a thread's heap, which then is kept too.
_KEEPING = {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 2**31 - 1, _M_TOP_PAD: 64 * _MIB}
# glibc's defaults, with the thresholds to which it rises by itself in a process that frees large arrays.
_USUAL = {_M_MMAP_MAX: 2**16, _M_TRIM_THRESHOLD: 64 * _MIB, _M_TOP_PAD: 2**17, _M_MMAP_THRESHOLD: 32 * _MIB}


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's memory back, only to fault it in again page by page."""
    _set(_KEEPING)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """For a process that goes on to other work, and then gets the memory back."""
    _set(_KEEPING)
    try:
        yield
    finally:
        _set(_USUAL)


def _set(parameters: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for parameter, value in parameters.items():
            libc.mallopt(parameter, value)
        libc.malloc_trim(0)
