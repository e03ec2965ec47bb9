"""A band gap model's error on CoRE MOF's experimental copies of QMOF structures, and on the relaxed ones."""

import argparse
import re
import sys
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

import mofkit
from mofkit_data import core_mof
from mofkit_data.crystal.cif import read_cif
from mofkit_data.sources import cif_files

ALLOWED_LOSS = 0.08  # eV
# As in QMOF's TUNJOD_FSR and core_TUNJOD01_freeONLY, and CoRE MOF's TUNJOD_clean.
CSD_CODE = re.compile(r"^(?:core_)?([A-Z]{6}(?:\d\d)?)(?:_|$)")


def with_codes(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table.assign(code=table[name].str.extract(CSD_CODE, expand=False)).dropna(subset="code")


def pairs(qmof: Path, part: str) -> pd.DataFrame:
    """Each relaxed structure's `id` and `band_gap`, with the id of its first `copy`."""
    gaps = pd.read_csv(qmof / "gaps_all.csv")
    copies = core_mof.labels().select(["id"]).rename_columns(["copy"]).to_pandas().sort_values("copy")
    first_copies = with_codes(copies, "copy").drop_duplicates("code")
    return with_codes(gaps[gaps["split1"] == part], "name").merge(first_copies, on="code")


def texts(source: Path, ids: Collection[str]) -> list[str]:
    wanted = set(ids)
    found = {file.id: file.content.decode() for file in cif_files(source) if file.id in wanted}
    return [found[name] for name in ids]


def composition(cif: str) -> np.ndarray:
    """Hydrogen aside. CoRE MOF removes bound solvent too, which makes some copies other compounds."""
    counts = np.bincount(read_cif(cif).numbers, minlength=119)[2:]
    return counts / counts.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="qmof-bandgap")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder with qmof/")
    parser.add_argument("--part", choices=["test", "val"], default="test", help="the rows of split1")
    options = parser.parse_args()

    model = mofkit.load(options.model)
    table = pairs(options.data / "qmof", options.part)
    relaxed = texts(options.data / "qmof/structures.tar.xz", table["id"])
    copies = texts(core_mof.archive(), table["copy"])
    of_relaxed, of_copies = model.predict(relaxed), model.predict(copies)
    errors = pd.DataFrame({"relaxed": of_relaxed["band_gap"], "copy": of_copies["band_gap"]})
    errors = errors.astype(float).sub(table["band_gap"], axis=0).abs().dropna()
    alike = [np.allclose(composition(relaxed[row]), composition(copies[row])) for row in errors.index]
    groups = {
        "All copies": errors,
        "... that are in domain": errors[of_copies["in_domain"][errors.index].astype(bool)],
        "... with the same heavy atoms": errors[alike],
    }

    print(f"{len(table)} of split1's {options.part} rows have a copy; {len(errors)} pairs were predicted.\n")
    print(f"| MAE in eV | pairs | relaxed | experimental | difference | within {ALLOWED_LOSS} |")
    print("| --- " * 6 + "|")
    for name, group in groups.items():
        before, after = group.mean()
        verdict = "yes" if after - before <= ALLOWED_LOSS else "no"
        print(f"| {name} | {len(group)} | {before:.3f} | {after:.3f} | {after - before:+.3f} | {verdict} |")


if __name__ == "__main__":
    try:
        main()
    except (mofkit.InputError, FileNotFoundError) as error:
        sys.exit(str(error))
