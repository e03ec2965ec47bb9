"""From a command's options to the jobs that the trainer runs."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mofkit.config.resolving import Config, Flat
from mofkit.data.corpus.cached_view import CachedView, cached_view
from mofkit.data.labels.problem import Problem, check_split
from mofkit.data.labels.scaling import Feature, encoded
from mofkit.data.labels.splits import Split
from mofkit.inference.bundle import Bundle
from mofkit.runtime.console import counted, say
from mofkit.runtime.distributed.resources import Allocation, allocate, with_a_spare_core
from mofkit.runtime.storage import Location
from mofkit.training.balance import chances
from mofkit.training.job import WARM_UP_RATE, Job, Rows
from mofkit.training.pretrained import Pretrained
from mofkit_data.elements import element_features
from mofkit_data.errors import InputError
from mofkit_data.view_spec import ViewSpec
from mofkit_models.blueprint import Blueprint
from mofkit_models.registry import GAUSSIAN_PROCESS, TREES


@dataclass(frozen=True)
class Recipe:
    problem: Problem
    config: Config
    preset: str
    seed: int
    workers: int | None
    pretrained: Pretrained | None = None
    vocabularies: list[list[str]] | None = None
    """Each fold's tokens, where stored weights fix them."""
    may_blend: bool = False
    """Whether it is the default model, which a Gaussian process joins if the labels are few."""

    def with_settings(self, settings: Flat) -> "Recipe":
        config = self.config.updated(settings)
        structures = has_structures(self.problem)
        resolved = {config.kinds[kind]: model.for_corpus(structures) for kind, model in config.models.items()}
        config = replace(config, sections=config.sections | resolved)
        if self.pretrained:
            [(kind, model)] = config.models.items()
            for name, value in self.pretrained.sizes(kind).items():
                if getattr(model, name) != value:
                    raise InputError(f"--from {self.pretrained.name} fixes model.{name} at {value}")
        return replace(self, config=config)

    def ending_at(self, epoch: int) -> "Recipe":
        """With a schedule that ends at that epoch. One that ends within the warm-up is all warm-up."""
        if GAUSSIAN_PROCESS in self.config.kinds:
            return self
        settings: Flat = {"epochs": epoch}
        if (train := self.config.train) and epoch <= train.warm_up * train.epochs:
            settings |= {"train.warm_up": 0, "train.learning_rate": train.learning_rate * WARM_UP_RATE}
            settings["train.head_learning_rate"] = train.head_learning_rate or train.learning_rate
        return self.with_settings(settings)

    def facts(self) -> Flat:
        """All that shapes the model: MLflow's parameters, and what a run must share to be resumed."""
        problem = self.problem
        facts = {"model": " ".join(self.config.kinds), "task": problem.task, "seed": self.seed}
        facts |= {"corpus_hash": problem.corpus.hash, "split_hash": problem.split_hash}
        if problem.targets:
            first = problem.targets[0]
            facts |= {
                "targets": [target.name for target in problem.targets],
                "features": problem.feature_names,
            }
            facts |= {"log": first.log, "minimum": first.minimum, "unit": first.unit}
            if len(problem.tasks) > 1:
                facts["classes"] = [target.name for target in problem.targets if target.classes]
            if outliers := sum(int(problem.outliers(one)[one.seen].sum()) for one in problem.splits):
                facts["outliers"] = outliers
        if self.pretrained:
            facts["pretrained_hash"] = self.pretrained.hash
        return facts | self.config.flat()

    def allocation(self, runs: int) -> Allocation:
        running = self.config.run
        if self.config.train is not None:
            allocation = allocate(self.workers, running.threads, running.device, runs)
            return allocation if running.threads else with_a_spare_core(allocation)
        if (self.workers or 1) > 1 or running.device == "gpu":
            raise InputError(
                f"{next(iter(self.config.kinds))} trains on the CPUs of one worker; "
                "set run.threads in place of --workers"
            )
        return allocate(1, running.threads, "cpu", runs)

    def readings(self) -> list[ViewSpec]:
        """Those of the models, and then those of the tasks."""
        views = self.config.blueprint().views().values()
        return [ViewSpec(*view, self.problem.predicts_net) for own in views for view in own.items()]

    def plan(self, fold: int = 0) -> "Plan":
        problem = self.problem
        views = [cached_view(problem.corpus, reading) for reading in self.readings()]
        problem, split = problem.without_outliers(problem.splits[fold])
        split, sizes = _usable(problem, split, views)
        targets = [target.fitted(problem.labels[split.train, n]) for n, target in enumerate(problem.targets)]
        names = problem.feature_names
        features = [Feature.fitted(name, problem.features[split.train, n]) for n, name in enumerate(names)]
        bundle = Bundle(
            blueprint=self._blueprint(views, split.train, fold),
            readings=self.readings()[: sum(len(model.views) for model in self.config.models.values())],
            targets=targets,
            features=features,
            traits=sum(
                (view.count("traits", split.train) for view in views[1:]),
                views[0].count("traits", split.train),
            ),
            training_rows=len(split.train),
            made_from=self.facts() | {"preset": self.preset} | self._ancestry(),
        )
        labels, inputs = encoded(targets, problem.labels), encoded(features, problem.features)
        train, val, test = (
            Rows(part, sizes[part], labels[part], inputs[part]) for part in vars(split).values()
        )
        return Plan(self, bundle, views, train, val, test)

    def _elements(self) -> list[list[float]]:
        return [] if TREES.keys() & self.config.kinds else _element_features()

    def _ancestry(self) -> Flat:
        if not self.pretrained:
            return {"pretrained": None}
        return {"pretrained": self.pretrained.name, "pretrained_labels": self.pretrained.labels}

    def _blueprint(self, views: list[CachedView], train: np.ndarray, fold: int) -> Blueprint:
        problem = self.problem
        known = self.pretrained.blueprint if self.pretrained else None
        seen = sorted(
            token for view in views if "tokens" in view.fields for token in view.count("tokens", train)
        )
        if self.vocabularies:
            seen = self.vocabularies[fold]
        tokens = list(dict.fromkeys([*(known.tokens if known else []), *seen]))
        return self.config.blueprint(
            numbers=sum(not target.classes for target in problem.targets),
            classes=[target.outputs for target in problem.targets if target.classes],
            features=len(problem.feature_names),
            tokens=tokens,
            elements=known.elements if known else self._elements(),
        )


