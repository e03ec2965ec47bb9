"""The test MAE of mofkit 0.4.0's default model, for few_labels.py, which runs this with that release's code.

It is that release's own view, recipe and loop, in one process: starting Ray would take longer than a run.

    few_labels_0_4_0.py CORPUS TARGET SPLIT_COLUMN...
"""

import sys
import tempfile

import numpy as np
import pyarrow as pa
import torch
from mofkit.corpus.cached_view import ROW_GROUP
from mofkit.corpus.store import MANIFEST, VIEWS, Corpus, shard_name
from mofkit.labels.problem import labelled_problem
from mofkit.options import Finetune
from mofkit.storage import Location

from mofkit.config import finetuning_config
from mofkit.training import batches
from mofkit.training.group import Group
from mofkit.training.loop import Loop
from mofkit.training.recipe import Recipe
from mofkit_models.memory import keep_freed_memory


class OneWorker(Group):
    def __init__(self) -> None:
        self.rank, self.size, self.device = 0, 1, torch.device("cpu")


def recipe(corpus: Corpus, target: str, column: str) -> Recipe:
    problem = labelled_problem(corpus, Finetune(corpus="", name="", target=[target], split_column=column))
    return Recipe(problem, finetuning_config("bondnet", "cpu", False), "cpu", 0, None).with_settings({})


def compute_view(corpus: Corpus, recipes: list[Recipe]) -> None:
    """Of the rows that the recipes use."""
    [reading] = recipes[0].readings()
    place = corpus.location / VIEWS / reading.key
    if (place / MANIFEST).exists():
        return
    used = np.concatenate([part for one in recipes for part in vars(one.problem.splits[0]).values()])
    records = pa.concat_tables(corpus.records())
    table = reading(
        records.append_column("error", pa.array(np.where(np.isin(range(len(corpus)), used), None, "unused")))
    )
    for number, rows in enumerate(corpus.shard_rows):
        (place / shard_name(number)).write_table(
            table.slice(sum(corpus.shard_rows[:number]), rows), ROW_GROUP
        )
    (place / MANIFEST).write_json({"bytes_per_row": table.nbytes / len(table)})


def error(recipe: Recipe) -> float:
    plan = recipe.plan()
    with tempfile.TemporaryDirectory() as folder:
        job = plan.job(Location.of(folder))
        Loop(job, OneWorker()).run()
        network = job.blueprint.build()
        network.load_weights(job.weights())
    outputs, _ = network.infer(*batches.read_all(plan.views, plan.test.numbers), plan.test.features)
    return float(np.abs(outputs - plan.test.labels).mean() * job.scales[0])


if __name__ == "__main__":
    folder, target, *columns = sys.argv[1:]
    torch.set_num_threads(1)
    keep_freed_memory()
    batches.read_pieces = map  # Its one use of Ray: reading rows.
    corpus = Corpus(folder)
    recipes = [recipe(corpus, target, column) for column in columns]
    compute_view(corpus, recipes)
    print(*map(error, recipes))
