"""The manual's commands, links, notebook and reference."""

import json
import re
import shlex
import sys

import pytest
from typer.main import get_command

from benchmarks.rigs.running import ROOT, run
from mofkit.cli import application, one_value_each

PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md")),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("platform/mofkit/shipped/*/CARD.md"),
]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text().replace("\\\n", " ")
    prose = re.sub(r"^    .*|`.*?`", "", text, flags=re.MULTILINE)
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"
    for line in re.findall(r"^    mofkit (.*)", text, re.MULTILINE):
        if "[--" not in line:
            name, *words = one_value_each(shlex.split(line.removesuffix("&"), comments=True))
            get_command(application()).commands[name].make_context(name, words)


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert {*re.findall(r"docs/(\S+?\.md)", index)} == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_reference_is_current():
    assert run(sys.executable, ROOT / "docs/reference.py").stdout == (ROOT / "docs/reference.md").read_text()


def test_the_notebook_runs(laptop):
    cells, names = json.loads((ROOT / "examples/tour.ipynb").read_text())["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["predictions"]["CO2_0.15"].count() > 190
    assert "CO2_0.15" in (laptop / "tour.html").read_text()
