"""Find a run or a sweep that mofkit 0.4.0 began, whose defaults were not today's."""

import json
from contextlib import suppress
from dataclasses import replace

from mofkit.config.options import Finetune, Tune
from mofkit.runtime import project
from mofkit.tracking.finding import SHIPPED
from mofkit.training.identity import differences, stored_runs
from mofkit.training.pretrained import fitting_encoder
from mofkit.training.recipe import Recipe
from mofkit_data.errors import InputError

# The encoders of that release's `mofkit-twins`, in half precision, and the hash that its runs recorded.
_TWINS, _TWINS_HASH = SHIPPED / "earlier/mofkit-twins-0.4.0", "3833b8c6591d"


def from_twins_of_0_4_0(recipe: Recipe, name: str) -> Recipe:
    """A run's weights follow the vocabulary of the encoder that it started from."""
    [kind] = recipe.config.kinds
    start = fitting_encoder(name, [_TWINS], recipe.problem, kind, structures=True)
    return replace(recipe, pretrained=replace(start, hash=_TWINS_HASH))


def is_begun_by_0_4_0(recipe: Recipe, options: Finetune) -> bool:
    """Whether one with this recipe is stored, and open. A sweep stays open, as it can be extended."""
    is_sweep = isinstance(options, Tune)
    records = stored_runs(project.storage(options.storage) / options.name, recipe).values()
    stored = [one["facts"] for one in records if one.get("format") == 1 and (is_sweep or not one["finished"])]
    if stored:
        with suppress(InputError):  # That release could not split these rows.
            facts = json.loads(json.dumps(replace(recipe, problem=recipe.problem.legacy()).facts()))
            facts |= {} if is_sweep else {"ensemble": options.ensemble}
            return any(
                all(is_sweep and name.startswith("space.") for name in differences(one, facts))
                for one in stored
            )
    return False
