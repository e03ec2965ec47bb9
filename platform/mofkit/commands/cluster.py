"""`mofkit cluster`"""

import json
import os
import sys
import time
from pathlib import Path

from mofkit.console import say
from mofkit.distributed import local
from mofkit.options import Cluster
from mofkit.servers import require_free, started
from mofkit_data.errors import InputError


def run(options: Cluster) -> None:
    require_free({"--port": options.port, "--dashboard-port": options.dashboard_port})
    environment = os.environ | local.environment()
    environment.pop("RAY_ADDRESS", None)
    ray = [sys.executable, "-m", "ray.scripts.scripts"]
    start = [
        *("start", "--head", "--block", "--disable-usage-stats", "--no-monitor"),
        f"--node-ip-address={local.LOOPBACK}",
        f"--dashboard-host={local.LOOPBACK}",
        f"--port={options.port}",
        f"--dashboard-port={options.dashboard_port}",
        "--dashboard-agent-listen-port=0",
        "--ray-client-server-port=0",
        *("--min-worker-port=0", "--max-worker-port=0"),
        *([f"--num-cpus={options.cpus}"] if options.cpus else []),
    ]
    with started("Ray", [*ray, *start], options.dashboard_port, environment) as server:
        local.CLUSTER_FILE.write_text(json.dumps({"port": options.port, "dashboard": options.dashboard_port}))
        try:
            say(
                f"Ray is up for {Path.cwd()}, with its dashboard at http://{local.LOOPBACK}:"
                f"{options.dashboard_port} (token: ray get-auth-token). Ctrl-C stops it.\n"
                "Next: ray job submit -- jobs/pretrain.py --corpus CORPUS --name twins"
            )
            while server.poll() is None:
                time.sleep(1)
        finally:
            local.CLUSTER_FILE.unlink(missing_ok=True)
    raise InputError("Ray stopped by itself; its logs are under the temporary folder, in ray/session_latest")
