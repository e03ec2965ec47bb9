"""Run a sweep's trials on Ray Tune."""

import io
import logging
import os
import signal
import warnings
from contextlib import ExitStack, redirect_stdout
from threading import current_thread, main_thread

import ray
from ray import tune

from mofkit.runtime.distributed.connection import connect
from mofkit.runtime.distributed.resources import Allocation
from mofkit.tuning.scheduler import Halving, HalvingByModel
from mofkit.tuning.search import StudySearch
from mofkit.tuning.sweep import Sweep
from mofkit.tuning.trial import StopList, run_trial


def run_trials(search: StudySearch, sweep: Sweep, allocation: Allocation, early_stopping: bool) -> None:
    folder, spaces = sweep.folder, search.chooser.spaces
    connect()
    # Ray Data computes a new view on the CPUs that trials would hold.
    in_process = allocation.workers == 1 and not any(
        space.changes_views(sweep.recipes[name]) for name, space in spaces.items()
    )
    os.environ["TUNE_DISABLE_STRICT_METRIC_CHECKING"] = "1"  # A failed trial has no metric.
    os.environ["TUNE_DISABLE_SIGINT_HANDLER"] = str(int(not in_process))  # It kills trials: see StopList.
    os.environ["RAY_CHDIR_TO_TRIAL_DIR"] = "0"
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        stack.callback(search.mark_interrupted)
        if current_thread() is main_thread():  # Ray Tune leaves its own handler in place.
            stack.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        stop_list = None
        scheduler: Halving | HalvingByModel | None = None
        bundle: dict[str, float]
        if in_process:
            bundle, selector = (
                {"CPU": allocation.threads, "GPU": int(allocation.gpu)},
                allocation.label_selector,
            )
        else:
            # The trial only waits for its workers, so it takes no CPU from them, and outlives their nodes.
            bundle, selector = {f"node:{ray.util.get_node_ip_address()}": 0.001}, None
            here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
            stop_list = ray.remote(num_cpus=0, label_selector=here)(StopList).remote()
            stack.callback(ray.kill, stop_list)
        if early_stopping:
            scheduler = (
                HalvingByModel(search.study, sweep, stop_list)
                if sweep.is_mixed
                else Halving(search.study, sweep.steps(), stop_list)
            )
            search.stopped = scheduler.stopped
        trial = tune.with_parameters(
            run_trial,
            sweep=sweep,
            allocation=allocation,
            measure=search.measure,
            stop_list=stop_list,
            cutoff=search.cutoff,
        )
        resources = tune.PlacementGroupFactory([bundle], bundle_label_selector=selector and [selector])
        tuner = tune.Tuner(
            tune.with_resources(trial, resources),
            tune_config=tune.TuneConfig(
                search_alg=search,
                scheduler=scheduler,
                num_samples=-1,
                max_concurrent_trials=allocation.side_by_side,
                reuse_actors=True,
                trial_name_creator=_name,
                trial_dirname_creator=_name,
            ),
            run_config=tune.RunConfig(
                storage_path=(folder / "ray").path,
                storage_filesystem=folder.filesystem,
                failure_config=tune.FailureConfig(
                    max_failures=sweep.recipes[next(iter(spaces))].config.run.max_failures
                ),
                verbose=0,
            ),
        )
        # Even at verbose=0, Ray Tune prints a banner.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            tuner.fit()
        search.has_recorded()
        if search.live or not search.is_over:  # After Ctrl-C, Ray Tune frees the trials' CPUs and returns.
            raise KeyboardInterrupt


def _name(trial: tune.experiment.Trial) -> str:
    return f"trial-{trial.config['number']}"
