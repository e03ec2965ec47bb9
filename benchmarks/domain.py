"""Whether the 90% interval holds for the rows in domain. A finished run is reused, so this resumes."""

from pathlib import Path

import numpy as np
import pandas as pd

import mofkit
from benchmarks import workspace
from benchmarks.experimental_cifs import pairs, texts
from benchmarks.shipped import MODELS
from benchmarks.uncertainty import error_bars, tested
from mofkit.inference.bundle import read_bundle
from mofkit.inference.evaluation import EVALUATION_FOLDER
from mofkit.tracking.finding import SHIPPED
from mofkit_data import core_mof

LEAST_COVERAGE, FEW_ROWS = 0.8, 20
CO2, FEW_LABELS = "CO2_0.15", {"train": 170, "val": 30}
# Short runs: the intervals must hold for a weak model as for a good one.
EPOCHS = {"bondnet": 12, "fingerprint-xgb": 6, "stoich-xgb": 6}
MOFID_KINDS, STRUCTURE_KINDS = ("bondnet", "fingerprint-xgb"), ("bondnet", "stoich-xgb")


def covered(rows: pd.DataFrame, target: str, truth: pd.Series) -> pd.Series:
    return truth.between(rows[f"{target}_lo"], rows[f"{target}_hi"])


def in_domain(rows: pd.DataFrame) -> pd.Series:
    """A row with an error is not."""
    return rows["in_domain"].isin([True])


def judge_coverage(checks: workspace.Checks, name: str, rows: pd.DataFrame, hits: pd.Series) -> None:
    kept, answered = hits[in_domain(rows)], hits[rows["in_domain"].notna()]
    measured = f"{kept.mean():.1%} of {len(kept):,}" if len(kept) else "no row"
    checks.judge(
        f"Coverage in domain: {name}",
        f"{measured} in domain; {answered.mean():.1%} of all {len(answered):,}",
        f"at least {LEAST_COVERAGE:.0%}, or at most {FEW_ROWS} rows",
        len(kept) <= FEW_ROWS or kept.mean() >= LEAST_COVERAGE,
    )


def judge_share(checks: workspace.Checks, name: str, flags: pd.Series, least: float) -> None:
    checks.judge(
        name, f"{flags.mean():.1%} of {len(flags):,}", f"at least {least:.0%}", flags.mean() >= least
    )


def crafted(checks: workspace.Checks, data: Path) -> None:
    """At each pressure that both sets have."""
    points = pd.read_csv(data / "crafted/isotherms.csv").query("gas == 'CO2' and temperature_K == 298")
    uptakes = points.pivot_table("uptake_mol_kg", "id", "pressure_bar").rename(columns="CO2_{:g}".format)
    rows = (
        mofkit.predict("hmof-uptake", data / "crafted/structures.tar.xz").set_index("id").loc[uptakes.index]
    )
    for target in uptakes.columns.intersection(rows.columns):
        name = f"`hmof-uptake` on CRAFTED, `{target}`"
        judge_coverage(checks, name, rows, covered(rows, target, uptakes[target]))


def copies(checks: workspace.Checks, data: Path) -> None:
    table = pairs(data / "qmof", "test")
    rows = mofkit.predict("qmof-bandgap", texts(core_mof.archive(), table["copy"]))
    hits = covered(rows, "band_gap", table["band_gap"])
    judge_coverage(checks, "`qmof-bandgap` on CoRE MOF's copies of its test rows", rows, hits)
    judge_share(checks, "Those copies that are in domain", in_domain(rows), 0.7)


def splits(checks: workspace.Checks, data: Path) -> None:
    corpus = workspace.corpus("qmof-published", table=data / "qmof/gaps_mofid.csv")
    for split in ("scaffold", "metal"):
        for kind in MOFID_KINDS:
            settings = {"epochs": EPOCHS[kind], "threads": 1}
            choices = {"model": kind, "pretrained": "none", "split": split, "set": settings}
            rows = tested(
                mofkit.finetune(corpus=corpus, target="band_gap", name=f"{kind}-{split}", **choices)
            )
            hits = covered(rows, "band_gap", rows["band_gap_true"])
            judge_coverage(checks, f"`{kind}` on QMOF's MOFids, split by {split}", rows, hits)


def own(checks: workspace.Checks, data: Path) -> None:
    """From the scores that `benchmarks.recalibrate` left in each bundle."""
    for model in MODELS:
        bundle, _ = read_bundle(SHIPPED / model)
        share = bundle.scores[f"{bundle.targets[0].name}/in_domain"]
        checks.judge(f"Test rows in domain: `{model}`", f"{share:.1%}", "at least 90%", share >= 0.9)


def bars(checks: workspace.Checks, data: Path) -> None:
    """Of `qmof-bandgap` from structures, on its stored test predictions."""
    error_bars(
        checks, pd.read_parquet(SHIPPED / "qmof-bandgap/1-structure" / EVALUATION_FOLDER / "test.parquet")
    )


def _co2_corpus(data: Path) -> str:
    """`few` keeps the test rows of `split`, and a draw of the others."""
    rows = pd.read_csv(data / "core/adsorption.csv").dropna(subset=CO2)[["id", CO2, "split"]]
    drawn = [
        rows[rows["split"] == part].sample(count, random_state=0).index for part, count in FEW_LABELS.items()
    ]
    rows["few"] = rows["split"].where((rows["split"] == "test") | rows.index.isin(np.concatenate(drawn)))
    rows.to_csv("core-co2.csv", index=False)
    return workspace.corpus("core-co2", table="core-co2.csv", cifs="core-mof", identify=False)


def _co2_test_rows(data: Path, kind: str, split: str) -> pd.DataFrame:
    """In rising order of the prediction."""
    settings = {"threads": 1} | ({} if split == "few" else {"epochs": EPOCHS[kind]})
    settings |= {"pores": False} if kind == "bondnet" else {}
    choices = {"model": kind, "pretrained": "none", "minimum": 0, "split_column": split, "set": settings}
    rows = tested(
        mofkit.finetune(corpus=_co2_corpus(data), target=CO2, name=f"{kind}-co2-{split}", **choices)
    )
    return rows.assign(covered=covered(rows, CO2, rows[f"{CO2}_true"])).sort_values(CO2)


def top(checks: workspace.Checks, data: Path) -> None:
    for kind in STRUCTURE_KINDS:
        hits = _co2_test_rows(data, kind, "split")["covered"]
        tenth = len(hits) // 10
        name = f"Coverage in the highest tenth of predictions: `{kind}` on CoRE MOF's `{CO2}`"
        judge_share(checks, name, hits.tail(tenth), 0.83)
        checks.show(
            "... in the lowest tenth, and in all", f"{hits.head(tenth).mean():.1%}, {hits.mean():.1%}"
        )


def few(checks: workspace.Checks, data: Path) -> None:
    for kind in STRUCTURE_KINDS:
        rows = _co2_test_rows(data, kind, "few")
        hits, kept = rows["covered"], in_domain(rows)
        checks.show(
            f"`{kind}` on 200 labels of `{CO2}`: rows in domain, their coverage, that of the highest tenth",
            f"{kept.mean():.1%}, {hits[kept].mean():.1%}, {hits.tail(len(hits) // 10).mean():.1%}",
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (crafted, copies, splits, own, top, few, bars)}
    options = workspace.enter(workspace.parser(__doc__, list(parts)))
    verdicts = workspace.Checks()
    for chosen in options.parts:
        parts[chosen](verdicts, options.data)
    verdicts.exit()
