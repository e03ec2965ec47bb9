"""Join the cluster that is at hand, or start a Ray that ends with this process."""

import logging
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from mofkit.config.source import package_folders
from mofkit.runtime.distributed import allowance, local
from mofkit.runtime.project import in_uploaded_folder
from mofkit.runtime.servers import end_with_this_process
from mofkit_data.errors import InputError

SECONDS_TO_CONNECT = 30
# A command's own Ray has no dashboard, and gathering for one takes time from the workers' cores.
_NO_MONITORING = {
    "enable_metrics_collection": False,
    "event_stats": False,
    "task_events_report_interval_ms": 0,
}
_own_ray = False


def has_cluster() -> bool:
    """Whether there is a Ray to join, other than one that this process started for itself."""
    if is_connected():
        return not _own_ray
    return bool(os.environ.get("RAY_ADDRESS") or local.running_cluster())


def ray_at_hand() -> bool:
    """Whether Ray can be used without starting one."""
    return is_connected() or has_cluster()


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """Ray's own would end Ray at once, before a run can write its checkpoint and be marked."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    if callable(handler) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


@_keeping_sigterm_handler()
def connect() -> None:
    """Ray stays up for later calls from the same process."""
    global _own_ray
    address = os.environ.get("RAY_ADDRESS")
    import ray

    if ray.is_initialized():
        return
    if not address and (cluster := local.running_cluster()):
        address = f"{local.LOOPBACK}:{cluster['port']}"
    if address and address.startswith(("http://", "https://")):
        raise InputError("RAY_ADDRESS names a job server; submit a script from jobs/ with `ray job submit`")
    if not address or address.startswith((local.LOOPBACK, "localhost")):
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # STAY_ON_LOOPBACK, for a Ray that is imported.
        if local.token_setting():
            os.environ[local.TOKEN_VARIABLE] = str(local.token_file())
    _own_ray = not address
    quiet = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    try:
        if address:
            if place := re.fullmatch(r"\[?([^/]+?)\]?:(\d+)", address):  # Ray would try for a quarter hour.
                socket.create_connection((place[1], int(place[2])), SECONDS_TO_CONNECT).close()
            ray.init(address, runtime_env=_uploaded_code(), **quiet)
        else:
            _start(quiet)
    except InputError:
        raise
    except Exception as error:  # Ray's timeouts are of any class.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or repr(error)
        raise InputError(
            f"the Ray cluster at {address} cannot be joined ({cause}); start it, or unset RAY_ADDRESS"
            if address
            else f"Ray did not start ({cause}); if the machine is busy, run the command again. "
            f"Its logs are under {local.ray_tmpdir() / 'ray'}"
        ) from error


def _start(options: dict[str, Any]) -> None:
    import ray

    # mofkit installs the dashboard's libraries. Ray would import them all, only to see that they are there.
    ray._private.utils.get_dashboard_dependency_error = lambda: None
    resources = allowance.ray_resources()
    options = options | {"_memory": resources.pop("memory", None), "_system_config": _NO_MONITORING.copy()}
    with _environment(local.environment()), _ending_with_this_process():
        ray.init("local", include_dashboard=False, **resources, **options)


def _uploaded_code() -> dict[str, Any] | None:
    """Workers must run the code that was uploaded with the job, as the driver does."""
    folders = package_folders()
    return {"py_modules": [str(folder) for folder in folders]} if in_uploaded_folder(folders[0]) else None


@contextmanager
def _ending_with_this_process() -> Iterator[None]:
    """After a SIGKILL, Ray's two agents would stay for a minute, to report the loss."""
    others = psutil.Process().children(recursive=True)
    try:
        yield
    finally:
        children = psutil.Process().children(recursive=True)
        pipe = end_with_this_process(child.pid for child in children if child not in others)
        if not is_connected():
            os.close(pipe)


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = os.environ.copy()
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
