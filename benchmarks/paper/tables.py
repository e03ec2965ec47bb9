"""The tables of docs/accuracy.md, from each run's figures."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean, stdev

from benchmarks import workspace
from benchmarks.paper.runs import (
    GAP_CURVE_ROWS,
    GAP_CURVES,
    GAPS,
    HMOF,
    SPLITS,
    UPTAKE_CURVE_ROWS,
    UPTAKE_CURVES,
    UPTAKES,
    Row,
)

PAGE = Path(__file__).parents[2] / "docs/accuracy.md"
FIGURES = {"training_seconds", *(f"{target}/mae" for target in ["band_gap", *UPTAKES])}

Record = dict[str, dict[str, float]]
Table = Iterator[list[str]]


def write_tables(record: Record) -> None:
    tables = {
        "gaps": _gaps(record),
        "uptakes": _uptakes(record),
        "gap curves": _curves(record, GAP_CURVES, GAP_CURVE_ROWS, "band_gap", f"-{SPLITS[0]}"),
        "uptake curves": _curves(record, UPTAKE_CURVES, UPTAKE_CURVE_ROWS, "CO2_0.5", ""),
    }
    page = PAGE.read_text()
    for name, (header, *rows) in tables.items():
        table = "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])
        page = re.sub(rf"(?<=<!-- {name} -->\n)(\|.*\n)*", table, page)
    PAGE.write_text(page)


def compare_with_paper(record: Record, checks: workspace.Checks) -> None:
    for rows, targets in ((GAPS, ["band_gap"]), (HMOF, UPTAKES)):
        for row in rows:
            for target, published in zip(targets, row.paper, strict=False):
                errors = [run[f"{target}/mae"] for run in _runs(record, row)]
                met = bool(errors) and mean(errors) <= published
                checks.judge(f"{row.label}: {target}", _errors(errors), f"{published:.3f}", met)


def _runs(record: Record, row: Row) -> list[dict[str, float]]:
    names = [row.name, *(f"{row.name}-{split}" for split in SPLITS)]
    return [record[name] for name in names if name in record]


def _errors(values: Sequence[float]) -> str:
    if not values:
        return "not run"
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def _measured(record: Record, row: Row, targets: Sequence[str]) -> list[str]:
    """The MAE of each target with the paper's in brackets, and the time."""
    runs = _runs(record, row)
    published = [f" ({error:.3f})" for error in row.paper] or [""] * len(targets)
    errors = [_errors([run[f"{target}/mae"] for run in runs]) for target in targets]
    minutes = f"{mean(run['training_seconds'] for run in runs) / 60:.1f}" if runs else ""
    return [*map(str.__add__, errors, published), minutes + " on a GPU" * any(run["gpu"] for run in runs)]


def _gaps(record: Record) -> Table:
    yield ["model", "structures", "MAE, eV", "minutes"]
    for row in GAPS:
        structures = "with a MOFid" if row.corpus is workspace.qmof else "all"
        yield [row.label, structures, *_measured(record, row, ["band_gap"])]


def _uptakes(record: Record) -> Table:
    yield ["MAE, mol/kg", *(name.replace("_", " ") + " bar" for name in UPTAKES), "minutes"]
    yield from ([row.label, *_measured(record, row, UPTAKES)] for row in HMOF)


def _curves(record: Record, rows: Sequence[Row], counts: Sequence[int], target: str, whole: str) -> Table:
    """`whole` ends the name of the run on all training rows."""
    yield ["training rows", *(f"{count:,}" for count in counts), "all"]
    for row in rows:
        names = [*(f"{row.name}-{count}" for count in counts), row.name + whole]
        yield [
            row.label,
            *(_errors([record[name][f"{target}/mae"]] if name in record else []) for name in names),
        ]
