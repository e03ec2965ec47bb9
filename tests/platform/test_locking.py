"""The same work in two processes."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mofkit
from benchmarks.rigs.running import background, wait_for
from mofkit.runtime import locking
from mofkit.runtime.storage import Location

HOLDER = """
import sys, time
from mofkit.runtime import locking, storage

locking.SECONDS_BETWEEN_BEATS = 0.05
if sys.argv[2] == "lease":
    locking._file_lock = lambda *_: False
with locking.exclusive(storage.Location.of(sys.argv[1]), "the first"):
    print("holding", flush=True)
    time.sleep(300)
"""


@pytest.fixture(params=["flock", "lease"])
def kind(request, monkeypatch):
    """A lease serves in S3, and on a disk that has no locks."""
    monkeypatch.setattr(locking, "SECONDS_BETWEEN_BEATS", 0.15)
    if request.param == "lease":
        monkeypatch.setattr(locking, "_file_lock", lambda *_: False)
    return request.param


def test_a_second_process_is_refused_until_the_first_is_killed(kind, tmp_path):
    lock = Location.of(tmp_path / "lock")
    with background(sys.executable, "-c", HOLDER, lock, kind, log=tmp_path / "log") as first:
        wait_for(lambda: "holding" in first.log.read_text(), first)
        with pytest.raises(mofkit.InputError, match="gap is already running"), locking.exclusive(lock, "gap"):
            pass
        first.kill()
        first.wait()
    for _ in range(2):
        with locking.exclusive(lock, "gap"):
            pass


def test_of_several_that_start_at_once_exactly_one_runs(kind, tmp_path):
    together = threading.Barrier(4, timeout=60)

    def runs(_):
        together.wait()
        try:
            with locking.exclusive(Location.of(tmp_path / "lock"), "gap"):
                together.wait()
                return True
        except mofkit.InputError:
            together.wait()
            return False

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(runs, range(4))) == 1
