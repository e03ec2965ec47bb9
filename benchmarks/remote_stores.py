"""Run mofkit on real S3, PostgreSQL and MLflow servers, and take MLflow away in mid-training.

Needs the programs of .ci/tools. Exits non-zero at the first check that fails.
"""

import json
import math
import sys
import tempfile
import time
from pathlib import Path

import optuna
import pytest

from benchmarks.rigs.remote_project import MOFS, TINY, RemoteProject, remote_project
from benchmarks.rigs.running import wait_for
from benchmarks.rigs.stores import all_stores
from mofkit.runtime.distributed.local import LOOPBACK

OUTAGE_SECONDS = 60
EPOCHS = 40
QUICK = ("--set", "threads=1", "train.epochs=2")
LONG = ("--set", "threads=1", f"train.epochs={EPOCHS}")


def check(claim: str, holds: bool, evidence: object = "") -> None:
    if not holds:
        sys.exit(f"FAILED  {claim}\n{evidence}")
    print(f"ok  {claim}", flush=True)


def finetune_and_predict(project: RemoteProject) -> None:
    project.prepare()
    project.mofkit("finetune", *TINY, "--name", "plain", *QUICK)
    finite = [math.isfinite(float(row["density"])) for row in project.predict("plain")]
    check("prepare, finetune and predict give a number for every row", finite == [True] * MOFS)
    stored = [any(key.endswith(".safetensors") for key in project.keys(at)) for at in ("runs/", "mlflow/")]
    check("the run's weights and the registered model are in S3", all(stored))


def sweep(project: RemoteProject) -> None:
    # With the password in the address, from where it would leak most easily.
    login = f"optuna:{project.stores.secrets['OPTUNA_DATABASE_PASSWORD']}"
    address = f"{login}@{LOOPBACK}:{project.stores.ports['postgres']}/optuna"
    options = ("--name", "swept", "--trials", 2, "--no-early-stopping", *QUICK)
    project.mofkit("tune", *TINY, *options, MOFKIT_STUDY_URI=f"postgresql://{address}", PGPASSWORD="")
    storage = f"postgresql+psycopg2://{address}"
    states = [trial.state.name for trial in optuna.load_study(study_name=None, storage=storage).trials]
    check("tune keeps two finished trials in PostgreSQL", states == ["COMPLETE"] * 2, states)
    check("tune registers its winner", len(project.versions("swept")) == 1)


def has_file(project: RemoteProject, name: str, file: str) -> bool:
    time.sleep(0.2)
    return any(key.endswith(file) for key in project.keys(f"runs/{name}/"))


def lose_mlflow_in_mid_training(project: RemoteProject, name: str, command: object) -> None:
    wait_for(lambda: has_file(project, name, "/state.safetensors"), command)
    project.stores.kill_mlflow()
    check(f"MLflow is killed while {name} trains", not has_file(project, name, "/weights.safetensors"))


def check_one_whole_run(project: RemoteProject, name: str) -> None:
    ask, versions = project.stores.ask_mlflow, project.versions(name)
    check(f"{name} has one version", len(versions) == 1, versions)
    [record] = [key for key in project.keys(f"runs/{name}/") if key.endswith("/run.json")]
    run_id = versions[0]["run_id"]
    same = json.load(project.stores.bucket().Object(record).get()["Body"])["run_id"] == run_id
    status = ask("runs/get", run_id=run_id)["run"]["info"]["status"]
    curve = ask("metrics/get-history", run_id=run_id, metric_key="val_error", max_results=1000)["metrics"]
    steps = sorted(point["step"] for point in curve)
    whole = same and status == "FINISHED" and steps == list(range(1, EPOCHS + 1))
    check("its run is finished, with each epoch logged once", whole, (status, steps))


def short_outage(project: RemoteProject) -> None:
    with project.in_background("finetune", *TINY, "--name", "patient", *LONG, log="patient.log") as command:
        lose_mlflow_in_mid_training(project, "patient", command)
        killed = time.monotonic()
        time.sleep(OUTAGE_SECONDS)
        project.stores.start_mlflow()
        claim = f"it outlasts the {time.monotonic() - killed:.0f} s until MLflow answers again"
        check(claim, command.wait(600) == 0, command.log.read_text())
    check_one_whole_run(project, "patient")


def outage_beyond_the_retries(project: RemoteProject) -> None:
    arguments = ("finetune", *TINY, "--name", "resumed", *LONG)
    with project.in_background(*arguments, log="resumed.log", MLFLOW_HTTP_REQUEST_MAX_RETRIES="0") as command:
        lose_mlflow_in_mid_training(project, "resumed", command)
        status, said = command.wait(600), command.log.read_text()
    clear = status != 0 and "the same command resumes" in said and "Traceback" not in said
    check("with no retries left it ends in one clear error", clear, said)
    project.stores.start_mlflow()
    said = project.mofkit(*arguments).stderr
    check("the same command trains nothing twice", "resuming from" in said or "Training 1" not in said, said)
    check_one_whole_run(project, "resumed")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as servers,
        tempfile.TemporaryDirectory() as scratch,
        all_stores(Path(servers)) as stores,
        remote_project(stores, Path(scratch)) as project,
    ):
        for part in (finetune_and_predict, sweep, short_outage, outage_beyond_the_retries):
            part(project)
        check("nothing is written to a working folder", not project.stray_files(), project.stray_files())
        leaks = project.leaks()
        check("no secret is in a log, an object in S3, a parameter or a tag", not leaks, leaks)


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as missing_program:
        sys.exit(str(missing_program))
