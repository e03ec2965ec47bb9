"""Write the hMOF rows that the GPU benchmarks read: `python -m benchmarks.speed.sample SAMPLE.parquet`."""

import argparse
import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.crystal.cif import read_cif
from mofkit_data.elements import element_features
from mofkit_data.mof import MOF
from mofkit_data.sources import CifFile, cif_files
from mofkit_data.views import view

MOFS = 512
VIEWS = {"tokens": {}, "crystal_graph": {}, "bond_graph": {"source": "mofid"}, "blocks": {}}


def _by_id(table: Path) -> dict[str, dict]:
    return {row["id"]: row for row in csv.read_csv(table).to_pylist()}


def first_files(data: Path, count: int) -> list[CifFile]:
    """QMOF's first MOFs that have a MOFid. Its ids are hashes, so these are as good as random."""
    known = _by_id(data / "qmof/gaps_mofid.csv")
    return list(
        islice((file for file in cif_files(data / "qmof/structures.tar.xz") if file.id in known), count)
    )


def write_cifs(data: Path, count: int, folder: Path) -> list[CifFile]:
    """The first files, as `cifs` and `labels.csv`."""
    files, labels = first_files(data, count), csv.read_csv(data / "qmof/gaps_mofid.csv")
    (folder / "cifs").mkdir()
    for file in files:
        (folder / "cifs" / f"{file.id}.cif").write_bytes(file.content)
    csv.write_csv(labels.filter(pc.field("id").isin([file.id for file in files])), folder / "labels.csv")
    return files


def write_qmof(data: Path, out: Path) -> None:
    _write(first_files(data, MOFS), _by_id(data / "qmof/gaps_mofid.csv"), "band_gap", out)


def write_hmof(data: Path, out: Path) -> None:
    """Hypothetical MOFs are nearly all of the paper's corpus, and are larger than QMOF's."""
    known = _by_id(data / "hmof/uptakes.csv")
    files = islice(cif_files(data / "hmof/structures/part-0.tar.xz"), 0, None, len(known) // MOFS)
    _write(list(files)[:MOFS], known, "CO2_2.5", out)


def _write(files: Sequence[CifFile], known: dict[str, dict], label: str, out: Path) -> None:
    mofs = [MOF(read_cif(file.content), parse_mofid(known[file.id]["mofid"])) for file in files]
    views = {name: view(name, **settings) for name, settings in VIEWS.items()}
    columns = {name: each.column([each.compute(mof) for mof in mofs]) for name, each in views.items()}
    columns["atoms"] = [len(mof.structure) for mof in mofs]
    columns["label"] = [known[file.id][label] for file in files]
    # The element features travel with the rows, so that a bare GPU machine needs no pymatgen.
    table = pa.table(columns, metadata={"elements": json.dumps(element_features())})
    parquet.write_table(table, out, compression="zstd")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    write_hmof(options.data, options.sample)
