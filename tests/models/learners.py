"""The trainer's `Learner`, outside Ray."""

from types import SimpleNamespace

import torch

from mofkit.settings import Running
from mofkit.training.learner import Learner


class Alone:
    """A group of one worker."""

    rank, size = 0, 1

    def __init__(self, device="cpu"):
        self.device = torch.device(device)

    def share_batch(self, *modules):
        pass

    def add_up(self, tensor):
        pass


def learner_of(blueprint, settings, steps, device="cpu", **running):
    job = SimpleNamespace(
        blueprint=blueprint,
        settings=settings,
        seed=0,
        pretrained=None,
        scales=[1],
        running=Running(**running),
    )
    return Learner(job, Alone(device), steps)
