"""The Python API refuses what the command line refuses, and both refuse what would do nothing."""

from pathlib import Path

import numpy as np
import pytest

import mofkit
from mofkit.config.options import Finetune


@pytest.mark.parametrize(
    ("command", "wrong", "message"),
    [
        (mofkit.finetune, {"ensemble": 0}, "ensemble must be at least 1, not 0"),
        (mofkit.finetune, {"ensemble": 2.5}, "ensemble must be a whole number"),
        (mofkit.finetune, {"folds": 1}, "folds must be at least 2"),
        (mofkit.finetune, {"train_rows": -5}, "train_rows must be at least 1"),
        (mofkit.finetune, {"minimum": float("nan")}, "minimum must be a finite number"),
        (mofkit.finetune, {"log": "false"}, "log must be True or False"),
        (mofkit.finetune, {"target": [1]}, "target must be text"),
        (mofkit.pretrain, {"workers": 0}, "workers must be at least 1"),
        (mofkit.pretrain, {"seed": None}, "seed must be a whole number"),
        (mofkit.tune, {"trials": 0}, "trials must be at least 1"),
        (mofkit.tune, {"minutes": -1}, "minutes must be at least 0"),
    ],
)
def test_python_refuses_what_the_command_line_does(command, wrong, message):
    with pytest.raises(mofkit.InputError, match=message):
        command(corpus="corpus", name="wrong", **wrong)


def test_python_values_become_those_of_the_command_line():
    given = {"target": np.array(["a", "b"]), "seed": np.int64(3), "minimum": 0, "set": {"epochs": 2}}
    options = Finetune(corpus=Path("corpus"), name="name", features=None, **given)
    assert (options.corpus, options.target, options.features) == ("corpus", ["a", "b"], [])
    assert repr((options.seed, options.minimum, options.set)) == "(3, ['0'], ['epochs=2'])"
