"""`mofkit ui`"""

import os
import sys
import time
from contextlib import ExitStack

from mofkit.config.options import Ui
from mofkit.runtime import project
from mofkit.runtime.console import say
from mofkit.runtime.distributed.local import LOOPBACK, running_cluster, token_setting
from mofkit.runtime.servers import require_free, started
from mofkit.tracking.client import client, without_credentials
from mofkit_data.errors import InputError


def run(options: Ui) -> None:
    # The stores' addresses may hold passwords, so they go by the environment, not the command line.
    environment = os.environ | {"MOFKIT_STUDY_URI": project.study_uri()}
    sweeps = (
        "import os, optuna, optuna_dashboard as dashboard; dashboard.run_server("
        f"optuna.storages.RDBStorage(os.environ['MOFKIT_STUDY_URI']), {LOOPBACK!r}, {options.sweep_port})"
    )
    commands = {"Sweeps": ("--sweep-port", options.sweep_port, ["-c", sweeps])}
    addresses = {"MLflow": without_credentials(tracking := project.tracking_uri())}
    if not tracking.startswith(("http://", "https://")):
        environment |= {
            "MLFLOW_BACKEND_STORE_URI": client().tracking_uri,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        server = ["-m", "mlflow", "server", f"--host={LOOPBACK}", f"--port={options.port}", "--workers=1"]
        commands["MLflow"] = ("--port", options.port, server)
    for option, port, _ in commands.values():
        require_free(option, port)
    with ExitStack() as stack:
        with project.store_lock():
            servers = {
                name: stack.enter_context(started(name, [sys.executable, *command], port, environment))
                for name, (_, port, command) in commands.items()
            }
        addresses |= {name: f"http://{LOOPBACK}:{port}" for name, (_, port, _) in commands.items()}
        if cluster := running_cluster():
            addresses["Ray"] = (
                f"http://{LOOPBACK}:{cluster['dashboard']} (token: {token_setting()}ray get-auth-token)"
            )
        say(
            "\n".join(f"{name + ':':<8}{address}" for name, address in addresses.items())
            + "\nCtrl-C stops them."
        )
        while not (ended := [name for name, server in servers.items() if server.poll() is not None]):
            time.sleep(1)
    raise InputError(f"the {ended[0]} server stopped by itself")
