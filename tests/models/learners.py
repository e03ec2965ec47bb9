"""The trainer's `Learner`, outside Ray."""

from types import SimpleNamespace

import torch

from mofkit.config.settings import Running
from mofkit.training.group import Group
from mofkit.training.learner import Learner


def learner_of(blueprint, settings, steps, device="cpu", **running):
    job = SimpleNamespace(
        blueprint=blueprint,
        settings=settings,
        seed=0,
        pretrained=None,
        scales=[1],
        running=Running(**running),
    )
    return Learner(job, Group(torch.device(device)), steps)
