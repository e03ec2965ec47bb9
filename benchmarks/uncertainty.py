"""A sweep, an ensemble and its error bars on QMOF band gaps, and a pressure that hMOF's model never saw."""

from pathlib import Path

import numpy as np
import pandas as pd

import mofkit
from benchmarks import workspace
from mofkit.inference.evaluation import EVALUATION_FOLDER
from mofkit.tracking.client import client
from mofkit.training.finishing import Trained

TRIALS, MEMBERS = 24, 5
SHORT = {"source": "mofid", "epochs": 16, "threads": 1}
UNSEEN_BAR, ISOTHERMS = 0.1, 3_000


def tested(trained: Trained) -> pd.DataFrame:
    return pd.read_parquet(client().download_artifacts(trained.run_id, f"{EVALUATION_FOLDER}/test.parquet"))


def sweep(checks: workspace.Checks, gaps: dict) -> None:
    winner = mofkit.tune(**gaps, split_column="split1", name="gap-sweep", trials=TRIALS, set=SHORT)
    default = mofkit.finetune(**gaps, split_column="split1", name="gap-default", set=SHORT)
    val, test = (
        [one.scores[name] for one in (winner, default)] for name in ("best_val_error", "band_gap/mae")
    )
    checks.judge(
        f"Validation MAE, best of {TRIALS} trials",
        f"{val[0]:.3f}",
        f"below the default's {val[1]:.3f}",
        val[0] < val[1],
    )
    checks.show("Test MAE, blend and default", f"{test[0]:.3f} and {test[1]:.3f}")
    facts = client().get_run(client().get_run(winner.run_id).data.tags["mlflow.parentRunId"]).data.metrics
    run, full = facts["epochs_run"], facts["epochs_in_full"]
    checks.judge(
        "Epochs saved by early stopping",
        f"{1 - run / full:.0%} of {full:.0f}",
        "at least 50%",
        2 * run <= full,
    )


def ensemble(checks: workspace.Checks, gaps: dict) -> None:
    trained = mofkit.finetune(**gaps, split_column="split1", name="gap-ensemble", ensemble=MEMBERS)
    error_bars(checks, tested(trained))


def error_bars(checks: workspace.Checks, rows: pd.DataFrame) -> None:
    """Of an ensemble's test predictions."""
    rows = rows.sort_values("band_gap_std")
    truth = rows["band_gap_true"].to_numpy()
    errors = np.abs(rows["band_gap"].to_numpy() - truth)
    covered = rows["band_gap_true"].between(rows["band_gap_lo"], rows["band_gap_hi"]).to_numpy()
    checks.judge(
        "Coverage of the 90% interval", f"{covered.mean():.1%}", "87–93%", 0.87 <= covered.mean() <= 0.93
    )
    thirds = [third.mean() for third in np.array_split(covered, 3)]
    checks.judge(
        "... by thirds of the spread",
        ", ".join(f"{one:.1%}" for one in thirds),
        "at least 80%",
        min(thirds) >= 0.8,
    )
    members = np.abs(np.stack(rows["band_gap_members"]) - truth[:, None]).mean()
    kept = len(errors) * 3 // 4
    surest = errors[:kept].mean()
    for check, after, before, least in (
        ("MAE of the members together, against their mean", errors.mean(), members, 0.05),
        ("MAE without the least sure quarter", surest, errors.mean(), 0.15),
    ):
        gain = 1 - after / before
        checks.judge(
            check,
            f"{after:.3f} against {before:.3f}: {gain:.1%} less",
            f"at least {least:.0%}",
            gain >= least,
        )
    draws = errors[np.sort(np.random.default_rng(0).integers(len(errors), size=(1_000, len(errors))))]
    checks.show("... its standard error", f"{np.std(draws[:, :kept].mean(1) / draws.mean(1)):.1%}")


def new_pressure(checks: workspace.Checks, data: Path) -> None:
    wide = pd.read_csv(data / "hmof/uptakes.csv").sample(ISOTHERMS, random_state=0)
    rows = wide.melt(["id", "mofid", "split1"], wide.filter(like="CO2_").columns, "bar", "uptake")
    rows["bar"] = rows["bar"].str.removeprefix("CO2_").astype(float)
    rows[rows["bar"] != UNSEEN_BAR].to_csv("isotherms.csv", index=False)
    corpus = workspace.corpus("isotherms", table="isotherms.csv")
    options = {
        "target": "uptake",
        "features": "bar",
        "unit": "mol/kg",
        "minimum": 0,
        "split_column": "split1",
    }
    model = mofkit.load(
        mofkit.finetune(
            corpus=corpus, **options, name="isotherm", preset="cpu", set={"epochs": 8, "threads": 1}
        ).model
    )
    unseen = rows[(rows["bar"] == UNSEEN_BAR) & (rows["split1"] == "test")]

    def error(bar: float) -> float:
        return np.nanmean(
            np.abs(model.predict(unseen.assign(bar=bar))["uptake"].to_numpy() - unseen["uptake"].to_numpy())
        )

    nearest = min(error(bar) for bar in set(rows["bar"]) - {UNSEEN_BAR})
    guess = (unseen["uptake"] - unseen["uptake"].median()).abs().mean()
    against = f"below {nearest:.3f} (its best seen pressure) and {guess:.3f} (the median)"
    ours = error(UNSEEN_BAR)
    checks.judge(
        f"MAE of CO2 uptake at {UNSEEN_BAR} bar, never seen",
        f"{ours:.3f} mol/kg",
        against,
        ours < min(nearest, guess),
    )


def main() -> None:
    on_gaps = {"ensemble": ensemble, "sweep": sweep}
    options = workspace.enter(workspace.parser(__doc__, [*on_gaps, "pressure"]))
    gaps = {"target": "band_gap", "unit": "eV", "minimum": 0, "preset": "cpu"}
    checks = workspace.Checks()
    for part in options.parts:
        if part in on_gaps:
            on_gaps[part](checks, gaps | {"corpus": workspace.qmof(options.data)})
        else:
            new_pressure(checks, options.data)
    checks.exit()


if __name__ == "__main__":
    main()
