"""`mofkit cluster`"""

import json
import os
import sys
import time
from pathlib import Path

from ray._common.utils import get_ray_address_file

from mofkit.config.options import Cluster
from mofkit.runtime.console import say
from mofkit.runtime.distributed import allowance, local
from mofkit.runtime.servers import require_free, started
from mofkit_data.errors import InputError


def run(options: Cluster) -> None:
    require_free("--port", options.port)
    require_free("--dashboard-port", options.dashboard_port)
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
        f"--ray-client-server-port={local.free_port()}",
        *("--min-worker-port=0", "--max-worker-port=0"),
        *allowance.ray_start_options(options.cpus),
    ]
    latest, since = Path(get_ray_address_file(None)), time.time()
    with started("Ray", [*ray, *start], options.dashboard_port, environment) as server:
        while server.poll() is None and not _names(latest, f"{local.LOOPBACK}:{options.port}", since):
            time.sleep(0.05)
        # `ray job submit` reads this file, and would take 127.0.0.1 to mean the machine's address on the
        # local network. It leaves this spelling of it as it is.
        latest.write_text(f"[::ffff:{local.LOOPBACK}]:{options.port}")
        local.CLUSTER_FILE.write_text(json.dumps({"port": options.port, "dashboard": options.dashboard_port}))
        shell = local.token_setting()
        try:
            say(
                f"Ray is up for {Path.cwd()}, with its dashboard at http://{local.LOOPBACK}:"
                f"{options.dashboard_port} (token: {shell}ray get-auth-token). Ctrl-C stops it.\n"
                f"Next: {shell}ray job submit -- jobs/pretrain.py --corpus CORPUS --name twins"
            )
            while server.poll() is None:
                time.sleep(1)
        finally:
            local.CLUSTER_FILE.unlink(missing_ok=True)
    raise InputError("Ray stopped by itself; its logs are under the temporary folder, in ray/session_latest")


def _names(file: Path, address: str, since: float) -> bool:
    return file.exists() and file.stat().st_mtime >= since and file.read_text() == address
