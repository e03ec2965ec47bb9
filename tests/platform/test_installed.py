"""The built wheel, installed outside the checkout, runs the README's steps and stays on loopback."""

import json
import re
import sys
import tempfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pandas as pd
import pytest

from benchmarks.rigs.running import ROOT, environment, run
from mofkit.tracking.finding import shipped_models
from tests.platform.tracing import traced

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
STEPS = ("mofkit prepare", "mofkit finetune", "mofkit report", "mofkit predict co2", "mlflow models serve")
SCRIPT = """
until_listening() {{ until ss -Hltn "sport = $1" | grep -q .; do kill -0 $2; sleep 0.5; done; }}
{0}
mofkit cluster & cluster=$!
trap 'kill $cluster $ui $server 2>/dev/null || true' EXIT
until [ -e .mofkit-cluster.json ]; do kill -0 $cluster; sleep 0.5; done
ray job submit -- true
{1} --preset tiny --workers 2 --set epochs=2 pores=false
kill $cluster
{2}
{3} > predicted.csv
mofkit ui & ui=$!
until_listening 5050 $ui
kill $ui
mkdir 'moved %20?#' && mv mlflow.db mlruns 'moved %20?#'
(cd 'moved %20?#' && exec {4}) & server=$!
until_listening 5000 $server
curl --silent --noproxy '*' --json @request.json http://127.0.0.1:5000/invocations > answer.json
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT)
    return next(folder.iterdir())


def test_the_wheel_holds_the_shipped_models_within_45_mb(wheel):
    shipped = [file for file in zipfile.ZipFile(wheel).infolist() if "/shipped/" in file.filename]
    cards = {file.filename.split("/")[2] for file in shipped if file.filename.endswith("CARD.md")}
    assert cards == set(shipped_models()) > {"qmof-bandgap", "uptake", "topology", "mofkit-base"}
    assert sum(file.file_size for file in shipped) <= 45e6


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    files = {
        file.relative_to(package.parent).as_posix()
        for package in map(ROOT.joinpath, PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == files


def test_every_library_that_the_wheel_imports_is_a_dependency(wheel):
    archive, providers = zipfile.ZipFile(wheel), packages_distributions()
    code = "\n".join(archive.read(name).decode() for name in archive.namelist() if name.endswith(".py"))
    imported = set(re.findall(r"^ *(?:from (?=\S+ import )|import (?=\S+(?: as \w+)?$))(\w+)", code, re.M))
    libraries = {name for name in imported - sys.stdlib_module_names if not name.startswith("mofkit")}
    declared = {re.split(r"[^\w-]", line)[0] for line in PROJECT["project"]["dependencies"]}
    assert "torch" in libraries
    for library in libraries:
        assert declared & {name.lower().replace("_", "-") for name in providers[library]}, library


@pytest.fixture(scope="module")
def project_of_a_new_user(wheel, cifs, labels, tmp_path_factory):
    """Its folder, its network calls, and those of them that leave loopback."""
    folder, site = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("site")
    run(*PIP, "install", "--no-deps", "--target", site, wheel)
    where = "import mofkit, mofkit_data, mofkit_models; print(mofkit, mofkit_data, mofkit_models)"
    assert run(sys.executable, "-c", where, env=environment(PYTHONPATH=site)).stdout.count(str(site)) == 3

    labels[:80].rename(columns={"pore_volume": "co2"}).to_excel(folder / "labels.xlsx", index=False)
    (folder / "cifs").symlink_to(cifs)
    rows = [{"id": file.stem, "cif": file.read_text()} for file in sorted(cifs.iterdir())[:3]]
    (folder / "request.json").write_text(json.dumps({"dataframe_records": rows}))
    readme = (ROOT / "README.md").read_text().splitlines()
    lines = [next(line for line in readme if line.startswith(f"    {step} ")).split("#")[0] for step in STEPS]
    # Too long for a socket, as on many clusters.
    with tempfile.TemporaryDirectory("long" * 20) as temporary:
        return folder, *traced(
            SCRIPT.format(*lines), folder, PYTHONPATH=site, TMPDIR=temporary, RAY_TMPDIR=temporary
        )


def test_the_readmes_steps_prepare_train_report_predict_and_serve_after_a_move(project_of_a_new_user):
    folder, _, _ = project_of_a_new_user
    assert "co2" in (folder / "report.html").read_text()
    served = pd.DataFrame(json.loads((folder / "answer.json").read_text())["predictions"])
    printed = pd.read_csv(folder / "predicted.csv", index_col="id")["co2"]
    assert served["co2"].tolist() == pytest.approx(printed[served["id"]].tolist(), abs=1e-5)


def test_nothing_listens_beyond_loopback_or_asks_for_an_outside_address(project_of_a_new_user):
    _, calls, outside = project_of_a_new_user
    assert sum("listen(" in call for call in calls) > 20
    assert outside == []


def test_the_trace_notices_both_faults(tmp_path):
    faults = (
        "import socket as s; s.create_server(('', 0)); s.socket(type=s.SOCK_DGRAM).connect(('192.0.2.9', 9))"
    )
    _, outside = traced(f'{sys.executable} -c "{faults}"', tmp_path)
    assert ["listen(" in outside[0], "192.0.2.9" in outside[1]] == [True, True]
