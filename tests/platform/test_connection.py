"""A Ray that does not come up gives one message."""

import os
import subprocess
import sys

import pytest

from benchmarks.rigs.running import unused_port


@pytest.mark.parametrize("joins", [False, True])
def test_a_start_that_fails_has_no_traceback(joins, tmp_path):
    address = f"127.0.0.1:{unused_port()}" * joins
    environment = os.environ | {"RAY_ADDRESS": address, "RAY_gcs_server_port_wait_time_s": "0"}
    command = [sys.executable, "-m", "mofkit", "identify", "--ray", "[Zn]"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    [line] = done.stderr.splitlines()
    expected = f"the Ray cluster at {address} cannot be joined (" if joins else "Ray did not start ("
    assert done.returncode == 1 and line.startswith(f"mofkit: {expected}")
