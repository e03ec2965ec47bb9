"""A model behind `mlflow models serve`: single MOFs from several clients, and one large request."""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd

from benchmarks.overhead.measuring import Cost, Tree
from benchmarks.rigs import running
from benchmarks.speed.inputs import Sizes
from mofkit.runtime.distributed.local import LOOPBACK, is_listening

CLIENTS, WARM_UPS = 8, 130
TIMEOUT = 600  # The first request compiles, which a busy machine draws out.
AS_MODEL = """
import sys
from pathlib import Path
from mofkit.tracking.registry import _as_mlflow_model
_as_mlflow_model(Path(sys.argv[1]), Path.cwd())
"""


def _post(port: int, requests: Sequence[list[dict[str, str]]]) -> None:
    connection = HTTPConnection(LOOPBACK, port, timeout=TIMEOUT)
    for rows in requests:
        body = json.dumps({"dataframe_records": rows})
        connection.request("POST", "/invocations", body.encode(), {"Content-Type": "application/json"})
        assert len(json.load(connection.getresponse())["predictions"]) == len(rows)
    connection.close()


@cache
def costs(tree: Tree, bundle: Path, inputs: Path, sizes: Sizes) -> dict[str, Cost]:
    """Of the server's processes, once it is warm."""
    tree.python("-c", AS_MODEL, bundle)
    mofids = iter(pd.read_csv(inputs / "most-mofids.csv")[["mofid"]].to_dict("records"))
    files = [max((inputs / "pretraining-cifs").iterdir()), *sorted((inputs / "few-cifs").iterdir())]
    cifs, port = ({"cif": file.read_text()} for file in files), running.unused_port()
    command = ("mlflow", "models", "serve", "-m", "model", "--env-manager", "local", "--port", port)
    environment = tree.environment() | {"PATH": running.environment()["PATH"]}
    environment["MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT"] = str(TIMEOUT)
    with running.background(*command, log=tree.project / "log", env=environment, cwd=tree.project) as server:
        running.wait_for(lambda: is_listening(port), server)

        def seconds() -> float:
            return sum(sum(one.cpu_times()[:2]) for one in running.descendants(server))

        def timed(mofs: Iterator[dict[str, str]], count: int, rows: int = 1) -> Cost:
            requests = [[next(mofs) for _ in range(rows)] for _ in range(count)]
            before, start = seconds(), time.monotonic()
            with ThreadPoolExecutor(CLIENTS) as clients:
                list(clients.map(partial(_post, port), (requests[n::CLIENTS] for n in range(CLIENTS))))
            return Cost(seconds() - before, 0, time.monotonic() - start, "")

        timed(mofids, 1, WARM_UPS)
        timed(mofids, CLIENTS)
        timed(cifs, 1)
        return {
            "singles": timed(mofids, sizes.requests),
            "cifs": timed(cifs, sizes.few),
            "large": timed(mofids, 1, sizes.labels),
        }
