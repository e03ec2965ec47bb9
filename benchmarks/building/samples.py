"""MOFs to build again, each as its `id`, its `mofid` and the file of its `original`."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import mofkit
from mofkit_data import core_mof
from mofkit_data.sources import cif_files

SIZE, CORE_SIZE = 500, 200
# Blocks as a chemist would type them, and the crystal in CoRE MOF 2019.
KNOWN = {
    "MOF-5": ("Zn4O.BDC&&pcu", "EDUSIF_clean"),
    "MOF-177": ("Zn4O.BTB&&qom", "ERIRIG_auto"),
    "HKUST-1": ("Cu-paddlewheel.BTC&&tbo", "FIQCEN_clean"),
    "MOF-505": ("Cu-paddlewheel.BPTC&&nbo,fof", "LASYOU_clean"),
    "MOF-14": ("Cu-paddlewheel.BTB&&pto.cat1", "QOWQUO_manual"),
    "DMOF-1": ("Zn-paddlewheel.BDC.DABCO&&pcu", "WAFKIY_clean"),
    "UiO-66": ("Zr6.BDC&&fcu", "RUBTAK01_SL"),
    "ZIF-8": ("Zn.mIM&&sod", "OFERUN_clean"),
    "MIL-53": ("Al-rod.BDC&&rna", "SABVUN_clean_h_min"),
    "MOF-74": ("Zn.DOBDC&&etb", "COKNAT_clean"),
}


def hmof(data: Path, folder: Path) -> pd.DataFrame:
    """With the published MOFids. All of hMOF's rods are of vanadium."""
    rows = pd.read_csv(data / "hmof/uptakes.csv").query("split1 == 'test'")
    rows = rows[~rows["mofid"].str.contains("[V", regex=False)].sample(SIZE, random_state=0)
    return rows.assign(original=_extracted(data / "hmof/structures/part-0.tar.xz", rows["id"], folder))


def tobacco(data: Path, folder: Path) -> pd.DataFrame:
    rows = pd.read_csv(data / "tobacco/labels.csv").query("split == 'test'").sample(SIZE, random_state=0)
    return _identified(
        rows.assign(original=_extracted(data / "tobacco/structures.tar.xz", rows["id"], folder))
    )


def core(data: Path, folder: Path) -> pd.DataFrame:
    """Synthesised MOFs of any kind that have a named net."""
    rows = (
        pd.read_csv(data / "core/adsorption.csv")
        .query("split == 'test'")
        .sample(2 * CORE_SIZE, random_state=0)
    )
    rows = _identified(rows.assign(original=_extracted(core_mof.archive(), rows["id"], folder)))
    return rows[rows["mofid"].notna() & ~rows["mofid"].str.contains("v1.UNKNOWN.", regex=False)].head(
        CORE_SIZE
    )


def known(data: Path, folder: Path) -> pd.DataFrame:
    mofids, codes = zip(*KNOWN.values(), strict=True)
    return pd.DataFrame(
        {"id": list(KNOWN), "mofid": mofids, "original": _extracted(core_mof.archive(), codes, folder)}
    )


SAMPLES = {"hMOF": hmof, "ToBaCCo": tobacco, "CoRE": core, "known": known}


def densities(files: Iterable[str]) -> np.ndarray:
    return mofkit.describe(list(files))["density"].to_numpy()


def _identified(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(mofid=mofkit.identify(rows["original"].tolist())["mofid"].to_numpy())


def _extracted(archive: Path, ids: Iterable[str], folder: Path) -> list[str]:
    paths = {name: folder / f"{name}.cif" for name in ids}
    if missing := {name for name, path in paths.items() if not path.exists()}:
        folder.mkdir(parents=True, exist_ok=True)
        for file in cif_files(archive):
            if (name := file.id.rpartition("/")[2]) in missing:
                paths[name].write_bytes(file.content)
    return [str(path) for path in paths.values()]
