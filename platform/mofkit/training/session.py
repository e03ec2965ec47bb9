"""A named run: its folder in storage and its MLflow run, found again by the same command."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from mofkit import project
from mofkit.console import counted, progress, say
from mofkit.corpus.store import MANIFEST
from mofkit.distributed.resources import Allocation, has_queue, require_shared
from mofkit.evaluation.record import EVALUATION_FOLDER, Evaluation
from mofkit.formats import VERSIONS, check_version
from mofkit.prediction.bundle import Bundle
from mofkit.tracking.client import plain_errors
from mofkit.tracking.registry import register, registered
from mofkit.tracking.run import Run
from mofkit.training import checkpoint
from mofkit.training.job import Epoch, Job
from mofkit.training.recipe import Recipe
from mofkit.training.trainer import train
from mofkit_models.blueprint import Weights

RECORD = "run.json"
LOOKS_BEFORE_NOTICE = 80


class Session:
    def __init__(self, name: str, storage: str | None, recipe: Recipe, more_facts: Mapping[str, Any]) -> None:
        """Other facts give another folder, so nothing is resumed wrongly and nothing is overwritten."""
        self.name, self.recipe = name, recipe
        self.facts = _as_stored(recipe.facts() | dict(more_facts))
        self.home = project.storage(storage) / name
        self.key = self._key()
        self.folder = self.home / self.key
        self.record: dict[str, Any] = {
            "format": VERSIONS["checkpoint"],
            "facts": self.facts,
            "run_id": None,
            "finished": False,
        }
        if (self.folder / RECORD).exists():
            self.record = (self.folder / RECORD).read_json()
            check_version("checkpoint", self.record.get("format"), self.folder)
        self.home.keep_out_of_uploads()
        (self.folder / RECORD).write_json(self.record)
        require_shared(self.folder / RECORD, recipe.problem.corpus.location / MANIFEST)
        with plain_errors():
            self.run = Run.open(self.record["run_id"], name, self.facts | {"preset": recipe.preset})
        self._update(run_id=self.run.id)

    def _key(self) -> str:
        """The stored run with these facts, which may lack settings that came later, or else a new one."""
        own = hashlib.sha256(json.dumps(self.facts, sort_keys=True).encode()).hexdigest()[:10]
        if (self.home / own / RECORD).exists():
            return own
        unset, changed = _as_stored(self.recipe.config.unset().flat()), []
        for key in (key for key in self.home.names() if not key.startswith(".")):
            if (file := self.home / key / RECORD).exists():
                record = file.read_json()
                if (facts := unset | record["facts"]) == self.facts:
                    return key
                if not record["finished"]:
                    changed = [name for name in self.facts | facts if facts.get(name) != self.facts.get(name)]
        if changed:
            say(f"An unfinished run of {self.name} differs in {', '.join(changed)}: starting a new one.")
        return own

    def _update(self, **changes: Any) -> None:
        self.record |= changes
        (self.folder / RECORD).write_json(self.record)

    def train(self, jobs: Mapping[str, Job], allocation: Allocation) -> list[list[Epoch]]:
        """`jobs` are keyed by the prefix of their curves. Returns each job's history."""
        for job in jobs.values():
            if not job.weights_file.exists() and (step := checkpoint.latest_step(job.folder)):
                say(f"resuming from step {step}")
        if waiting := sum(not job.weights_file.exists() for job in jobs.values()):
            workers = counted(allocation.workers, "worker")
            each = "a GPU" if allocation.gpu else counted(allocation.threads, "thread")
            say(f"Training {counted(waiting, 'model')} on {workers} with {each}.")
        self.run.tag(workers=allocation.workers, threads=allocation.threads, gpu=allocation.gpu)
        with closing(train(list(jobs.values()), allocation)) as updates, _bar(self.name) as bar:
            for look, states in enumerate(updates):
                if look == LOOKS_BEFORE_NOTICE and not any(state.steps for state in states) and has_queue():
                    say("Waiting for the cluster, which other runs are using.")
                bar(states)
                for prefix, state in zip(jobs, states, strict=True):
                    with suppress(MlflowException):  # Training goes on, and the next try sends it all.
                        self.run.log_history(state.history, prefix)
        for prefix, state in zip(jobs, states, strict=True):
            self.run.log_history(state.history, prefix)
        return [state.history for state in states]

    def register(
        self, bundle: Bundle, members: list[Weights], evaluation: Evaluation, run: Run | None = None
    ) -> str:
        """A run has one version, which keeps the scores and the evaluation that it was registered with."""
        run = run or self.run
        if (version := registered(self.name, run.id)) is None:
            run.log(bundle.scores)
            with tempfile.TemporaryDirectory() as scratch:
                evaluation.write(Path(scratch) / EVALUATION_FOLDER)
                run.store.log_artifacts(run.id, Path(scratch) / EVALUATION_FOLDER, EVALUATION_FOLDER)
                bundle.write(Path(scratch) / "bundle", members)
                version = register(self.name, Path(scratch) / "bundle", run.id)
        self._update(finished=True)
        return f"{self.name}/{version}"


def _as_stored(facts: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(facts))


@contextmanager
def _bar(name: str) -> Iterator[Any]:
    bars: list[Any] = []

    def show(states: Sequence[Any]) -> None:
        if not (started := [state for state in states if state.steps]):
            return
        total = round(sum(state.steps for state in started) * len(states) / len(started))
        done = sum(state.step for state in started)
        if not bars:
            bars.append(progress(f"Training {name}", total, "step", initial=done, smoothing=0.05))
        bars[0].total = total
        if history := started[-1].history:
            scores = {key: history[-1][key] for key in ("val_error", "val_retrieval") if key in history[-1]}
            bars[0].set_postfix(epoch=len(history), **scores, refresh=False)
        if done != bars[0].n:
            bars[0].update(done - bars[0].n)

    try:
        yield show
    finally:
        for bar in bars:
            bar.close()
