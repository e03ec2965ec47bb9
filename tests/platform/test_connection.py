"""A Ray that does not come up gives one message."""

import os
import subprocess
import sys


def test_a_start_that_times_out_has_no_traceback(tmp_path):
    environment = os.environ | {"RAY_ADDRESS": "", "RAY_gcs_server_port_wait_time_s": "0"}
    command = [sys.executable, "-m", "mofkit", "identify", "--ray", "[Zn]"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and line.startswith("mofkit: Ray did not start (")
