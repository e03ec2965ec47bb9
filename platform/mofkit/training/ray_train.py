"""One job as a run of Ray Train, which keeps its checkpoints and restarts it after a loss."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
import ray.train
from ray.exceptions import RayError
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero

from mofkit.runtime.distributed.resources import Allocation
from mofkit.training import checkpoint
from mofkit.training.job import Job, Progress
from mofkit.training.worker import explained, gave_up, may_pass, train_job

if TYPE_CHECKING:  # The controller, which loads this module too, has no need of torch.
    from mofkit.training.group import Group

# A report waits until the controller has fetched the last one, which by default it does every two seconds.
os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.25")
# Checkpoints are written by the clock, so nothing would use its warnings.
os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")

SNAPSHOT = "checkpoint_manager_snapshot.json"


def fit(number: int, job: Job, allocation: Allocation, mailbox: Any) -> None:
    from ray.train.torch import TorchTrainer

    # Ray rewrites its list of checkpoints in place, and refuses a folder in which a kill has cut it short.
    # So each command begins a new list, from the last whole checkpoint.
    (job.folder / SNAPSHOT).remove()
    checkpoint.prune(job.folder, checkpoint.KEPT)
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    parent, _, name = job.folder.path.rpartition("/")
    trainer = TorchTrainer(
        _work,
        train_loop_config={
            "job": job,
            "allocation": allocation,
            "mailbox": mailbox,
            "files": job.folder.filesystem,
        },
        torch_config=_OwnRendezvous(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=allocation.workers,
            use_gpu=allocation.gpu,
            resources_per_worker={"CPU": allocation.threads} | ({"GPU": 1} if allocation.gpu else {}),
            label_selector=allocation.label_selector,
        ),
        run_config=ray.train.RunConfig(
            name=name,
            storage_path=parent,
            storage_filesystem=job.folder.filesystem,
            failure_config=ray.train.FailureConfig(max_failures=job.running.max_failures),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=checkpoint.KEPT),
            callbacks=[_Relay(number, mailbox)],
        ),
    )
    try:
        trainer.fit()
    except ray.train.ControllerError as error:
        raise explained(error.controller_failure) from error
    except (ray.train.TrainingFailedError, RayError) as error:
        raise gave_up(error) from error
    checkpoint.prune(job.folder, 0 if job.weights_file.exists() else checkpoint.KEPT)
    (job.folder / SNAPSHOT).remove()


class _OwnRendezvous(BackendConfig):
    """In place of `TorchConfig`, whose store would listen on every interface of the machine."""

    backend = "mofkit"

    class backend_cls(Backend):
        share_cuda_visible_devices = True


class _Fatal(Exception):
    """Holds an error that another try would not mend."""


@dataclass(eq=False)
class _Relay(ray.train.UserCallback):
    """Runs in Ray Train's controller."""

    number: int
    mailbox: Any

    def after_report(self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Any) -> None:
        progress = [metrics[0][name] for name in ("step", "steps", "history")]
        ray.get(self.mailbox.post.remote(self.number, progress))

    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        """Ray Train retries any error of a worker, and none of the controller."""
        for error in worker_exceptions.values():
            if isinstance(error, _Fatal):
                raise error.args[0]


class _RayCheckpoints(checkpoint.Checkpoints):
    def restore(self) -> checkpoint.Checkpoint:
        if reported := ray.train.get_checkpoint():
            return checkpoint.read(self.folder / reported.path.rpartition("/")[2])
        return super().restore()

    def prune(self, kept: int) -> None:
        """Ray Train does."""


def _own_group(gpu: bool) -> "Group":
    import torch

    from mofkit.training.group import Group
    from mofkit.training.rendezvous import join

    device = torch.device("cpu")
    if gpu:
        visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        device = torch.device("cuda", visible.index(str(ray.get_gpu_ids()[0])))
        torch.cuda.set_device(device)
    context, runtime = ray.train.get_context(), ray.get_runtime_context()
    group = Group(device, context.get_world_rank(), context.get_world_size())
    if group.size > 1:
        scratch = Path(runtime.get_temp_dir(), runtime.get_session_name())
        join(group, ray.util.get_node_ip_address(), broadcast_from_rank_zero, scratch)
    return group


def _work(config: dict[str, Any]) -> None:
    job, allocation, mailbox = config["job"], config["allocation"], config["mailbox"]
    group = _own_group(allocation.gpu)

    def report(progress: Progress) -> bool:
        metrics = {"step": progress.step, "steps": progress.steps, "history": progress.history}
        place = progress.checkpoint
        ray.train.report(
            (progress.history[-1] if progress.history else {}) | metrics,
            ray.train.Checkpoint(place.path, config["files"]) if place else None,
            # It is in its place already, whole and synced, which Ray's own upload does not ensure.
            checkpoint_upload_mode=ray.train.CheckpointUploadMode.NO_UPLOAD,
        )
        return group.rank == 0 and ray.get(mailbox.is_stopping.remote())

    try:
        if not group.agree(not ray.get(mailbox.begin.remote())):
            train_job(job, report, allocation.threads, group=group, checkpoints=_RayCheckpoints(job.folder))
    except Exception as error:
        if isinstance(error, RayError) or may_pass(error, job):
            raise
        raise _Fatal(explained(error)) from error
