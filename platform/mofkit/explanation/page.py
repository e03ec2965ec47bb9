"""The page of `explain`: for each MOF, its shares drawn on its blocks."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from markupsafe import Markup
from matplotlib import colors
from matplotlib.axes import Axes

from mofkit.data.labels.scaling import Target
from mofkit.explanation.columns import part_name, read_row
from mofkit.explanation.parts import NODE, SKELETON, Part, sites_of
from mofkit.reports.drawing import BLUE, GREY, GUIDE, ORANGE, new_axes, number, short, styled, svg, with_unit
from mofkit.reports.molecules import shaded_molecule
from mofkit.reports.parts import Chapter, Plot, Section, Table, rendered
from mofkit_data.chem.mofid import molecule
from mofkit_data.records import Record

MOST_BLOCKS, MOST_STEPS, PORE_NUMBERS, NAMED_SITES = 8, 9, 10, 4
_SKELETON = "The carbon skeleton is this framework with every atom replaced by carbon, and typical pores."
_SHADES = colors.LinearSegmentedColormap.from_list("shares", ["#5b9bd0", "#f6f6f6", "#ee9143"])


def page(model: str, target: Target, results: Sequence[Record]) -> str:
    rows = [*map(read_row, results)]
    with styled():
        chapters = [_chapter(model, target, row) for row in rows]
    return rendered(
        f"{target.name} by {model}", [*[_overview(model, target, rows)] * (len(rows) > 1), *chapters]
    )


def _overview(model: str, target: Target, rows: Sequence[Record]) -> Chapter:
    def cells(row: Record) -> list[str]:
        if row["error"]:
            return ["–", "–", row["error"]]
        return [_prediction(row), "yes" if row["in_domain"] else "no", row["largest_shares"]]

    header = ["id", with_unit("prediction", target), "in domain", "largest shares"]
    table = Table("", header, [[_title(row), *cells(row)] for row in rows], prose=1)
    return Chapter(
        f"{target.name} by {model}",
        "The largest contributions to each prediction.",
        [Section("MOFs", [table])],
    )


def _title(row: Record) -> str:
    return short(row["id"] or "–", 60)


def _prediction(row: Record) -> str:
    return f"{row['class']}, {row['prediction']:.0%}" if row.get("class") else number(row["prediction"])


def _signed(share: float) -> str:
    return (
        f"{'−' if share < 0 else '+'}{abs(share):,.0f}"
        if abs(share) >= 100
        else f"{share:+#.2g}".rstrip(".").replace("-", "−")
    )


def _chapter(model: str, target: Target, row: Record) -> Chapter:
    if row["error"]:
        return Chapter(_title(row), f"It has no prediction: {row['error']}.", [])
    quantity = f"probability of {short(row['class'])}" if target.classes else with_unit(target.name, target)
    summary = f"The shares add up from the baseline to the {quantity} that {model} predicts."
    if not row["in_domain"]:
        summary += " This MOF is out of the model's domain, so both may be unreliable."
    summary += f" Note: {row['note']}." if row["note"] else ""
    headlines = [(_prediction(row), with_unit("prediction", target)), (number(row["baseline"]), "baseline")]
    for kind, words in {"node": "nodes", "linker": "linkers", "pore": "pores", "other": "the rest"}.items():
        headlines += [(_signed(share), words)] if (share := row[f"{kind}_share"]) else []
    caption = _SKELETON * (SKELETON.name in row["others"])
    sums = [
        Plot(
            "From the baseline to the prediction", _steps(row, quantity), caption, wide=len(row["pores"]) < 2
        )
    ]
    sections = [*_blocks(row), Section("All shares", [*sums, *_pores(row, quantity)]), *_nearest(row, target)]
    return Chapter(_title(row), summary, sections, headlines)


def _block_names(row: Record) -> list[str]:
    roles = [block["role"] for block in row["blocks"]]
    return [
        role + f" {roles[: place + 1].count(role)}" * (roles.count(role) > 1)
        for place, role in enumerate(roles)
    ]


def _blocks(row: Record) -> Iterator[Section]:
    if not row["blocks"]:
        return
    named = [*zip(_block_names(row), row["blocks"], strict=True)]
    shown = sorted(named, key=lambda pair: -max(map(abs, pair[1]["atoms"])))[:MOST_BLOCKS]
    # Where the pores decide, the atoms' small shares stay pale.
    strongest = max(*map(abs, shown[0][1]["atoms"]), abs(row["pore_share"]) / 5) or 1
    plots = [_drawn(name, block, strongest) for name, block in named if (name, block) in shown]
    lead = (
        "Orange raises the prediction, and blue lowers it. An atom stands for all its copies in the crystal "
        "and for its hydrogens, and is named by its neighbours."
    )
    yield Section(
        "Atoms", plots, lead + f" The {MOST_BLOCKS} strongest blocks are drawn." * (len(named) > MOST_BLOCKS)
    )


def _drawn(name: str, block: Record, strongest: float) -> Plot:
    shares, smiles = np.array(block["atoms"]), block["smiles"]
    # By the square root, so that a metal's large share does not leave the linker blank.
    shades = _SHADES((1 + np.sign(shares) * np.sqrt(np.abs(shares) / strongest)) / 2)
    sites = zip(*np.unique(sites_of(smiles), return_index=True, return_counts=True), strict=True)
    largest = sorted(sites, key=lambda site: -abs(shares[site[1]]))[:NAMED_SITES]
    caption = "; ".join(
        f"{f'{count} × ' * (count > 1)}{part_name(Part('', smiles, site)).strip()} {_signed(shares[atom])}"
        for site, atom, count in np.array(largest).tolist()
    )
    drawn = shaded_molecule(molecule(smiles), shades.tolist(), height=300, as_cage=block["role"] == NODE)
    return Plot(f"{name.capitalize()}: {_signed(block['share'])}", drawn, caption)


def _steps(row: Record, quantity: str) -> Markup:
    steps = [(name, block["share"]) for name, block in zip(_block_names(row), row["blocks"], strict=True)]
    steps += [*row["others"].items(), *[("pores", row["pore_share"])] * bool(row["pores"])]
    steps.sort(key=lambda step: -abs(step[1]))
    if len(rest := steps[MOST_STEPS:]) > 1:
        steps[MOST_STEPS:] = [(f"{len(rest)} others", sum(share for _, share in rest))]
    starts = [*accumulate((share for _, share in steps), initial=row["baseline"])]
    axes = _bars(steps, starts[:-1], quantity, 10.3 if len(row["pores"]) < 2 else 5.0)
    axes.axvline(row["baseline"], **GUIDE, zorder=0)
    axes.axvline(row["prediction"], color=GREY, linewidth=1, zorder=0)
    axes.set_title(
        f"dashed: baseline, {number(row['baseline'])}; solid: prediction, {number(row['prediction'])}"
    )
    return svg(axes)


def _pores(row: Record, quantity: str) -> Iterator[Plot]:
    if len(row["pores"]) > 1:
        largest = [*row["pores"].items()][:PORE_NUMBERS]
        axes = _bars(largest, [0] * len(largest), f"share in {quantity}", 5.0)
        axes.axvline(0, color=GREY, linewidth=1)
        yield Plot(
            "The most influential pore descriptors", svg(axes), "Correlated descriptors split their share."
        )


def _bars(steps: Sequence[tuple[str, float]], starts: Sequence[float], label: str, width: float) -> Axes:
    names, shares = zip(*steps, strict=True) if steps else ((), ())
    axes = new_axes(label, size=(width, 3.4 if width < 6 else 1.1 + 0.28 * len(steps)), xmargin=0.28)
    axes.use_sticky_edges = False
    bars = axes.barh(
        range(len(steps)), shares, 0.65, starts, color=[BLUE if one < 0 else ORANGE for one in shares]
    )
    axes.bar_label(bars, [*map(_signed, shares)], padding=3, fontsize=8)
    axes.set_yticks(range(len(steps)), [short(name, 30) for name in names])
    axes.invert_yaxis()
    return axes


def _nearest(row: Record, target: Target) -> Iterator[Section]:
    def label(value: str | float | list) -> str:
        if isinstance(value, list):
            return (
                ", ".join(dict.fromkeys(value))
                if target.classes
                else f"{label(min(value))} to {label(max(value))}"
            )
        return value if isinstance(value, str) else number(value)

    cells = [
        [one["id"] or "", label(one["label"]), f"{one['distance']:.2f}", one["mofid"] or ""]
        for one in row["nearest"]
    ]
    if cells:
        table = Table("", ["id", with_unit("label", target), "distance", "MOFid"], cells, prose=1)
        yield Section(
            "Nearest training MOFs",
            [table],
            "Distances are in the model's embedding. Two random MOFs are about 1.4 apart.",
        )
