"""mofkit on real S3, PostgreSQL and MLflow servers, started as compose.yaml starts them."""

import math
import sys

import pytest
import requests

from benchmarks.rigs.recipes import program
from benchmarks.rigs.remote_project import MOFS, TINY, remote_project
from benchmarks.rigs.running import run
from benchmarks.rigs.stores import BUCKET, all_stores
from mofkit import InputError
from mofkit.runtime.storage import Location

READ_WHILE_REPLACED = f"""
import itertools, threading
from mofkit.runtime.storage import Location

file, done = Location.of("s3://{BUCKET}/replaced.json"), threading.Event()
file.write_json([])

def replace():
    for length in itertools.takewhile(lambda _: not done.wait(0.01), itertools.count()):
        file.write_json([0] * length)

threading.Thread(target=replace).start()
try:
    while len(file.read_json()) < 40:
        pass
finally:
    done.set()
"""


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with all_stores(tmp_path_factory.mktemp("stores")) as started:
        yield started


def test_each_store_wants_its_own_password(stores):
    models = f"{stores.address('mlflow')}/api/2.0/mlflow/registered-models/search"
    assert requests.get(models, timeout=60).status_code == 401
    assert requests.get(models, auth=("admin", "mistyped"), timeout=60).status_code == 401
    stores.ask_mlflow("registered-models/search")
    assert requests.get(f"{stores.address('s3')}/{BUCKET}", timeout=60).status_code == 403

    def enters(database, **changes):
        login = (program("psql"), "--no-password", "--username=optuna", "--command=", database)
        return not run(*login, env=stores.environment("ray-head") | changes, check=False).returncode

    assert enters("optuna")
    assert not enters("optuna", PGPASSWORD="mistyped")
    assert not enters("mlflow")


def test_a_file_that_is_being_replaced_is_read_whole(stores):
    run(sys.executable, "-c", READ_WHILE_REPLACED, env=stores.environment("ray-head"))


def test_prepare_finetune_and_predict_leave_nothing_on_disk_and_no_secret(stores, tmp_path):
    with remote_project(stores, tmp_path) as project:
        project.prepare()
        project.mofkit("finetune", *TINY, "--name", "remote", "--set", "threads=1", "train.epochs=2")
        rows = project.predict("remote")
        assert len(rows) == MOFS and all(math.isfinite(float(row["density"])) for row in rows)
        for folder in ("runs/remote/", "mlflow/"):
            assert any(key.endswith(".safetensors") for key in project.keys(folder))
        assert project.stray_files() == []
        assert project.leaks() == []


@pytest.mark.parametrize(("endpoint", "disabled"), [("http://127.0.0.1:8333", "true"), ("", "None")])
def test_only_amazons_s3_may_take_keys_from_the_metadata_address(endpoint, disabled):
    """The variable is what pyarrow and boto3 both obey. Neither is called here."""
    script = "import os, mofkit.runtime.project; print(os.environ.get('AWS_EC2_METADATA_DISABLED'))"
    assert run(sys.executable, "-c", script, env={"AWS_ENDPOINT_URL": endpoint}).stdout.strip() == disabled


@pytest.mark.parametrize("place", ["s3://", "s3://key:hunter2@bucket/runs"])
def test_a_wrong_place_in_s3_is_refused_without_repeating_it(place):
    with pytest.raises(InputError, match="BUCKET/PATH") as refusal:
        Location.of(place)
    assert "hunter2" not in str(refusal.value)
