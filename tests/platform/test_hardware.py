"""Which CPUs, memory and GPUs a run takes."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit.runtime.distributed import allowance
from mofkit.runtime.distributed.nodes import Node
from mofkit.runtime.distributed.resources import Allocation, Capacity, allocate, with_a_spare_core
from mofkit_data.errors import InputError

GIB = 2**30


def nodes(*sizes):
    return [Node(str(number), "10.0.0.1", cpus, gpus) for number, (cpus, gpus) in enumerate(sizes)]


@pytest.mark.parametrize(
    ("capacity", "gpu", "runs", "expected"),
    [
        (Capacity(nodes((16, 0))), False, 1, Allocation(1, 8, False, 1)),
        (Capacity(nodes((16, 0))), False, 5, Allocation(1, 3, False, 5)),
        (Capacity(nodes((0, 0), (4, 0)), max_cpus=32), False, 1, Allocation(1, 4, False, 1)),
        (Capacity(nodes((0, 0), (4, 0)), max_cpus=32), False, 12, Allocation(1, 2, False, 12)),
        (Capacity(nodes((16, 0)), max_cpus=2), False, 1, Allocation(1, 2, False, 1)),
        (Capacity(nodes((2, 2), (64, 0))), True, 1, Allocation(2, 1, True, 1)),
        (Capacity(nodes((1, 4), (64, 0))), True, 1, Allocation(1, 1, True, 1)),
        (Capacity(nodes((0, 0), (16, 4)), max_gpus=16), True, 2, Allocation(8, 4, True, 2)),
    ],
)
def test_workers_are_sized_by_the_nodes(capacity, gpu, runs, expected):
    assert capacity.share(None, None, gpu, runs) == expected


@pytest.mark.parametrize(
    ("capacity", "workers", "threads", "gpu", "message"),
    [
        (Capacity(nodes((4, 0), (4, 0)), max_cpus=32), 1, 8, False, "the largest node has 4 CPUs"),
        (Capacity(nodes((4, 0)), max_cpus=32), 9, 3, False, "9 workers of 3 CPUs each.* hold 8"),
        (Capacity(nodes((1, 1), (8, 0))), 1, 4, True, "the largest node with a GPU has 1 CPU"),
        (Capacity(nodes((8, 1))), 2, None, True, "2 GPUs, and the cluster has 1"),
    ],
)
def test_what_no_node_holds_is_refused(capacity, workers, threads, gpu, message):
    with pytest.raises(InputError, match=message):
        capacity.share(workers, threads, gpu, 1)


@given(
    st.lists(st.tuples(st.integers(1, 20), st.integers(0, 4)), min_size=1, max_size=4),
    st.none() | st.integers(1, 200),
    st.booleans(),
    st.integers(1, 20),
)
def test_a_default_worker_fits_on_some_node(sizes, max_cpus, gpu, runs):
    gpu = gpu and any(gpus for _, gpus in sizes)
    allocation = Capacity(nodes(*sizes), max_cpus).share(None, None, gpu, runs)
    assert any(cpus >= allocation.threads and gpus >= gpu for cpus, gpus in sizes)
    assert 1 <= allocation.side_by_side <= runs


def test_a_cluster_that_may_grow_is_judged_by_its_real_nodes(project, monkeypatch):
    from mofkit.runtime.distributed.connection import connect

    connect()
    monkeypatch.setenv("MOFKIT_MAX_CPUS", "32")
    assert allocate(None, None, "auto", 1) == Allocation(1, 4, False, 1)
    assert allocate(8, None, "auto", 1) == Allocation(8, 4, False, 1)
    with pytest.raises(InputError, match="the largest node has 4 CPUs"):
        allocate(1, 8, "auto", 1)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Eight cores outside Slurm, and a function that puts the process in cgroups with the given files."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(allowance, "CGROUPS", tmp_path)
    monkeypatch.setattr(allowance, "OWN_CGROUPS", tmp_path / "own")
    for name in [name for name in os.environ if name.startswith(("SLURM_", "CUDA_"))]:
        monkeypatch.delenv(name)

    def confine(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return confine


@pytest.mark.parametrize(
    "files",
    [
        {
            "own": "0::/job/step",
            "job/cpu.max": "250000 100000",
            "job/memory.max": GIB,
            "job/step/cpu.max": "max 100000",
            "job/step/memory.max": "max",
        },
        {
            "own": "4:memory:/job/step\n2:cpu,cpuacct:/job\n0::/",
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job/cpu.cfs_quota_us": 200000,
            "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
            "memory/job/memory.limit_in_bytes": GIB,
            "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
        },
    ],
    ids=["version 2", "version 1"],
)
def test_the_limits_of_an_outer_cgroup_hold(machine, files):
    assert allowance.cpus() == 8
    machine(files)
    assert (allowance.cpus(), allowance.memory()) == (2, GIB)


def test_a_slurm_job_takes_only_what_it_was_given(machine, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "512")
    given = allowance.ray_resources()
    assert (given["num_cpus"], given["num_gpus"]) == (2, 0)
    assert given["memory"] + given["object_store_memory"] == GIB
    assert allowance.thread_limit() == {"OMP_NUM_THREADS": "2"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert "num_gpus" not in allowance.ray_resources()


@pytest.mark.parametrize(
    ("cpus", "given", "cluster", "left"),
    [(2, 2, False, 1), (1, 1, False, 1), (16, 8, False, 8), (2, 2, True, 2)],
)
def test_a_network_leaves_a_core_of_the_users_own_machine_free(cpus, given, cluster, left, monkeypatch):
    monkeypatch.setattr(allowance, "worker_cpus", lambda: cpus)
    monkeypatch.setattr("mofkit.runtime.distributed.resources.has_cluster", lambda: cluster)
    assert with_a_spare_core(Allocation(1, given, False, 1)).threads == left
