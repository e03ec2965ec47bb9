"""The fit of nets to blocks, and the ranking of those that fit. A finished run is reused, so this resumes.

python -m benchmarks.fitting_nets [PART...]
"""

import argparse
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import mofkit
from benchmarks import topology, workspace
from benchmarks.topology import PLACES, classified, scores_of
from mofkit_data.chem.building_blocks import building_blocks, lacking
from mofkit_data.chem.mofid import UNKNOWN, MOFid, parse_mofid
from mofkit_data.errors import InputError
from mofkit_data.nets.fit import fits

# Chosen before any was predicted.
KNOWN_MOFS = Path(__file__).with_name("known_mofs.csv")
MOST_RULED_OUT = 0.03
QMOF_TARGETS = {"accuracy": 0.82, "top3_accuracy": 0.95}
CORE_GAIN = 0.1
KNOWN_FOUND = 24
CALIBRATION_BINS = 10


def _mofid(text: str) -> MOFid | None:
    with suppress(InputError):
        return parse_mofid(text)
    return None


def _blocks(text: str) -> MOFid | None:
    return (mofid := _mofid(text)) and building_blocks(mofid)


def ruled_out(options: argparse.Namespace, checks: workspace.Checks) -> None:
    for name, table in {"QMOF": "published", "CoRE MOF": "core"}.items():
        mofids = filter(
            None, map(_mofid, pd.read_csv(options.data / topology.TABLES[table])["mofid"].dropna())
        )
        named = [mofid for mofid in mofids if mofid.net != UNKNOWN and not lacking(mofid)]
        share = np.mean([not fits(building_blocks(mofid).fragments, mofid.net) for mofid in named])
        text = f"{name}'s published nets that the fit rules out", f"{share:.1%} of {len(named):,}"
        checks.judge(*text, f"at most {MOST_RULED_OUT:.0%}", share <= MOST_RULED_OUT)


def qmof(options: argparse.Namespace, checks: workspace.Checks) -> None:
    prepared = workspace.corpus("nets-published", table=options.data / topology.TABLES["published"])
    rows = topology.with_more_rows("ranked-50", prepared, 50, options.data, topology.BEST | {"ensemble": 1})
    checks.show("QMOF, nets with more than 50: rows, nets", f"{len(rows):,}, {rows['net_true'].nunique()}")
    alone, ranked = (each.groupby("fold").apply(scores_of) for each in (classified(rows), rows))
    for measure, target in QMOF_TARGETS.items():
        checks.show(f"... {measure} of the classifier alone", f"{alone[measure].mean():.3f}")
        score, spread = ranked[measure].agg(["mean", "std"])
        checks.judge(f"... {measure}", f"{score:.3f} ± {spread:.3f}", str(target), score >= target)


@cache
def _cross_validated(data: Path) -> tuple[str, pd.DataFrame]:
    """On all rows of both sets with a named net, but those with the blocks of a well-known MOF."""
    rows, known = topology.shipped_rows(data), set(pd.read_csv(KNOWN_MOFS)["blocks"].map(_blocks))
    rows = rows[[_blocks(text) not in known for text in rows["mofid"]]]
    prepared = topology.corpus("nets-without-known", rows[["id", "mofid"]])
    choices = {"model": "fingerprint-xgb", "set": topology.SMALL_TREES, "folds": topology.FOLDS}
    trained, tested = topology.train("without-known", prepared, **choices)
    return trained.model, tested.join(rows.set_index("id")[["in_core", "identified"]], on="id")


def core(options: argparse.Namespace, checks: workspace.Checks) -> None:
    """The classifier alone is mofkit 0.4.0's recipe: the same trees, on the nets with more than 15 rows."""
    _, rows = _cross_validated(options.data)
    unfit = sum(
        not fits(building_blocks(parse_mofid(mofid)).fragments, net)
        for mofid, *nets in rows[["mofid", *PLACES]].fillna("").itertuples(index=False)
        for net in filter(None, nets)
    )
    checks.judge("Offered nets that do not fit", f"{unfit} in {len(rows):,} rows", "0", not unfit)
    rare = ~rows["net_true"].isin(rows["classified"].explode())
    parts = {
        "CoRE MOF": rows["in_core"] == 1,
        "... its published MOFids": (rows["in_core"] == 1) & (rows["identified"] == 0),
        "QMOF": rows["in_core"] == 0,
        "Both, nets that the classifier never names": rare,
    }
    for name, part in parts.items():
        before, after = (scores_of(each[part]) for each in (classified(rows), rows))
        for measure in QMOF_TARGETS:
            text = (
                f"{name}, {part.sum():,} rows: {measure}",
                f"{after[measure]:.3f}, from {before[measure]:.3f}",
            )
            if (name, measure) == ("CoRE MOF", "top3_accuracy"):
                checks.judge(*text, f"{CORE_GAIN} more", after[measure] - before[measure] >= CORE_GAIN)
            else:
                checks.show(*text)
    right = rows[PLACES].eq(rows["net_true"], axis=0)
    for name, (stated, found) in {
        "first net": (rows["net_probability"].fillna(0), right["net"]),
        "another net": (rows["net_other_probability"], ~right.any(axis=1)),
    }.items():
        gaps = (
            (stated - found)
            .groupby(pd.qcut(stated.rank(method="first"), CALIBRATION_BINS), observed=True)
            .mean()
        )
        text = (
            f"{stated.mean():.3f} stated, {found.mean():.3f} found; {gaps.abs().mean():.3f} apart in a tenth"
        )
        checks.show(f"Probability of the {name}" if name == "first net" else f"Probability of {name}", text)


def known(options: argparse.Namespace, checks: workspace.Checks) -> None:
    mofs = pd.read_csv(KNOWN_MOFS)
    for name, model in {"left out": _cross_validated(options.data)[0], "shipped": "topology"}.items():
        offered = mofkit.predict(model, mofs["blocks"].tolist())[PLACES]
        right = offered.eq(mofs["net"], axis=0)
        missed = ", ".join(mofs["name"][~right.any(axis=1)]) or "none"
        found = int(right.to_numpy().sum())
        text = (
            f"Well-known MOFs, {name}",
            f"{found} of {len(mofs)}, {right['net'].sum()} first; missed: {missed}",
        )
        if name == "shipped":
            checks.show(*text)
        else:
            checks.judge(*text, f"at least {KNOWN_FOUND}", found >= KNOWN_FOUND)


PARTS: dict[str, Callable[[argparse.Namespace, workspace.Checks], None]] = {
    part.__name__.replace("_", "-"): part for part in (ruled_out, qmof, core, known)
}

if __name__ == "__main__":
    arguments = workspace.enter(workspace.parser(__doc__, [*PARTS]))
    table = workspace.Checks()
    for chosen in arguments.parts:
        PARTS[chosen](arguments, table)
    table.exit()
