"""The inputs on which the commands are timed. No row is repeated."""

from dataclasses import astuple, dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from rdkit import Chem, rdBase

from mofkit_data import core_mof
from mofkit_data.sources import cif_files

CORE_MOFS, LINKERS, LABELLED = 12_020, 500, 200
CARBOXYLATE = Chem.MolFromSmarts("C(=O)[O-]")


@dataclass(frozen=True)
class Sizes:
    mofids: int
    cifs: int
    few: int
    """For the commands that take many times longer for each MOF."""


SAMPLE, FULL = Sizes(5_000, 600, 40), Sizes(18_000, CORE_MOFS, 1_000)


def written(data: Path, sizes: Sizes, work: Path) -> Path:
    """Their folder, which later runs use again."""
    folder = work / f"speed-inputs-{'-'.join(map(str, astuple(sizes)))}"
    if not (folder / "labels.csv").exists():
        _write_cifs(sizes, folder)
        _write_mofids(data, sizes, folder)
        # Of which `suggest` ranks the rows without a label.
        gaps = pd.read_csv(data / "qmof/gaps_mofid.csv").drop_duplicates("mofid")[["id", "mofid", "band_gap"]]
        gaps[:LABELLED].to_csv(folder / "few-labels.csv", index=False)
        gaps.assign(band_gap=gaps["band_gap"][:LABELLED])[: 10 * LABELLED].to_csv(
            folder / "pool.csv", index=False
        )
        gaps[LABELLED : LABELLED + sizes.mofids // 5].to_csv(folder / "labels.csv", index=False)
    return folder


def _write_cifs(sizes: Sizes, folder: Path) -> None:
    """Spread evenly over CoRE MOF."""
    files = [*islice(cif_files(core_mof.archive()), 0, None, CORE_MOFS // sizes.cifs)][: sizes.cifs]
    for name, count in {"cifs": sizes.cifs, "few-cifs": sizes.few, "one-cif": 1}.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for file in files[:: len(files) // count][:count]:
            (folder / name / f"{file.id}.cif").write_bytes(file.content)


def _write_mofids(data: Path, sizes: Sizes, folder: Path) -> None:
    """hMOF's, and their linkers alone as chemprop can read them."""
    table = pd.read_csv(data / "hmof/uptakes.csv").drop_duplicates("mofid").sample(frac=1, random_state=0)
    for name, count in {"all-mofids": FULL.mofids, "mofids": sizes.mofids, "one-mofid": 1}.items():
        table[["id", "mofid"]][:count].to_csv(folder / f"{name}.csv", index=False)
    with rdBase.BlockLogs():
        blocks = (mofid.partition("&&")[0].split(".") for mofid in table["mofid"][: sizes.mofids])
        linkers = [{part: mol for part in own if (mol := _linker(part))} for own in blocks]
    pd.DataFrame({"smiles": [*map(".".join, filter(None, linkers))]}).assign(
        label=lambda rows: rows["smiles"].str.len()
    ).to_csv(folder / "smiles.csv", index=False)
    acids = {
        Chem.MolToSmiles(mol)
        for own in linkers
        for mol in own.values()
        if len(mol.GetSubstructMatches(CARBOXYLATE)) == 2
    }
    chosen = pd.Series(sorted(acids), name="smiles").sample(frac=1, random_state=0)
    for name, count in {"linkers": LINKERS, "one-linker": 1}.items():
        chosen[:count].to_csv(folder / f"{name}.csv", index=False)
    for name, count in {"few-blocks": sizes.few, "one-block": 1}.items():
        ("Zn4O." + chosen[:count]).rename("mofid").to_csv(folder / f"{name}.csv", index=False)


def _linker(block: str) -> Chem.Mol | None:
    mol = Chem.MolFromSmiles(block)
    return mol if mol and any(atom.GetAtomicNum() == 6 for atom in mol.GetAtoms()) else None
