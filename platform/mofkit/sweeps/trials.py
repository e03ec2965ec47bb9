"""Run a sweep's trials on Ray Tune. Each is a job for the one trainer."""

import io
import logging
import os
import warnings
from contextlib import redirect_stdout
from typing import Any

import ray
from ray import tune

from mofkit.distributed.connection import connect
from mofkit.distributed.resources import Allocation
from mofkit.storage import Location
from mofkit.training.recipe import Recipe
from mofkit.training.trainer import train


def member_folder(sweep: Location, trial: int, member: int) -> Location:
    return sweep / f"trial-{trial}-member-{member}"


def _behind_file(sweep: Location, trial: int) -> Location:
    return member_folder(sweep, trial, 0) / "behind"


def _trial(chosen: dict[str, Any], recipe: Recipe, folder: Location, allocation: Allocation) -> None:
    """Only the validation error leaves a trial, and a job holds no test row."""
    try:
        plan = recipe.with_settings(dict(chosen["settings"])).plan()
        job = plan.job(member_folder(folder, chosen["number"], 0))
        reported, behind = 0, _behind_file(folder, chosen["number"])
        behind.remove()

        def follow(_: int, state: Any) -> bool:
            nonlocal reported
            if len(state.history) <= reported or state.step == state.steps:
                return False
            reported = len(state.history)
            tune.report({"history": state.history, "finished": False})
            return behind.exists()

        train([job], allocation, follow)
        if job.weights_file.exists():
            tune.report({"history": job.history(), "finished": True})
    except Exception as error:
        tune.report({"failure": str(error) or repr(error)})


def run_trials(searcher: Any, recipe: Recipe, folder: Location, allocation: Allocation) -> None:
    connect()
    for name in ("SIGINT_HANDLER", "AUTO_CALLBACK_LOGGERS", "STRICT_METRIC_CHECKING"):
        os.environ.setdefault(f"TUNE_DISABLE_{name}", "1")
    os.environ.setdefault("RAY_CHDIR_TO_TRIAL_DIR", "0")
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    trial = tune.with_parameters(_trial, recipe=recipe, folder=folder, allocation=allocation)
    # A trial only waits for its workers, so it takes no CPU from them, and stays on the driver's node.
    beside_driver = {f"node:{ray.util.get_node_ip_address()}": 0.001}

    def ask_to_stop(trial_id: str, result: dict[str, Any]) -> bool:
        """A trial ends by itself: one that Ray Tune ended would keep its workers' CPUs for ever."""
        if searcher.should_stop(trial_id, result) and result.get("finished") is False:
            _behind_file(folder, result["config"]["number"]).write(b"", durable=False)
        return False

    tuner = tune.Tuner(
        tune.with_resources(trial, beside_driver),
        tune_config=tune.TuneConfig(
            search_alg=searcher,
            num_samples=-1,
            max_concurrent_trials=allocation.side_by_side,
        ),
        run_config=tune.RunConfig(
            storage_path=(folder / "ray").path,
            storage_filesystem=folder.filesystem,
            stop=ask_to_stop,
            verbose=0,
        ),
    )
    try:
        # Even at verbose=0, Ray Tune prints a banner.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            tuner.fit()
    finally:
        searcher.mark_interrupted()
