"""A named run: its folder in storage and its MLflow run, found again by the same command."""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mofkit.config.formats import VERSIONS, check_version
from mofkit.config.options import Training
from mofkit.data import migrations
from mofkit.data.corpus.store import MANIFEST
from mofkit.inference.bundle import Bundle
from mofkit.inference.evaluation import EVALUATION_FOLDER, Evaluation
from mofkit.runtime import project
from mofkit.runtime.console import counted, progress, say
from mofkit.runtime.distributed.resources import Allocation, require_shared
from mofkit.runtime.locking import exclusive
from mofkit.runtime.storage import Location
from mofkit.tracking.client import plain_errors
from mofkit.tracking.registry import register, registered
from mofkit.tracking.run import Run
from mofkit.training import checkpoint
from mofkit.training.identity import RECORD, Identity, identify_run
from mofkit.training.job import Epoch, Job, Progress
from mofkit.training.recipe import Recipe
from mofkit.training.trainer import Follow, train
from mofkit_models.blueprint import Weights


@contextmanager
def open_session(
    options: Training,
    recipe: Recipe,
    more_facts: Mapping[str, Any],
    models: int,
    extends: bool = False,
    optional: Collection[str] = (),
) -> Iterator["Session"]:
    """For a run of so many `models`, which no other process may open meanwhile. See `identify_run`."""
    home = project.storage(options.storage) / options.name
    identity = identify_run(home, recipe, more_facts, extends, optional)
    with exclusive(home / f".{identity.key}.lock", f"this run of {options.name}"):
        home.keep_out_of_uploads()
        session = Session(options.name, home, identity, recipe.allocation(models))
        with session.run.active():
            yield session


class Session:
    def __init__(self, name: str, home: Location, identity: Identity, allocation: Allocation) -> None:
        self.name, self.identity, self.allocation = name, identity, allocation
        self.recipe, self.folder = identity.recipe, home / identity.key
        self.record: dict[str, Any] = {
            "format": VERSIONS["checkpoint"],
            "facts": identity.facts,
            "revision": identity.revision,
            "run_id": None,
            "finished": False,
        }
        if (self.folder / RECORD).exists():
            self.record = (self.folder / RECORD).read_json()
            check_version("checkpoint", self.record.get("format"), self.folder)
        if not self.record.keys() & {"revision", "vocabularies"}:
            self.record["vocabularies"] = migrations.vocabularies(self.recipe.problem, self.recipe.readings())
        self.recipe = replace(self.recipe, vocabularies=self.record.get("vocabularies"))
        (self.folder / RECORD).write_json(self.record)
        require_shared(self.folder / RECORD, self.recipe.problem.corpus.location / MANIFEST)
        with plain_errors():
            self.run = Run.open(self.record["run_id"], name, identity.facts | {"preset": self.recipe.preset})
        self.update(run_id=self.run.id)

    @property
    def is_outdated(self) -> bool:
        return self.record["finished"] and self.record.get("revision") != self.identity.revision

    def update(self, **changes: Any) -> None:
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
        prefixes = list(jobs)
        histories = {prefix: job.history() for prefix, job in jobs.items() if job.weights_file.exists()}
        with self.run.following(histories), _bar(self.name, waiting) as bar:

            def follow(number: int, state: Progress) -> None:
                histories[prefixes[number]] = state.history
                bar(number, state)

            train(list(jobs.values()), allocation, follow)
            histories |= {prefix: job.history() for prefix, job in jobs.items()}
        return [histories[prefix] for prefix in jobs]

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
        self.update(finished=True, revision=self.identity.revision)
        return f"{self.name}/{version}"


@contextmanager
def _bar(name: str, jobs: int) -> Iterator[Follow]:
    bars: list[Any] = []
    started: dict[int, Progress] = {}

    def show(number: int, latest: Progress) -> None:
        started[number] = latest
        total = round(sum(state.steps for state in started.values()) * jobs / len(started))
        done = sum(state.step for state in started.values())
        if not bars:
            bars.append(progress(f"Training {name}", total, "step", initial=done, smoothing=0.05))
        bars[0].total = total
        if history := latest.history:
            scores = {key: history[-1][key] for key in ("val_error", "val_retrieval") if key in history[-1]}
            bars[0].set_postfix(epoch=len(history), **scores, refresh=False)
        if done != bars[0].n:
            bars[0].update(done - bars[0].n)

    try:
        yield show
    finally:
        for bar in bars:
            bar.close()
