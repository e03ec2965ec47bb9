"""Two workers without Ray, as a script: `python -m tests.platform.peers SCENE JOB.pickle ADDRESS`."""

import json
import multiprocessing
import os
import pickle
import sys
from pathlib import Path

import psutil
import torch

from mofkit.training.checkpoint import Checkpoints
from mofkit.training.group import Group
from mofkit.training.loop import Loop
from mofkit.training.rendezvous import join
from mofkit.training.worker import may_pass
from mofkit_models import device as devices


def trained(job, group):
    sockets = [one for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN]
    Loop(job, group, lambda _: None, Checkpoints(job.folder)).run()
    return sorted({one.laddr.ip for one in sockets})


def failing(job, group, harm, compiled=False):
    """The second step's error, and whether Ray Train would be left to start the workers again."""
    loop = Loop(job, group, lambda _: None, Checkpoints(job.folder))
    if compiled:
        devices.compile_parts(loop.learner.network, backend="aot_eager")
    batches = loop.rest_of_epoch()
    loop.learner.step(0, next(batches))
    harm(next(loop.learner.network.heads.parameters()))
    try:
        loop.learner.step(1, next(batches))
    except Exception as error:
        return type(error).__name__, may_pass(error, job)


def lost_in_compiled_part(job, group):
    return failing(job, group, lambda _: group.rank and os._exit(0), compiled=True)


def out_of_memory_in_backward(job, group):
    """The first worker fails and ends, and so the second loses it in the backward pass."""

    def harm(weight):
        if group.rank == 0:
            weight.register_hook(lambda _: torch.empty(2**60, dtype=torch.uint8))

    return failing(job, group, harm)


def work(rank, pipe):
    scene, file, address = sys.argv[1:]

    def broadcast(value):
        return pipe.recv() if rank else pipe.send(value) or value

    torch.set_num_threads(1)
    join(group := Group(torch.device("cpu"), rank, 2), address, broadcast, Path(file).parent)
    result = globals()[scene](pickle.loads(Path(file).read_bytes()), group)
    Path(file).with_name(f"{rank}.json").write_text(json.dumps(result))
    os._exit(0)


if __name__ == "__main__":
    import torch._dynamo  # Once, for both.

    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=work, args=item) for item in enumerate(fork.Pipe())]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(max(abs(worker.exitcode) for worker in workers))
