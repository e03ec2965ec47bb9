"""When prediction moves to a GPU. The meta device stands in for one."""

import pytest
import torch

from mofkit_models import device, placement
from mofkit_models.placement import FEWEST_ROWS, SECONDS_BEFORE_MOVING, Placement


def device_used(place, rows=FEWEST_ROWS):
    return place.run(lambda models: models[0].weight.device.type, rows)


@pytest.fixture
def busy(monkeypatch):
    monkeypatch.setattr(placement, "usable_gpu", lambda: "meta")

    def after_much_work(may_move=True):
        place = Placement([torch.nn.Linear(2, 2)], may_move)
        assert device_used(place) == "cpu" and place.cpu_seconds > 0
        place.cpu_seconds += SECONDS_BEFORE_MOVING
        return place

    return after_much_work


def test_only_much_work_moves_and_small_requests_stay(busy):
    place = busy()
    assert [device_used(place, rows) for rows in (1, FEWEST_ROWS, 1)] == ["cpu", "meta", "cpu"]
    assert device_used(busy(may_move=False)) == "cpu"


def test_a_full_card_leaves_the_work_to_the_cpu(busy):
    def work(models):
        if models[0].weight.is_meta:
            raise torch.OutOfMemoryError
        return "done"

    place = busy()
    assert place.run(work, FEWEST_ROWS) == "done" and device_used(place) == "cpu"


def test_a_card_must_run_a_kernel(monkeypatch):
    monkeypatch.delenv("RAY_RAYLET_PID", raising=False)
    assert device.kernel_fault(torch.device("cuda", 99)) and not device.kernel_fault(torch.device("cpu"))
    for fault, expected in (("no kernel image", None), (None, "cuda")):
        monkeypatch.setattr(device, "kernel_fault", lambda _, fault=fault: fault)
        assert placement.usable_gpu() == expected
