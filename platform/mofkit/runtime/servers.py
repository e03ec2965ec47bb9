"""Servers that a command starts in the foreground, and that end with it."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from mofkit.runtime.distributed.local import is_listening
from mofkit_data.errors import InputError

WATCHDOG = """
import contextlib, psutil, sys
processes = [process for process in psutil.process_iter() if str(process.pid) in sys.argv[1:]]
sys.stdin.read()
for process in processes.copy():
    with contextlib.suppress(psutil.Error):
        processes += process.children(recursive=True)
for end in (psutil.Process.terminate, psutil.Process.kill):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            end(process)
    _, processes = psutil.wait_procs(processes, timeout=5)
"""


def end_with_this_process(pids: Iterable[int]) -> int:
    """They and their children end when the pipe that this returns is closed, as it is on SIGKILL too."""
    reading, writing = os.pipe()
    subprocess.Popen(
        [sys.executable, "-P", "-c", WATCHDOG, *map(str, pids)],
        stdin=reading,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(reading)
    return writing


def require_free(option: str, port: int) -> None:
    if is_listening(port):
        raise InputError(f"port {port} is in use; stop what listens there, or choose another {option}")


@contextmanager
def started(
    name: str, command: Sequence[str], port: int | None, environment: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    """Enters once the server listens on `port`."""
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        pipe = end_with_this_process([server.pid])
        try:
            while port and not is_listening(port):
                if server.poll() is not None:
                    log.seek(0)
                    raise InputError(f"{name} did not start:\n{log.read().decode(errors='replace')[-2000:]}")
                time.sleep(0.2)
            yield server
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(server.pid, signal.SIGTERM)
                server.wait(5)
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            os.close(pipe)
