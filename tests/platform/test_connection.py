"""A Ray that does not come up gives one message."""

import os
import socket
import subprocess
import sys

import pytest

from benchmarks.rigs.running import unused_port
from mofkit.runtime.distributed import local


@pytest.mark.parametrize("joins", [False, True])
def test_a_start_that_fails_has_no_traceback(joins, tmp_path):
    address = f"127.0.0.1:{unused_port()}" * joins
    environment = os.environ | {"RAY_ADDRESS": address, "RAY_gcs_server_port_wait_time_s": "0"}
    command = [sys.executable, "-m", "mofkit", "identify", "--ray", "[Zn]"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    [line] = done.stderr.splitlines()
    expected = f"the Ray cluster at {address} cannot be joined (" if joins else "Ray did not start ("
    assert done.returncode == 1 and line.startswith(f"mofkit: {expected}")


def test_a_port_kept_for_ray_is_free_and_never_one_that_the_system_hands_out(monkeypatch):
    assert max(local.free_port() for _ in range(20)) < 32_768  # Where Linux begins, and macOS later.
    taken, free = unused_port(), unused_port()
    monkeypatch.setattr(local, "_OWN_PORTS", [taken, free])
    with socket.create_server((local.LOOPBACK, taken)):
        assert {local.free_port() for _ in range(20)} == {free}
