"""The options of every command. They define the command line, the Python functions and the reference."""

from mofkit.config.options.base import Argument, Batch, Options
from mofkit.config.options.designing import Build, Screen
from mofkit.config.options.finetuning import MODELS, SPLITS, TASKS, Finetune, Tune
from mofkit.config.options.predicting import Evaluate, Explain, Models, Predict, Report
from mofkit.config.options.preparing import Prepare
from mofkit.config.options.servers import Cluster, Ui
from mofkit.config.options.structures import Describe, Identify
from mofkit.config.options.suggesting import Suggest
from mofkit.config.options.training import PRESETS, Pretrain, Training

__all__ = [
    "MODELS",
    "PRESETS",
    "SPLITS",
    "TASKS",
    "Argument",
    "Batch",
    "Build",
    "Cluster",
    "Describe",
    "Evaluate",
    "Explain",
    "Finetune",
    "Identify",
    "Models",
    "Options",
    "Predict",
    "Prepare",
    "Pretrain",
    "Report",
    "Screen",
    "Suggest",
    "Training",
    "Tune",
    "Ui",
]
