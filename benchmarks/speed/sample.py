"""Write the QMOF rows that the model benchmarks read: `python -m benchmarks.speed.sample SAMPLE.parquet`."""

import argparse
import json
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from mofkit_data.cif import read_cif
from mofkit_data.elements import element_features
from mofkit_data.mof import MOF
from mofkit_data.mofid import parse_mofid
from mofkit_data.sources import CifFile, cif_files
from mofkit_data.views import view

MOFS = 512


def _labelled(data: Path) -> dict[str, dict]:
    return {row["id"]: row for row in csv.read_csv(data / "qmof/gaps_mofid.csv").to_pylist()}


def first_files(data: Path, count: int) -> list[CifFile]:
    """The archive's first MOFs that have a MOFid. QMOF's ids are hashes, so these are as good as random."""
    known = _labelled(data)
    return list(
        islice((file for file in cif_files(data / "qmof/structures.tar.xz") if file.id in known), count)
    )


def write_sample(data: Path, out: Path) -> None:
    known, files = _labelled(data), first_files(data, MOFS)
    mofs = [MOF(read_cif(file.content), parse_mofid(known[file.id]["mofid"])) for file in files]
    views = {name: view(name) for name in ("tokens", "crystal_graph")}
    columns = {name: each.column([each.compute(mof) for mof in mofs]) for name, each in views.items()}
    columns["atoms"] = [len(mof.structure) for mof in mofs]
    columns["band_gap"] = [known[file.id]["band_gap"] for file in files]
    # The element features travel with the rows, so that a bare GPU machine needs no pymatgen.
    table = pa.table(columns, metadata={"elements": json.dumps(element_features())})
    parquet.write_table(table, out, compression="zstd")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    write_sample(options.data, options.sample)
