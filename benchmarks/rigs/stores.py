"""The stores of compose.yaml, with its commands and variables, as plain processes on loopback."""

import os
import shutil
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import requests

from benchmarks.rigs.recipes import INFRA, compose_services, new_secrets, program
from benchmarks.rigs.running import background, descendants, environment, run, unused_port, wait_for
from mofkit.runtime.distributed.local import LOOPBACK

BUCKET = "mofkit"
OWN_SETTINGS = ("AWS_", "MLFLOW_", "MOFKIT_", "PG", "RAY_")
# The image sets these.
SILENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "AWS_EC2_METADATA_DISABLED": "true"}


class Stores(ExitStack):
    """Each `start_` method starts one server, which ends with this stack."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.secrets = folder, new_secrets()
        self.services = compose_services(self.secrets)
        self.ports = {name: unused_port() for name in ("s3", "postgres", "mlflow")}
        self.replacements = {
            "s3:8333": f"{LOOPBACK}:{self.ports['s3']}",
            "postgres:5432": f"{LOOPBACK}:{self.ports['postgres']}",
            "mlflow:5000": f"{LOOPBACK}:{self.ports['mlflow']}",
            "=8333": f"={self.ports['s3']}",
            "=5000": f"={self.ports['mlflow']}",
            "0.0.0.0": LOOPBACK,
            "=/data": f"={folder}",
            "/etc/": f"{INFRA}/",
        }

    def here(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return text

    def command(self, service):
        return [self.here(word) for word in self.services[service]["command"]]

    def environment(self, service):
        inherited = {name: text for name, text in environment().items() if not name.startswith(OWN_SETTINGS)}
        given = {name: self.here(text) for name, text in self.services[service]["environment"].items()}
        return inherited | SILENT | given | {"PGHOST": LOOPBACK, "PGPORT": str(self.ports["postgres"])}

    def address(self, service):
        return f"http://{LOOPBACK}:{self.ports[service]}"

    def _start(self, service, *command, **keywords):
        log = self.folder / f"{service}-{len(list(self.folder.glob('*.log')))}.log"
        keywords |= {"env": self.environment(service), "cwd": keywords.get("cwd", self.folder)}
        return self.enter_context(background(*command, log=log, **keywords))

    def start_s3(self):
        parts = ("master.port", "volume.port", "filer.port")
        ports = [f"-{name}={unused_port()}" for name in (*parts, *(f"{p}.grpc" for p in (*parts, "s3.port")))]
        sockets = [f"-{part}.localSocket={self._short_folder()}/socket" for part in ("filer", "s3")]
        server = self._start("s3", program("weed"), *self.command("s3"), *ports, *sockets)
        self.callback(server.kill)  # Asked to stop, it waits ten seconds for clients.
        wait_for(lambda: _answers(self.address("s3") + "/healthz"), server)
        run(*self.command("bucket"), env=self.environment("bucket"))

    def start_postgres(self):
        data, settings = self._short_folder(), self.environment("postgres")
        owner = {"cwd": data}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(data, "postgres")
            owner["user"] = "postgres"
        rules = ("--auth-local=trust", "--auth-host=scram-sha-256")
        run(program("initdb"), "--no-sync", "--username=postgres", "--encoding=UTF8", *rules, data, **owner)
        listening = ("-h", LOOPBACK, "-k", data, "-c", "fsync=off")
        server = self._start("postgres", program("postgres"), "-D", data, *listening, **owner)
        self.callback(server.send_signal, signal.SIGINT)
        wait_for(lambda: not run(program("pg_isready"), env=settings, check=False).returncode, server)
        self.superuser = ("--host", data, "--port", self.ports["postgres"], "--username=postgres")
        script = ("--set=ON_ERROR_STOP=1", "--file", INFRA / "databases.sql")
        run(program("psql"), *self.superuser, *script, env=settings)

    def start_mlflow(self):
        self.mlflow = self._start("mlflow", *self.command("mlflow"))
        wait_for(lambda: _answers(self.address("mlflow") + "/health"), self.mlflow)

    def kill_mlflow(self):
        for process in (*descendants(self.mlflow), self.mlflow):
            process.kill()

    def _short_folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))

    def ask_mlflow(self, path, **query):
        login = ("admin", self.secrets["MLFLOW_TRACKING_PASSWORD"])
        answer = requests.get(
            f"{self.address('mlflow')}/api/2.0/mlflow/{path}", query, auth=login, timeout=60
        )
        answer.raise_for_status()
        return answer.json()

    def bucket(self):
        keys = {name.lower(): text for name, text in self.secrets.items() if name.startswith("AWS_")}
        return boto3.resource("s3", "us-east-1", endpoint_url=self.address("s3"), **keys).Bucket(BUCKET)

    def dump(self, database):
        return run(program("pg_dump"), *self.superuser, database).stdout


def _answers(address):
    try:
        return requests.get(address, timeout=60).ok
    except requests.ConnectionError:
        return False


@contextmanager
def all_stores(folder):
    with Stores(folder) as stores:
        stores.start_s3()
        stores.start_postgres()
        stores.start_mlflow()
        yield stores
