"""The built wheel, installed outside the checkout, prepares, trains, predicts and serves."""

import io
import sys
import tempfile
import zipfile

import pandas as pd
import pytest

from tests.platform.running import ROOT, environment, post, run, served

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT)
    return next(folder.iterdir())


def test_the_wheel_holds_the_shipped_models_within_25_mb(wheel):
    shipped = [file for file in zipfile.ZipFile(wheel).infolist() if "/shipped/" in file.filename]
    cards = {file.filename.split("/")[2] for file in shipped if file.filename.endswith("CARD.md")}
    assert cards == {"qmof-bandgap", "hmof-uptake", "topology", "mofkit-twins"}
    assert sum(file.file_size for file in shipped) <= 25e6


def test_the_readmes_steps_with_the_installed_wheel(wheel, cifs, labels, tmp_path):
    site = tmp_path / "site"
    run(*PIP, "install", "--no-deps", "--target", site, wheel)
    labels.to_excel(tmp_path / "labels.xlsx", index=False)
    (tmp_path / "cifs").symlink_to(cifs)
    with tempfile.TemporaryDirectory(dir="/tmp") as ray_folder:
        env = environment(PYTHONPATH=site, RAY_TMPDIR=ray_folder)
        where = "import mofkit, mofkit_data, mofkit_models; print(mofkit, mofkit_data, mofkit_models)"
        assert run(sys.executable, "-c", where, env=env).stdout.count(str(site)) == 3
        readme = (ROOT / "README.md").read_text()
        for step in ("prepare", "finetune", "report", "predict void"):
            [line] = [line for line in readme.splitlines() if line.startswith(f"    mofkit {step} ")]
            quick = " --preset tiny" * (step == "finetune")
            printed = run("sh", "-c", line + quick, cwd=tmp_path, env=env).stdout
    first = pd.read_csv(io.StringIO(printed)).iloc[0]
    assert (tmp_path / "report.html").exists()
    with served("models:/void/1", tmp_path, env) as address:
        answer = post(address, pd.DataFrame({"cif": [(cifs / f"{first['id']}.cif").read_text()]}))
    assert answer.json()["predictions"][0]["void_fraction"] == pytest.approx(first["void_fraction"], abs=1e-5)
