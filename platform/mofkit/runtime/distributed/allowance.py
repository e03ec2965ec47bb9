"""What this process may use of its machine. Ray itself sees only the limits of a whole container."""

import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
MIB = 2**20
# Ray starts a process for each CPU, with the chemistry libraries in it.
MEMORY_PER_CPU = 512 * MIB

# An idle OpenMP thread spins for milliseconds. Where another process wants a core, it then spins in place of
# the thread that it waits for. GNU's and LLVM's libraries read these when torch or XGBoost loads them.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # As a power of two, in cycles.


def cpus() -> int:
    quotas = [
        quota // period
        for folder in _cgroups("cpu")
        for quota, period in _limits(folder / "cpu.max")
        + _limits(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
    ]
    return max(1, min(_cores(), _slurm_cpus() or _cores(), *quotas))


def thread_limit() -> dict[str, str]:
    """For torch, numpy, Arrow and XGBoost, which would start a thread on each core that they can reach."""
    return {"OMP_NUM_THREADS": str(allowed)} if (allowed := cpus()) < _cores() else {}


def memory() -> int:
    """In bytes."""
    limits = [
        limit
        for folder in _cgroups("memory")
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
        for [limit] in _limits(folder / name)
    ]
    if slurm := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * (_slurm_cpus() or 1):
        limits.append(slurm * MIB)
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def worker_cpus() -> int:
    return max(1, min(cpus(), memory() // MEMORY_PER_CPU))


def own_cpus() -> int:
    """For a command that runs without Ray. OMP_NUM_THREADS lowers it."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(worker_cpus(), int(asked)) if asked.isdecimal() and int(asked) else worker_cpus()


def was_given_no_gpu() -> bool:
    """Slurm names the GPUs that it gives. Where it gives none, Ray and torch would take all."""
    return bool(_slurm_cpus()) and not {"CUDA_VISIBLE_DEVICES", "SLURM_GPUS_ON_NODE"} & set(os.environ)


def ray_resources() -> dict[str, int]:
    """The options of `ray start` that keep a node within these limits."""
    from ray._private import ray_constants, utils

    allowed = memory()
    resources = {"num_cpus": worker_cpus()}
    if allowed < utils.estimate_available_memory():
        store = utils.resolve_object_store_memory(allowed)
        resources["object_store_memory"] = max(store, ray_constants.OBJECT_STORE_MINIMUM_MEMORY_BYTES)
        resources["memory"] = allowed - store
    if was_given_no_gpu():
        resources["num_gpus"] = 0
    return resources


def ray_start_options(chosen_cpus: int | None = None) -> list[str]:
    resources = ray_resources() | ({"num_cpus": chosen_cpus} if chosen_cpus else {})
    return [f"--{name.replace('_', '-')}={value}" for name, value in resources.items()]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _slurm(name: str) -> int:
    return int(os.environ.get(f"SLURM_{name}") or 0)


def _slurm_cpus() -> int:
    return _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroups of version 1 and 2, and those above them, whose limits hold too."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / folder for folder in (own, *own.parents))


def _limits(*files: Path) -> list[list[int]]:
    """The numbers in the files as one limit, or none if they say "max" or -1."""
    words = [word for file in files if os.access(file, os.R_OK) for word in file.read_text().split()]
    return [[int(word) for word in words]] if words and all(map(str.isdigit, words)) else []
