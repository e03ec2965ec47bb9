"""One project for all tests: a real cluster, a real MLflow store, a small corpus and tiny models."""

import tempfile
from pathlib import Path

import pytest

import mofkit
from benchmarks.rigs.running import ONE_THREAD, background, unused_port, wait_for
from mofkit.runtime.distributed.local import CLUSTER_FILE
from mofkit_data import core_mof
from tests.data.crystals import small_cifs
from tests.platform.corpora import project_without_ray

MOFS = 240


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """The working folder, with `mofkit cluster` up in it. Four CPUs let three workers run on any machine."""
    folder = tmp_path_factory.mktemp("project")
    # Ray's sockets need a short path.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir="/tmp") as ray_folder:
        patch.chdir(folder)
        patch.setenv("RAY_TMPDIR", ray_folder)
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MOFKIT_STORAGE", "MOFKIT_STUDY_URI"):
            patch.delenv(name, raising=False)
        ports = ("--port", unused_port(), "--dashboard-port", unused_port())
        with background("mofkit", "cluster", "--cpus", 4, *ports, log=folder / "cluster.log") as cluster:
            wait_for(CLUSTER_FILE.exists, cluster)
            yield folder
            import ray

            ray.shutdown()


@pytest.fixture
def laptop(tmp_path):
    """A working folder with no cluster. Training there saves the five processes of a Ray Train run."""
    with project_without_ray(tmp_path):
        yield tmp_path


@pytest.fixture(scope="session")
def cifs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cifs")
    for name, text in small_cifs(MOFS, 70).items():
        (folder / f"{name}.cif").write_text(text)
    return folder


@pytest.fixture(scope="session")
def labels(cifs):
    """CoRE MOF's own labels for `cifs`, a `split`, and `sparse_density`, with every third row blank."""
    table = core_mof.labels().to_pandas()
    table = table[table["id"].isin([file.stem for file in cifs.iterdir()])].reset_index(drop=True)
    table["split"] = [("test", "val", *["train"] * 4)[row % 6] for row in range(len(table))]
    table["sparse_density"] = table["density"].where(table.index % 3 != 2)
    return table


@pytest.fixture(scope="session")
def corpus(project, cifs, labels):
    labels.to_csv("labels.csv", index=False)
    mofkit.prepare(table="labels.csv", cifs=cifs, out="corpus")
    return Path("corpus").absolute()


@pytest.fixture(scope="session")
def moformer(corpus):
    """What `finetune` returns for a MOFormer that predicts `density`."""
    return mofkit.finetune(
        corpus=corpus, target="density", unit="g/cm³", model="moformer", name="moformer", **ONE_THREAD
    )


@pytest.fixture(scope="session")
def ensemble(corpus):
    """Two BondNets with two targets, one of them with blanks, and an extra input."""
    return mofkit.finetune(
        corpus=corpus,
        target=["void_fraction", "sparse_density"],
        features="largest_cavity_diameter",
        split_column="split",
        ensemble=2,
        minimum=0,
        name="ensemble",
        **ONE_THREAD,
    )


@pytest.fixture(scope="session")
def classifier(corpus):
    """Trees that tell whether a MOF has an open metal site."""
    return mofkit.finetune(
        corpus=corpus,
        target="has_open_metal_site",
        task="classification",
        model="fingerprint-xgb",
        name="classifier",
        **ONE_THREAD,
    )
