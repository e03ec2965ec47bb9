"""One MLflow run."""

import hashlib
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.utils.time import get_current_time_millis

from mofkit.config.source import VERSION, package_folders
from mofkit.runtime import project
from mofkit.tracking.client import client, plain_errors, without_credentials
from mofkit_mlflow import VERSION_TAG, relocated

EXPERIMENT = os.environ.get("MLFLOW_EXPERIMENT_NAME", "mofkit")
SECONDS_BETWEEN_LOGS = 2
PARENT_TAG = "mlflow.parentRunId"
# MLflow takes a metric's name for a relative path, of 250 characters at most.
METRIC_NAME = re.compile(r"(?=.{1,250}\Z)[\w -][\w. -]*(/[\w -][\w. -]*)*")


def code_version() -> str:
    """The release and a hash of the source, which a wheel and an uploaded job have as well as a checkout."""
    source = b"".join(
        file.read_bytes() for folder in package_folders() for file in sorted(folder.rglob("*.py"))
    )
    return f"{VERSION}+{hashlib.sha256(source).hexdigest()[:10]}"


def _experiment_id() -> str:
    store = client()
    with project.store_lock():
        experiment = store.get_experiment_by_name(EXPERIMENT)
        if experiment and experiment.lifecycle_stage == "active":
            return experiment.experiment_id
        if experiment:  # A deleted one keeps its name from a new one, and cannot be renamed while deleted.
            number = experiment.experiment_id
            store.restore_experiment(number)
            store.rename_experiment(number, f"{EXPERIMENT} (deleted, {number})")
            store.delete_experiment(number)
        return store.create_experiment(EXPERIMENT)


class Run:
    def __init__(self, run_id: str) -> None:
        self.id, self.store = run_id, client()
        self.logged_epochs: dict[str, int] = {}

    @classmethod
    def open(cls, run_id: str | None, name: str, parameters: Mapping[str, Any]) -> "Run":
        """The run with this id if the store has it, else a new one."""
        return cls._found_or_new(f"attributes.run_id = '{run_id}'", name, parameters, {})

    def child(self, name: str, parameters: Mapping[str, Any]) -> "Run":
        """Found again by its name: a kill could come before its id is stored elsewhere."""
        query = f"tags.{PARENT_TAG} = '{self.id}' and attributes.run_name = '{name}'"
        return self._found_or_new(query, name, parameters, {PARENT_TAG: self.id})

    @classmethod
    def _found_or_new(
        cls, query: str, name: str, parameters: Mapping[str, Any], tags: dict[str, str]
    ) -> "Run":
        store, experiment_id = client(), _experiment_id()
        [run] = store.search_runs([experiment_id], query, max_results=1) or [
            store.create_run(experiment_id, run_name=name, tags=tags | {VERSION_TAG: code_version()})
        ]
        relocated(store.tracking_uri)  # MLflow misreads its own location for a new experiment if it has a %.
        if not run.data.params:
            logged = [Param(key, str(value)) for key, value in parameters.items()]
            store.log_batch(run.info.run_id, params=logged)
        return cls(run.info.run_id)

    @contextmanager
    def active(self) -> Iterator[None]:
        with plain_errors("; the same command resumes the run"):
            self.store.update_run(self.id, "RUNNING")
            try:
                yield
            except MlflowException:
                raise
            except BaseException as error:
                with suppress(MlflowException):
                    self.end("FAILED" if isinstance(error, Exception) else "KILLED", str(error))
                raise
            self.end("FINISHED")

    def end(self, status: str, cause: str = "") -> None:
        self.tag(cause=without_credentials(cause)[:2000])
        self.store.set_terminated(self.id, status)

    def tag(self, **tags: Any) -> None:
        for name, value in tags.items():
            self.store.set_tag(self.id, f"mofkit.{name}", value)

    def log(self, values: Mapping[str, float], step: int = 0) -> None:
        self.store.log_batch(self.id, _metrics(values, "", get_current_time_millis(), step))

    @contextmanager
    def following(self, histories: dict[str, list[dict[str, float]]]) -> Iterator[None]:
        """Logs the histories, by their prefixes, as they grow: in a thread, so that no outage stalls."""
        ended = threading.Event()

        def log_all() -> None:
            for prefix, history in histories.copy().items():
                self.log_history(history, prefix)

        def follow() -> None:
            last = False
            while not last:
                last = ended.wait(SECONDS_BETWEEN_LOGS)
                with suppress(MlflowException):  # The next try sends it all.
                    log_all()

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
        log_all()

    def log_history(self, history: Sequence[Mapping[str, float]], prefix: str = "") -> None:
        """Only what is new. MLflow drops an entry that it has, so a resumed run doubles nothing."""
        start = self.logged_epochs.get(prefix, 0)
        new = history[start:]  # Another thread may add to the history meanwhile.
        metrics = [
            metric
            for number, epoch in enumerate(new, start + 1)
            for metric in _metrics(epoch, prefix, int(epoch["time"] * 1000), number)
        ]
        if metrics:
            self.store.log_batch(self.id, metrics)
            self.logged_epochs[prefix] = start + len(new)


def _metrics(values: Mapping[str, float], prefix: str, timestamp: int, step: int) -> list[Metric]:
    return [
        Metric(metric_key(prefix + name), value, timestamp, step)
        for name, value in values.items()
        if name != "time"
    ]


def metric_key(name: str) -> str:
    """A target's name may be what a key may not. A hash then keeps it apart from others that look alike."""
    if METRIC_NAME.fullmatch(name):
        return name

    def part(text: str, length: int) -> str:
        plain = re.sub(r"[^\w -]", "_", text)[:length]
        return text if text and plain == text else f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"

    target, slash, score = name.rpartition("/")
    return f"{part(target, 150)}/{part(score, 80)}" if slash else part(name, 230)
