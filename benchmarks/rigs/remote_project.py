"""A project whose corpus, checkpoints, artifacts and tracking are all on servers."""

import csv
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.rigs.cifs import small_cifs
from benchmarks.rigs.running import background, run, unused_port, wait_for
from benchmarks.rigs.stores import BUCKET, SILENT
from mofkit.runtime.distributed.local import CLUSTER_FILE, LOOPBACK
from mofkit_data import core_mof

CORPUS = f"s3://{BUCKET}/corpus"
MOFS = 40
# SeaweedFS names its user when it starts, without the secret half of the key.
KEY_ID_IN_S3S_OWN_LOG = ("AWS_ACCESS_KEY_ID", "s3-")
TINY = ("--corpus", CORPUS, "--target", "density", "--model", "moformer", "--preset", "tiny")


class RemoteProject:
    def __init__(self, stores, folder, ray_folder):
        self.stores, self.folder, self.ray_folder = stores, folder, ray_folder
        self.working, self.node = folder / "working", folder / "node"
        self.working.mkdir()
        self.node.mkdir()
        settings = stores.environment("ray-head").items()
        # Outside the image, it is for mofkit to keep its libraries silent.
        self.environment = {name: text for name, text in settings if name not in SILENT}
        self.port = unused_port()
        self.environment |= {"RAY_TMPDIR": str(ray_folder), "RAY_ADDRESS": f"{LOOPBACK}:{self.port}"}

    def mofkit(self, *arguments, **variables):
        settings = self.environment | variables
        done = run("mofkit", *arguments, cwd=self.working, env=settings, check=False, timeout=900)
        with (self.folder / "commands.log").open("a") as log:
            log.write(done.stdout + done.stderr)
        assert done.returncode == 0, done.stderr[-4000:]
        return done

    def in_background(self, *arguments, log, **variables):
        settings = self.environment | variables
        return background("mofkit", *arguments, log=self.folder / log, cwd=self.working, env=settings)

    def prepare(self):
        (self.folder / "cifs").mkdir()
        cifs = small_cifs(MOFS, 70)
        for name, text in cifs.items():
            (self.folder / "cifs" / f"{name}.cif").write_text(text)
        labels = core_mof.labels().to_pandas()
        labels[labels["id"].isin(cifs)].to_csv(table := self.folder / "labels.csv", index=False)
        self.mofkit("prepare", "--table", table, "--cifs", self.folder / "cifs", "--out", CORPUS)

    def predict(self, model):
        return list(csv.DictReader(self.mofkit("predict", model, CORPUS).stdout.splitlines()))

    def versions(self, name):
        found = self.stores.ask_mlflow("model-versions/search", filter=f"name = '{name}'")
        return found.get("model_versions", [])

    def keys(self, prefix=""):
        return [entry.key for entry in self.stores.bucket().objects.filter(Prefix=prefix)]

    def stray_files(self):
        files = [*self.working.iterdir(), *self.node.iterdir()]
        return [file for file in files if file.name != CLUSTER_FILE.name]

    def leaks(self):
        """Each secret that a log, an object in S3 or a database holds, with the place."""
        logs = [*self.folder.glob("*.log"), *self.stores.folder.glob("*.log"), *self.ray_folder.rglob("*")]
        places = {str(file): file.read_bytes() for file in logs if file.is_file()}
        places |= {entry.key: entry.get()["Body"].read() for entry in self.stores.bucket().objects.all()}
        places |= {name: self.stores.dump(name).encode() for name in ("mlflow", "optuna")}
        return [
            (name, place)
            for name, secret in self.stores.secrets.items()
            for place, content in places.items()
            if secret.encode() in content and (name, Path(place).name[:3]) != KEY_ID_IN_S3S_OWN_LOG
        ]


@contextmanager
def remote_project(stores, folder):
    """Its Ray runs in another folder than its commands."""
    with tempfile.TemporaryDirectory(dir="/tmp") as ray_folder:
        project = RemoteProject(stores, folder, Path(ray_folder))
        ports = ("--port", project.port, "--dashboard-port", unused_port())
        command = ("mofkit", "cluster", "--cpus", 2, *ports)
        with background(
            *command, log=folder / "cluster.log", cwd=project.node, env=project.environment
        ) as ray:
            wait_for((project.node / CLUSTER_FILE).exists, ray)
            yield project
