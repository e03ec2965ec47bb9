"""The work on new blocks, a step at a time for several of them.

Taking each block through every step costs a third more, as each step drives the code of the others
out of the processor's caches. A step keeps its results, so this changes when they are computed and no more.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import TypeVar

from mofkit_data.chem.fragment import KNOWN_BLOCKS

Item = TypeVar("Item")
Result = TypeVar("Result")
Step = Callable[[str], object]
"""A cached function of one block."""


def read_ahead(fragments: Iterable[str], steps: Sequence[Step], reader: Hashable) -> None:
    """Blocks that this `reader` has met lately are left out, as their molecules are no longer kept."""
    new = [fragment for fragment in fragments if not next(_meetings(reader, fragment))]
    for step in steps:
        each_that_works(step, new)


def each_that_works(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """A fault shows later, in the row that it belongs to."""
    results = []
    for item in items:
        with suppress(Exception):
            results.append(function(item))
    return results


@lru_cache(maxsize=2 * KNOWN_BLOCKS)  # A model of nets meets each block, and then its framework.
def _meetings(reader: Hashable, fragment: str) -> Iterator[int]:
    return count()
