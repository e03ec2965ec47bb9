"""Figure 3 of the topology paper: CO2 working capacities of the same blocks in acs and in pcu."""

from pathlib import Path

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from scipy import stats

import mofkit
from benchmarks.workspace import Checks

# Of the usual nodes, only the trimer builds on both nets.
NODES = ["Al3O", "Fe3O", "In3O"]
LINKERS, LARGEST_LINKER, TOP, PAIRS = 200, 30, 100, 500
CAPACITY = {"model": "hmof-uptake", "property": "CO2_0.1", "minus": "CO2_0.01"}


def linkers(data: Path) -> list[str]:
    """The commonest dicarboxylates of QMOF and CoRE MOF."""
    mofids = pd.concat(
        [pd.read_csv(data / name)["mofid"] for name in ("qmof/gaps_mofid.csv", "core/mofids.csv")]
    )
    fragments = mofids.str.split(r" |&&").str[0].str.split(".").explode()
    plain = fragments[(fragments.str.count(r"\[O-\]") == 2) & (fragments.str.count(r"\[") == 2)]
    carboxylate = Chem.MolFromSmarts("[O-]C=O")
    with rdBase.BlockLogs():
        mols = plain.map(Chem.MolFromSmiles).dropna()
    kept = [
        mol.GetNumAtoms() <= LARGEST_LINKER and len(mol.GetSubstructMatches(carboxylate)) == 2 for mol in mols
    ]
    counts = mols[kept].map(Chem.MolToSmiles).value_counts().sort_index()
    return counts.sort_values(ascending=False, kind="stable").index[:LINKERS].tolist()


def reproduce(checks: Checks, data: Path) -> None:
    options = {"nets": ["acs", "pcu"], "min_probability": 0, "build": True, "plot": "figure-3.png"}
    rows = mofkit.screen(nodes=NODES, linkers=linkers(data), **options, **CAPACITY)
    rows.to_csv("figure-3.csv", index=False)
    pairs = rows.dropna(subset=["net_value", "net_2_value"])
    pcu, acs = (
        np.where(pairs["net"] == net, pairs["net_value"], pairs["net_2_value"]) for net in ("pcu", "acs")
    )
    top = pairs.nlargest(TOP, "best")
    checks.judge(f"Built pairs, of {len(rows)}", str(len(pairs)), str(PAIRS), len(pairs) >= PAIRS)
    for check, measured, papers in (
        ("Mean working capacity", f"{np.mean([pcu, acs]):.2f} mol/kg", "not given"),
        ("Mean absolute difference", f"{np.abs(pcu - acs).mean():.2f} mol/kg", "0.16 mol/kg"),
        (
            "... as a share of the two's mean",
            f"{np.mean(2 * np.abs(pcu - acs) / (abs(pcu) + abs(acs))):.0%}",
            "21%",
        ),
        ("pcu has the higher capacity", f"{np.mean(pcu > acs):.0%}", "68%"),
        ("pcu is the likelier net", f"{np.mean(pairs['net'] == 'pcu'):.0%}", "93%"),
        (
            f"Spearman of the top {TOP}, best against likelier",
            f"{stats.spearmanr(top['best'], top['likeliest']).statistic:.2f}",
            "0.67",
        ),
        (
            f"Of the top {TOP}, still there",
            str(top.index.isin(pairs.nlargest(TOP, "likeliest").index).sum()),
            "not given",
        ),
    ):
        checks.show(check, f"{measured} (the paper: {papers})")
