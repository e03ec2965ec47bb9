"""Ray on this machine alone: on loopback, with its token, and silent to the outside."""

import hashlib
import json
import os
import random
import secrets
import shlex
import socket
import stat
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from mofkit.runtime.distributed import allowance
from mofkit.runtime.project import PROJECT_VARIABLE
from mofkit_data.errors import InputError

CLUSTER_FILE = Path(".mofkit-cluster.json")
LOOPBACK = "127.0.0.1"
# Without it Ray replaces the loopback address by that of the local network.
STAY_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
TOKEN_VARIABLE = "RAY_AUTH_TOKEN_PATH"
# A socket's path has 103 bytes on macOS and 107 on Linux, of which Ray takes up to 75.
LONGEST_TMPDIR = 28
SHARED_FOLDERS = [Path("/tmp"), Path("/var/tmp")]
# Below those that the system hands out, or one of Ray's own agents may get the port before it is used.
_OWN_PORTS = range(12_000, 20_000)


def ray_home() -> Path:
    """A HOME for Ray's processes, with links to the settings in the real one.

    Ray asks the cloud providers' metadata addresses where it runs, unless HOME holds a cluster config.
    """
    home = _writable(Path.home() / ".mofkit" / "ray-home")
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    for name in (".aws", ".local", ".config", ".cache"):
        if os.access(Path.home() / name, os.F_OK):
            with suppress(FileExistsError):
                (home / name).symlink_to(Path.home() / name)
    return home


def token_file() -> Path:
    """Where the user's own `ray job submit` looks for the token, unless that place is read-only."""
    if given := os.environ.get(TOKEN_VARIABLE):
        return Path(given)
    if os.access(usual := _usual_token_file(), os.R_OK):
        return usual
    file = _writable(usual.parent) / usual.name
    with suppress(FileExistsError), open(file, "x", opener=partial(os.open, mode=0o600)) as new:
        new.write(secrets.token_hex(32))
    return file


def token_setting() -> str:
    """What the user must type before one of Ray's own commands, so that it finds the token."""
    file = token_file()
    return "" if file == _usual_token_file() else f"{TOKEN_VARIABLE}={shlex.quote(str(file))} "


def _usual_token_file() -> Path:
    return Path.home() / ".ray" / "auth_token"


def ray_tmpdir() -> Path:
    from ray._common.utils import get_default_system_temp_dir

    return _short(Path(get_default_system_temp_dir()).absolute())


def _short(folder: Path) -> Path:
    """A temporary folder, through a link if the paths of sockets in it would be too long."""
    if len(os.fsencode(folder)) <= LONGEST_TMPDIR:
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        _stand_in(folder).symlink_to(folder)
    return _stand_in(folder)


def _writable(folder: Path) -> Path:
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        (folder := _stand_in(folder)).mkdir(exist_ok=True)
    return folder


def _stand_in(path: Path) -> Path:
    """A short path that is private to the user, and the same in each of their shells."""
    for parent in SHARED_FOLDERS:
        own = parent / f"mofkit{os.getuid():x}"
        with suppress(OSError):
            own.mkdir(mode=0o700, exist_ok=True)
            status = own.lstat()
            if status.st_uid == os.getuid() and stat.filemode(status.st_mode) in ("drwx------", "drwx--S---"):
                return own / hashlib.sha256(os.fsencode(path)).hexdigest()[:6]
    raise InputError(f"Ray cannot use {path}, nor a folder in {' or '.join(map(str, SHARED_FOLDERS))}")


def environment() -> dict[str, str]:
    """What the processes of a local Ray need, beside the user's own environment."""
    # They share the CPUs, so none may inherit the command's own number of threads.
    settings = STAY_ON_LOOPBACK | dict.fromkeys(allowance.thread_limit(), "1")
    return settings | {
        "HOME": str(ray_home()),
        TOKEN_VARIABLE: str(token_file()),
        "RAY_TMPDIR": str(ray_tmpdir()),
        "TMPDIR": str(_short(Path(tempfile.gettempdir()))),  # The dashboard has a socket there.
        # A job's script then runs on this Python, whether or not its environment is activated.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        PROJECT_VARIABLE: str(Path.cwd()),
        # At Ray's default of 15, any other busy process would take nearly all of a worker's core.
        "RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0"),  # noqa: SIM112
        # Ray warns at four times this many processes, and each training run has five.
        "RAY_worker_maximum_startup_concurrency": str(8 * (os.cpu_count() or 1)),
    }


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def free_port() -> int:
    for port in random.SystemRandom().sample(_OWN_PORTS, len(_OWN_PORTS)):
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    raise InputError(f"no port from {_OWN_PORTS[0]} to {_OWN_PORTS[-1]} is free for Ray")


def running_cluster() -> dict[str, int] | None:
    """The ports of the `mofkit cluster` that runs in this project."""
    if not CLUSTER_FILE.exists():
        return None
    ports = json.loads(CLUSTER_FILE.read_text())
    return ports if is_listening(ports["port"]) else None
