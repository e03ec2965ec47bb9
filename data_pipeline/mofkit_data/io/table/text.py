"""Bytes as text."""

import io
import re
from collections.abc import Iterator

from charset_normalizer import from_bytes

from mofkit_data.errors import InputError

_FENCE = re.compile(r"^```\w*", re.MULTILINE)


def decoded(content: bytes) -> str:
    # No chunk is scored for how much it looks like prose: SMILES do not, and UTF-8 would lose to a code page.
    match = from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError("this is not UTF-8, UTF-16 or Windows-1252 text; save it as 'CSV UTF-8'")
    if "\0" in (text := str(match)):
        raise InputError(
            "the file holds NUL characters, so it is damaged or not text; save it as 'CSV UTF-8'"
        )
    return _FENCE.sub("", text) if text.startswith("```") else text  # As pasted from Markdown.


def filled_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return ((number, line.strip()) for number, line in lines if line.strip())
