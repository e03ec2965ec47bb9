"""Ray on this machine alone: on loopback, with its token, and silent to the outside."""

import json
import os
import secrets
import socket
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from mofkit.project import PROJECT_VARIABLE

CLUSTER_FILE = Path(".mofkit-cluster.json")
LOOPBACK = "127.0.0.1"
# Without it Ray replaces the loopback address by that of the local network.
STAY_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def ray_home() -> Path:
    """A HOME for Ray's processes, with links to the settings in the real one.

    Ray asks the cloud providers' metadata addresses where it runs, unless HOME holds a cluster config.
    """
    home = Path.home() / ".mofkit" / "ray-home"
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    for name in (".aws", ".local", ".config", ".cache"):
        if (Path.home() / name).exists() and not (home / name).is_symlink() and not (home / name).exists():
            (home / name).symlink_to(Path.home() / name)
    return home


def token_file() -> Path:
    """Where the user's own `ray job submit` looks for the token."""
    file = Path.home() / ".ray" / "auth_token"
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError), open(file, "x", opener=partial(os.open, mode=0o600)) as new:
        new.write(secrets.token_hex(32))
    return file


def environment() -> dict[str, str]:
    """What the processes of a local Ray need, beside the user's own environment."""
    return STAY_ON_LOOPBACK | {
        "HOME": str(ray_home()),
        "RAY_AUTH_TOKEN_PATH": os.environ.get("RAY_AUTH_TOKEN_PATH") or str(token_file()),
        # A job's script then runs on this Python, whether or not its environment is activated.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        PROJECT_VARIABLE: str(Path.cwd()),
        # Ray warns at four times this many processes, and each training run has five.
        "RAY_worker_maximum_startup_concurrency": str(8 * (os.cpu_count() or 1)),
    }


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def running_cluster() -> dict[str, int] | None:
    """The ports of the `mofkit cluster` that runs in this project."""
    if not CLUSTER_FILE.exists():
        return None
    ports = json.loads(CLUSTER_FILE.read_text())
    return ports if is_listening(ports["port"]) else None