_element_features = cache(element_features)


def has_structures(problem: Problem) -> bool:
    """Whether a model that can read either should read the structures, and not the MOFids."""
    counts = problem.corpus.manifest
    return counts["with_structure"] >= counts["with_mofid"] and not problem.predicts_net


def _usable(problem: Problem, split: Split, views: list[CachedView]) -> tuple[Split, np.ndarray]:
    """Without the rows that a view cannot show. Sizes are relative, so that all views count."""
    summaries = [view.summary() for view in views]
    failed = np.any([summary["error"].is_valid() for summary in summaries], axis=0)
    usable = Split(*(part[~failed[part]] for part in vars(split).values()))
    if len(lost := np.concatenate([part[failed[part]] for part in vars(split).values()])):
        cause = next(filter(None, (summary["error"][lost[0]].as_py() for summary in summaries)))
        example = f"such as {problem.corpus.index['id'][lost[0]]}: {cause}"
        if not len(usable.train):
            raise InputError(f"the model can read none of the training rows, {example}")
        tested = f" ({len(split.test) - len(usable.test):,} of them test rows)" if len(split.test) else ""
        say(f"Leaving out {counted(len(lost), 'row')}{tested} that the model cannot read, {example}")
    check_split(problem, usable)
    if problem.task == "twins" and min(len(usable.train), len(usable.val)) < 2:
        raise InputError("pretraining needs more different MOFs that have both a structure and a MOFid")
    sizes = [summary["size"].fill_null(0).to_numpy() for summary in summaries]
    return usable, np.sum([size / size.mean() for size in sizes], axis=0)


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    bundle: Bundle
    """Still without members and calibration."""
    views: list[CachedView]
    """One for each of the recipe's readings."""
    train: Rows
    val: Rows
    test: Rows

    def job(self, folder: Location, member: int = 0) -> Job:
        recipe = self.recipe
        seed = int(np.random.SeedSequence([recipe.seed, member]).generate_state(1)[0] >> 1)
        most = getattr(recipe.config.train, "family_rows", None)
        return Job(
            folder=folder,
            blueprint=self.bundle.blueprint,
            settings=recipe.config.train,
            running=recipe.config.run,
            seed=seed,
            views=self.views,
            train=self.train,
            val=self.val,
            scales=[target.std for target in self.bundle.targets],
            pretrained=recipe.pretrained.weights if recipe.pretrained else None,
            chances=chances(self.views, self.train.numbers, most) if most else None,
        )
