"""The test errors of the shipped models of properties, for docs/accuracy.md."""

from pathlib import Path

import pandas as pd

import mofkit
from benchmarks import workspace
from benchmarks.experimental_cifs import texts
from mofkit.inference.bundle import read_bundle
from mofkit.tracking.finding import SHIPPED

GOALS = {
    "uptake": {
        "CO2_0.15": 0.225,
        "CH4_65": 0.27,
        "logKH_CO2": 0.18,
        "logKH_Xe": 0.06,
        "N2_1": 0.025,
        "O2_1": 0.015,
    },
    "hmof-uptake/1-structure": {"CO2_0.05": 0.055, "CO2_0.5": 0.165, "CO2_2.5": 0.29}
    | {"CH4_0.05": 0.005, "CH4_0.5": 0.029, "CH4_2.5": 0.085},
    "hmof-uptake/2-mofid": {"CO2_2.5": 0.5},
    "qmof-bandgap/1-structure": {"band_gap": 0.155},
    "qmof-bandgap/2-mofid": {"band_gap": 0.205},
    "hse-bandgap": {"hse06_gap": 0.22},
    "stability": {"T_decomposition_C": 39, "stable": 0.78, "water": 0.8},
}
ISOTHERM_GOAL, MOST_MEGABYTES = 0.25, 45


def stored(checks: workspace.Checks, data: Path) -> None:
    """The scores that `benchmarks.recalibrate` left in each bundle."""
    for model, goals in GOALS.items():
        bundle, _ = read_bundle(SHIPPED / model)
        for target in bundle.targets:
            score = f"{target.name}/{'accuracy' if target.classes else 'mae'}"
            name, value = f"`{model}`, `{score}`", bundle.scores[score]
            if goal := goals.get(target.name):
                checks.judge(
                    name, f"{value:#.3g}", str(goal), value >= goal if target.classes else value <= goal
                )
            else:
                checks.show(name, f"{value:#.3g}")
    size = sum(file.stat().st_size for file in SHIPPED.rglob("*") if file.is_file()) / 1e6
    checks.judge("All shipped models, MB", f"{size:.1f}", str(MOST_MEGABYTES), size <= MOST_MEGABYTES)


def isotherms(checks: workspace.Checks, data: Path) -> None:
    points = pd.read_csv(data / "crafted/isotherms.csv").query("temperature_K == 298")
    tested, model = points.query("split == 'test'"), mofkit.load("isotherm")
    ids = tested["id"].drop_duplicates()
    cifs = texts(data / "crafted/structures.tar.xz", ids)
    for gas, bar in (("CO2", 0.01), ("CO2", 0.1), ("CO2", 1), ("CO2", 10), ("N2", 1)):
        own = points[(points["gas"] == gas) & (points["pressure_bar"] == bar)].set_index("id")
        truth, guess = (
            own["uptake_mol_kg"][ids].to_numpy(),
            own.query("split == 'train'")["uptake_mol_kg"].median(),
        )
        rows = model.predict(cifs, {"temperature_K": 298, "pressure_bar": bar})
        error, covered = (
            (rows[gas] - truth).abs().mean(),
            ((rows[f"{gas}_lo"] <= truth) & (truth <= rows[f"{gas}_hi"])),
        )
        name = f"`isotherm`, {gas} at {bar} bar, {rows[gas].count()} MOFs"
        measured = f"{error:#.3g}; guessing {abs(guess - truth).mean():#.3g}; {covered.mean():.0%} covered"
        if (gas, bar) == ("CO2", 0.1):
            checks.judge(name, measured, str(ISOTHERM_GOAL), error <= ISOTHERM_GOAL)
        else:
            checks.show(name, measured)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stored, isotherms)}
    options = workspace.enter(workspace.parser(__doc__, list(parts)))
    verdicts = workspace.Checks()
    for chosen in options.parts:
        parts[chosen](verdicts, options.data)
    verdicts.exit()
