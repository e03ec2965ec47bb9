"""The inputs on which the commands are timed. No row is repeated."""

import shutil
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from rdkit import Chem, rdBase

from mofkit_data import core_mof
from mofkit_data.sources import cif_files

CORE_MOFS, LABELLED, PRETRAINED = 12_020, 200, 40
CARBOXYLATE = Chem.MolFromSmarts("C(=O)[O-]")


class Sizes(NamedTuple):
    name: str
    mofids: int = 3_000
    most_mofids: int = 18_000
    """For the gain from further cores, which a start would hide."""
    repeated_mofids: int = 100_000
    labels: int = 1_000
    linkers: int = 500
    requests: int = 240
    cifs: int = 600
    few: int = 16
    """For the commands that take many times longer for each MOF."""
    repeats: int = 1
    """Of the slowest training steps and epochs."""


SAMPLE = Sizes("sample")
FULL = Sizes("full", 18_000, labels=5_000, cifs=CORE_MOFS, few=1_000, repeats=3)
SMOKE = Sizes("smoke", 120, 400, repeated_mofids=400, labels=60, linkers=4, requests=16, cifs=8, few=2)


def written(data: Path, sizes: Sizes, work: Path) -> Path:
    """Their folder, which later runs use again."""
    folder = work / f"speed-{sizes.name}"
    if not (done := folder / "sizes.txt").exists() or done.read_text() != str(sizes):
        shutil.rmtree(folder, ignore_errors=True)
        _write_cifs(sizes, folder)
        _write_mofids(data, sizes, folder)
        _write_labels(data, sizes, folder)
        done.write_text(str(sizes))
    return folder


def label_tables(sizes: Sizes) -> dict[str, tuple[slice, int]]:
    """The rows of QMOF in each, and how many of them keep their label."""
    return {
        "few-labels": (slice(LABELLED), LABELLED),
        "held-out": (slice(LABELLED, 2 * LABELLED), LABELLED),
        "labels": (slice(LABELLED, LABELLED + sizes.labels), sizes.labels),
        "few-candidates": (slice(2 * LABELLED), LABELLED),
        "candidates": (slice(LABELLED + sizes.labels), LABELLED),
    }


def _write_labels(data: Path, sizes: Sizes, folder: Path) -> None:
    gaps = pd.read_csv(data / "qmof/gaps_mofid.csv").drop_duplicates("mofid")[["id", "mofid", "band_gap"]]
    for name, (rows, labelled) in label_tables(sizes).items():
        table = gaps[rows]
        table.assign(band_gap=table["band_gap"][:labelled]).to_csv(folder / f"{name}.csv", index=False)


def _write_cifs(sizes: Sizes, folder: Path) -> None:
    """Spread evenly over CoRE MOF."""
    counts = {"cifs": sizes.cifs, "few-cifs": sizes.few, "pretraining-cifs": PRETRAINED, "one-cif": 1}
    files = [*islice(cif_files(core_mof.archive()), 0, None, CORE_MOFS // max(counts.values()))]
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for file in files[:: len(files) // count][:count]:
            (folder / name / f"{file.id}.cif").write_bytes(file.content)


def _write_mofids(data: Path, sizes: Sizes, folder: Path) -> None:
    """hMOF's, and their linkers alone as chemprop can read them."""
    table = pd.read_csv(data / "hmof/uptakes.csv").drop_duplicates("mofid").sample(frac=1, random_state=0)
    for name, count in {"most-mofids": sizes.most_mofids, "mofids": sizes.mofids, "one-mofid": 1}.items():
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
    for name, count in {"linkers": sizes.linkers, "one-linker": 1}.items():
        chosen[:count].to_csv(folder / f"{name}.csv", index=False)
    for name, count in {"few-blocks": sizes.few, "one-block": 1}.items():
        ("Zn4O." + chosen[:count]).rename("mofid").to_csv(folder / f"{name}.csv", index=False)


def _linker(block: str) -> Chem.Mol | None:
    mol = Chem.MolFromSmiles(block)
    return mol if mol and any(atom.GetAtomicNum() == 6 for atom in mol.GetAtoms()) else None
