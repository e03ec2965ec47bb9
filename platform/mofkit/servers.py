"""Servers that a command starts in the foreground, and that end with it."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from mofkit.distributed.local import is_listening
from mofkit_data.errors import InputError

# The server's process group ends when the pipe from this process closes, which it does on SIGKILL too.
WATCHDOG = 'exec 3<&0; (trap "" TERM; read _ <&3; kill -TERM 0; sleep 10; kill -KILL 0) & exec "$@"'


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
            ["sh", "-c", WATCHDOG, "sh", *command],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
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
            server.communicate()
