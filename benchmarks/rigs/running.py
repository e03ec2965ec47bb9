"""Commands as a user runs them: in processes of their own."""

import itertools
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests

from mofkit.runtime.distributed.local import LOOPBACK, is_listening

ROOT = Path(__file__).parents[2]
ONE_THREAD = {"preset": "tiny", "set": {"threads": 1}}
# Below the ports that the system hands out by itself, and apart from those of the other test processes.
PORTS = itertools.count(20_000 + os.getpid() % 60 * 200)


def unused_port():
    while True:
        with suppress(OSError), socket.create_server((LOOPBACK, next(PORTS))) as probe:
            return probe.getsockname()[1]


def environment(**more):
    """As in an activated virtual environment."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path} | {name: str(value) for name, value in more.items()}


def run(*command, check=True, timeout=400, env=None, **keywords):
    words = [str(word) for word in command]
    done = subprocess.run(
        words, capture_output=True, text=True, timeout=timeout, env=env or environment(), **keywords
    )
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def bound_by_permissions(*command):
    """Root too, who may otherwise write anywhere."""
    dropped = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
    return (*dropped, *command) if os.getuid() == 0 else command


@contextmanager
def background(*command, log, env=None, **keywords):
    with Path(log).open("w") as file:
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdout=file, stderr=file, env=env or environment(), **keywords)
        process.log = Path(log)
        try:
            yield process
        finally:
            children = descendants(process)
            process.terminate()
            process.wait(60)
            for child in psutil.wait_procs(children, timeout=1)[1]:
                child.kill()


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []


def wait_for(condition, process=None, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert process is None or process.poll() is None, process.log.read_text()[-4000:]
        assert time.monotonic() < deadline, process.log.read_text()[-4000:] if process else "timed out"
        time.sleep(0.05)
    return result


@contextmanager
def served(model, folder):
    port = unused_port()
    command = ("mlflow", "models", "serve", "-m", model, "--env-manager", "local", "--port", port)
    with background(*command, log=folder / "server.log", cwd=folder) as server:
        wait_for(lambda: is_listening(port), server)
        yield f"http://127.0.0.1:{port}/invocations"


def post(address, table):
    return requests.post(address, json={"dataframe_records": table.to_dict("records")}, timeout=120)
