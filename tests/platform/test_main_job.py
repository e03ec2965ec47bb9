"""The README's chain at tiny size: pretrain as a Ray job, finetune, predict and serve."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import mofkit
from benchmarks.rigs.running import ONE_THREAD, ROOT, post, run, served
from mofkit.tracking.client import client
from tests.data.crystals import as_pymatgen, small_cifs, small_mofs

TINY = ("--preset", "tiny", "--set", "threads=1")
MOF_5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.pcu.cat0"


def run_of(name):
    return client().get_run(client().get_model_version(name, "1").run_id)


@pytest.fixture(scope="module")
def twins(corpus):
    job = (ROOT / "jobs/pretrain.py", "--corpus", "corpus", "--name", "twins", "--workers", 2)
    return run("ray", "job", "submit", "--", *job, *TINY, "epochs=8").stdout


@pytest.fixture(scope="module")
def cgcnn(twins, tmp_path_factory):
    """Trained by a job that brings its own copy of the code, in which the version is marked."""
    upload = tmp_path_factory.mktemp("upload")
    for name in ("jobs", "platform", "models", "data_pipeline"):
        shutil.copytree(ROOT / name, upload / name, ignore=shutil.ignore_patterns("__pycache__", "shipped"))
    loop = upload / "platform/mofkit/training/loop.py"
    loop.write_text(loop.read_text().replace('"mofs_per_second"', '"uploaded_speed"'))
    job = (
        "--corpus",
        "corpus",
        "--target",
        "density",
        "--model",
        "cgcnn",
        "--from",
        "twins",
        "--name",
        "cgcnn",
    )
    run("ray", "job", "submit", "--working-dir", upload, "--", "python", "jobs/finetune.py", *job, *TINY)
    return "cgcnn"


def test_pretraining_learns_and_logs_both_terms(twins):
    curves = {
        name: [point.value for point in client().get_metric_history(run_of("twins").info.run_id, name)]
        for name in ("train_invariance", "train_redundancy", "val_retrieval", "mofs_per_second")
    }
    assert {len(curve) for curve in curves.values()} == {8}
    assert curves["train_invariance"][-1] < curves["train_invariance"][0] / 2
    assert max(curves["val_retrieval"]) >= 0.25
    assert "Registered twins/1" in twins
    assert len(twins.splitlines()) < 40


def test_twins_embed_with_either_encoder_and_predict_nothing(twins, cifs):
    model = mofkit.load("twins")
    assert model.embed([MOF_5, "[Zn]("], "moformer").shape == (2, 32)
    assert np.isfinite(model.embed(next(cifs.iterdir()), "cgcnn")).all()
    with pytest.raises(mofkit.InputError, match="finetune --from"):
        model.predict(MOF_5)


def test_an_uploaded_job_runs_its_own_code_and_its_results_last(cgcnn):
    record = run_of(cgcnn)
    assert record.info.status == "FINISHED"
    assert "uploaded_speed" in record.data.metrics
    assert record.data.metrics["density/mae"] < 0.9 * record.data.metrics["density/guess_mae"]
    assert list(Path("runs/cgcnn").glob("*/*/weights.safetensors"))


def test_mlflow_has_all_that_made_a_model(moformer, corpus):
    record = client().get_run(moformer.run_id)
    assert record.data.params["corpus_hash"] == mofkit.load(moformer.model).bundle.made_from["corpus_hash"]
    assert record.data.params.items() >= {"seed": "0", "model.width": "32", "train.epochs": "15"}.items()
    assert record.data.tags["mofkit.code_version"].startswith(mofkit.__version__)
    folder = Path(client().download_artifacts(moformer.run_id, ""))
    tested = pd.read_csv(folder / "evaluation/test_predictions.csv")
    assert (tested["density"] - tested["density_true"]).abs().mean() == pytest.approx(
        moformer.scores["density/mae"]
    )
    again = mofkit.predict(moformer.model, corpus).set_index("id").loc[tested["id"]]
    np.testing.assert_allclose(again["density"], tested["density"], atol=1e-5)

    logged = yaml.safe_load((folder / "model/MLmodel").read_text())
    assert logged["signature"] and logged["saved_input_example_info"]
    assert all("==" in line for line in (folder / "model/requirements.txt").read_text().splitlines())
    assert not [*folder.rglob("*.pkl"), *folder.rglob("*.pt")]


def test_from_fixes_the_sizes_and_extends_the_vocabulary(twins, corpus):
    new = pd.read_parquet(corpus / "index.parquet").dropna()[:60]
    new["mofid"] = "[Pu]." + new["mofid"]
    new.assign(length=new["mofid"].str.len()).drop(columns="group").to_csv("new.csv", index=False)
    mofkit.prepare(table="new.csv", out="new")
    options = {"corpus": "new", "target": "length", "pretrained": "twins", "model": "moformer", "name": "new"}
    with pytest.raises(mofkit.InputError, match=r"fixes model\.width at 32"):
        mofkit.finetune(**options, set={"width": 64})
    trained = mofkit.finetune(**options, preset="cpu", set={"epochs": 1, "threads": 1})
    old, tuned = (mofkit.load(name).bundle.blueprint for name in ("twins", trained.model))
    assert tuned.models["moformer"]["width"] == 32
    assert tuned.tokens == [*old.tokens, *tuned.tokens[len(old.tokens) :]]
    assert "[Pu]" in set(tuned.tokens) - set(old.tokens)


def test_the_same_command_again_registers_nothing_new(moformer, corpus):
    again = mofkit.finetune(
        corpus=corpus, target="density", unit="g/cm³", model="moformer", name="moformer", **ONE_THREAD
    )
    assert (again.model, again.run_id) == (moformer.model, moformer.run_id)


def test_structures_files_and_text_give_the_same_numbers(cgcnn, cifs):
    texts, model = small_cifs(3, 70), mofkit.load(cgcnn)
    expected = model.predict([cifs / f"{name}.cif" for name in texts])
    assert expected["id"].tolist() == list(texts)
    for inputs in (list(texts.values()), [as_pymatgen(mof) for mof in small_mofs(3, 70)]):
        np.testing.assert_allclose(model.predict(inputs)["density"], expected["density"], atol=1e-5)
    assert "no CIF" in model.predict([MOF_5, *texts.values()])["error"][0]


def test_http_the_command_line_and_python_agree(project, ensemble, cifs, tmp_path):
    files = sorted(cifs.iterdir())[:3]
    texts = [files[0].read_text(), "data_bad\n_cell_length_a 5\n", files[1].read_text(), str(files[2])]
    table = pd.DataFrame({"id": ["a", "bad", "007", "path"], "cif": texts, "largest_cavity_diameter": 5.0})
    table.to_parquet(tmp_path / "rows.parquet")

    in_python = mofkit.load(ensemble.model).predict(table)
    printed = run("mofkit", "predict", ensemble.model, tmp_path / "rows.parquet").stdout
    with served(f"models:/{ensemble.model}", project) as address:
        answer = post(address, table)
        too_many = post(address, pd.DataFrame({"mofid": [MOF_5] * 10_001}))
    assert (too_many.status_code, "10,000 rows" in too_many.text) == (400, True)

    assert in_python["error"].notna().tolist() == [False, True, False, True]
    numbers = in_python.select_dtypes("float").columns
    assert len(numbers) == 8
    for other in (
        pd.read_csv(io.StringIO(printed), dtype={"id": str}),
        pd.DataFrame(answer.json()["predictions"]),
    ):
        assert other.columns.tolist() == in_python.columns.tolist()
        assert other["id"].tolist() == table["id"].tolist()
        assert other["error"].dropna().tolist() == in_python["error"].dropna().tolist()
        np.testing.assert_allclose(other[numbers].astype(float), in_python[numbers], atol=1e-5)
