"""Corpora of MOFids and labels, written without Ray for the tests that train nothing."""

import hashlib
from contextlib import contextmanager
from itertools import product

import pandas as pd
import pyarrow as pa
import pytest

from mofkit.config.options import Finetune
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.problem import labelled_problem
from mofkit.runtime.storage import Location

METALS = [
    "Zn",
    "Cu",
    "Cd",
    "Co",
    "Ni",
    "Mn",
    "Fe",
    "Mg",
    "Ca",
    "Sr",
    "Ba",
    "Ag",
    "Al",
    "In",
    "Zr",
    "La",
    "Ce",
    "Eu",
    "Tb",
    "Y",
]
NETS = [
    "pcu",
    "dia",
    "sql",
    "hcb",
    "fcu",
    "nbo",
    "rna",
    "tbo",
    "bcu",
    "srs",
    "ths",
    "cds",
    "acs",
    "lvt",
    "pts",
    "qtz",
]


def made_up_mofs(count):
    """Distinct MOFs of many metals, scaffolds and nets, with a label `y`."""
    linkers = [
        f"[O-]C(=O){'C' * arm}C1{'C' * ring}C1C(=O)[O-]" for arm, ring in product(range(4), range(1, 24))
    ]
    blocks = pd.Series([f"[{metal}].{linker}" for metal, linker in product(METALS, linkers)])
    table = pd.DataFrame({"mofid": blocks.sample(count, random_state=0).to_numpy()})
    table["mofid"] += [f" MOFid-v1.{NETS[row % len(NETS)]}.cat0" for row in range(count)]
    return table.assign(id=[f"mof{row}" for row in range(count)], y=table["mofid"].str.len() / 10)


@contextmanager
def project_without_ray(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MOFKIT_STORAGE"):
            patch.delenv(name, raising=False)
        yield


def corpus_of(folder, table):
    location, texts = Location.of(folder), table.astype("string")
    index = texts[["id", "mofid"]].assign(group=table["mofid"].fillna(table["id"]).factorize()[0])
    labels = texts.set_index("id").drop(columns="mofid").reset_index()
    for name, part in {"index": index, "labels": labels}.items():
        (location / f"{name}.parquet").write_table(pa.table(part.replace({pd.NA: None}).to_dict("list")))
    manifest = {"format": 1, "shards": [len(table)], "with_structure": 0, "with_mofid": len(table)}
    (location / "manifest.json").write_json(
        manifest | {"hash": hashlib.sha256(table.to_csv().encode()).hexdigest()}
    )
    return Corpus(folder)


def problem_of(folder, table, **options):
    chosen = Finetune(corpus=folder, name="made-up", **{"target": "y"} | options)
    return labelled_problem(corpus_of(folder, table), chosen)
