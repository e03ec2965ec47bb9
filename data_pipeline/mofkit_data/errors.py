"""The one error that users see as a message rather than a traceback."""

import difflib
from collections.abc import Iterable

_LISTED_NAMES = 12


class InputError(ValueError):
    """A row, file or option cannot be used. The message names the cause."""


def unknown_name(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    by_folded = {choice.casefold(): choice for choice in valid}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return InputError(f"no {what} {name!r}; did you mean {by_folded[nearest[0]]!r}?")
    choices = ", ".join(list(by_folded.values())[:_LISTED_NAMES]) or "none"
    more = ", ..." if len(by_folded) > _LISTED_NAMES else ""
    return InputError(f"no {what} {name!r}; the choices are: {choices}{more}")
