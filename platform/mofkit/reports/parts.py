"""What a page is made of. The template escapes every field but `Plot.svg`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import jinja2
from markupsafe import Markup

from mofkit.config.source import VERSION


@dataclass(frozen=True)
class Plot:
    title: str
    svg: Markup
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    prose: int = 0
    """How many columns at the end hold long text rather than numbers."""
    folded: bool = False


@dataclass(frozen=True)
class Tokens:
    title: str
    coloured: Sequence[tuple[str, str]]
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Plot | Table | Tokens]
    lead: str = ""
    dense: bool = False
    """Many small plots, such as one for each target."""


@dataclass(frozen=True)
class Chapter:
    title: str
    summary: str
    sections: Sequence[Section]
    headlines: Sequence[tuple[str, str]] = field(default_factory=list)


def rendered(title: str, chapters: Sequence[Chapter]) -> str:
    """The first of several chapters links to the others."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mofkit.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(title=title, chapters=chapters, version=VERSION)
