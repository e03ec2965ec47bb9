"""`mofkit build` on MOFs whose crystals are known, its time beside its peers', and a paper's figure."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import mofkit
from benchmarks import workspace
from benchmarks.building import figure, samples, timing

BUILT, NEAR, SPEARMAN, TIME = 0.85, 0.85, 0.9, 0.5
TOLERANCE = 0.1
HYPOTHETICAL = ("hMOF", "ToBaCCo")


def rebuilt(name: str, data: Path) -> pd.DataFrame:
    """A row for each MOF of the sample: `file`, `original` and the `ratio` of their densities."""
    if not (table := Path(f"build/{name}.csv")).exists():
        sample = samples.SAMPLES[name](data, Path(f"build/{name}-originals"))
        rows = mofkit.build(sample[["id", "mofid"]], top=1, out=f"build/{name}").reset_index(drop=True)
        rows["original"] = sample["original"].to_numpy()
        done = rows[rows["file"].notna()]
        built, original = (samples.densities(done[column]) for column in ("file", "original"))
        rows.assign(ratio=pd.Series(built / original, done.index)).to_csv(table, index=False)
    return pd.read_csv(table)


def judge_densities(checks: workspace.Checks, data: Path) -> None:
    sets = {name: rebuilt(name, data) for name in (*HYPOTHETICAL, "CoRE")}
    for name, rows in (sets | {"hMOF and ToBaCCo": pd.concat([sets[name] for name in HYPOTHETICAL])}).items():
        ratios = rows["ratio"].dropna()
        built, near = len(ratios) / len(rows), ((ratios - 1).abs() <= TOLERANCE).mean()
        for check, share, goal in (
            (f"{name}: built, of {len(rows):,}", built, BUILT),
            ("... within 10% of the density", near, NEAR),
        ):
            if name == "CoRE":
                checks.show(check, f"{share:.1%}")
            else:
                checks.judge(check, f"{share:.1%}", f"{goal:.0%}", share >= goal)
        checks.show("... median density, to the original's", f"{ratios.median():.2f}")
    for row in rebuilt("known", data).itertuples():
        checks.show(
            f"{row.id}: density, to the crystal's", row.error if np.isnan(row.ratio) else f"{row.ratio:.2f}"
        )


def judge_uptakes(checks: workspace.Checks, data: Path) -> None:
    sets = {}
    for name in HYPOTHETICAL:
        if not (table := Path(f"build/{name}-uptakes.csv")).exists():
            rows = rebuilt(name, data).dropna(subset="file")
            both = {
                side: mofkit.predict("uptake", rows[side].tolist())["CH4_65"] for side in ("file", "original")
            }
            pd.DataFrame(both).to_csv(table, index=False)
        sets[name] = pd.read_csv(table).dropna()
    for name, rows in (sets | {"hMOF and ToBaCCo": pd.concat(sets.values())}).items():
        rho = stats.spearmanr(rows["file"], rows["original"]).statistic
        checks.judge(
            f"{name}: Spearman of CH4_65, on {len(rows)}", f"{rho:.3f}", str(SPEARMAN), rho >= SPEARMAN
        )


def judge_time(checks: workspace.Checks, pormake: Path | None) -> None:
    own, peers = timing.own(), {"AuToGraFS": timing.autografs()}
    checks.show("mofkit: CPU time for each structure", f"{own.seconds:.3f} s, {own.atoms:.0f} atoms")
    if pormake:
        peers["PORMAKE"] = timing.pormake(pormake)
    for name, peer in peers.items():
        checks.show(
            name,
            f"{peer.seconds:.3f} s, {peer.atoms:.0f} atoms; {peer.clashing} of {len(timing.CASES)} clash",
        )
    if pormake:
        ratio = own.seconds / peers["PORMAKE"].seconds
        checks.judge("Time, to PORMAKE's", f"{ratio:.2f}", str(TIME), ratio <= TIME)


if __name__ == "__main__":
    parser = workspace.parser(__doc__, ("densities", "uptakes", "time", "figure"))
    parser.add_argument(
        "--pormake", type=lambda path: Path(path).absolute(), help="a Python that has PORMAKE"
    )
    options, checks = workspace.enter(parser), workspace.Checks()
    if "densities" in options.parts:
        judge_densities(checks, options.data)
    if "uptakes" in options.parts:
        judge_uptakes(checks, options.data)
    if "time" in options.parts:
        judge_time(checks, options.pormake)
    if "figure" in options.parts:
        figure.reproduce(checks, options.data)
    checks.exit()
