"""Figure 3 of the topology paper: CO2 working capacities of the same blocks in acs and in pcu."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure
from rdkit import Chem, rdBase
from scipy import stats

import mofkit
from benchmarks.workspace import Checks
from mofkit.inference.predictor import Predictor
from mofkit.runtime.storage import Location
from mofkit.screening.nets import NetPredictor
from mofkit.screening.structures import built

# Of the usual nodes, only the trimer builds on both nets.
NODES = ["Al3O", "Fe3O", "In3O"]
LINKERS, LARGEST_LINKER, TOP, PAIRS = 180, 30, 100, 500
NETS = ("acs", "pcu")
# Flue gas, and regeneration at the highest temperature that `isotherm` knows.
ADSORPTION = {"temperature_K": 298, "pressure_bar": 0.15}
DESORPTION = {"temperature_K": 323, "pressure_bar": 0.1}
CHUNK_ROWS = 30
TABLE = Path("build/figure-3.csv")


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


def measure(candidates: list[str]) -> pd.DataFrame:
    """Each candidate's capacity in each net, and the likelier net. The table grows as they are done."""
    model, nets = mofkit.load("isotherm"), NetPredictor(mofkit.load("topology"), 2, NETS)
    done = set(pd.read_csv(TABLE)["blocks"]) if TABLE.exists() else set()
    waiting = [blocks for blocks in candidates if blocks not in done]
    for start in range(0, len(waiting), CHUNK_ROWS):
        some = waiting[start : start + CHUNK_ROWS]
        likelier = nets(nets.reading(pa.table({"id": some, "mofid": some}))).names[:, 0]
        rows = pd.DataFrame({"blocks": some, "likelier": likelier})
        for net in NETS:
            orders = pa.table({"id": some, "mofid": [f"{blocks}&&{net}.cat0" for blocks in some]})
            rows[net], rows[f"{net}_in_domain"] = _capacities(
                model, built(orders, Location.of("runs/.built"))
            )
        rows.to_csv(TABLE, mode="a", header=not TABLE.exists(), index=False)
    return pd.read_csv(TABLE).query("blocks in @candidates")


def _capacities(model: Predictor, crystals: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    for reading in model.bundle.all_readings:  # Once, for both pressures.
        crystals = crystals.append_column(reading.key, reading(crystals).to_struct_array())
    full, empty = (model.predict_records(crystals, state) for state in (ADSORPTION, DESORPTION))
    return full["CO2"].to_numpy() - empty["CO2"].to_numpy(), full["in_domain"].to_numpy()


def _plot(pairs: pd.DataFrame) -> None:
    figure = Figure((9, 4.6), layout="constrained")
    figure.suptitle("CO2 working capacity (mol/kg)")
    for axes, (across, up) in zip(figure.subplots(1, 2), (NETS, ("likeliest", "best")), strict=True):
        axes.scatter(pairs[across], pairs[up], s=14, alpha=0.6, linewidths=0)
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        ends = 0, 1.05 * pairs["best"].max()
        axes.set(xlabel=across, ylabel=up, xlim=ends, ylim=ends, aspect="equal")
    figure.savefig(TABLE.with_suffix(".png"), dpi=110)


def reproduce(checks: Checks, data: Path) -> None:
    TABLE.parent.mkdir(exist_ok=True)
    rows = measure([f"{node}.{linker}" for linker in linkers(data) for node in NODES])
    pairs = rows.dropna(subset=[*NETS, "likelier"])
    acs, pcu = pairs["acs"], pairs["pcu"]
    pairs = pairs.assign(best=np.maximum(acs, pcu), likeliest=np.where(pairs["likelier"] == "pcu", pcu, acs))
    _plot(pairs)
    top = pairs.nlargest(TOP, "best")
    checks.show(
        "In the model's domain", f"{pairs[[f'{net}_in_domain' for net in NETS]].to_numpy().mean():.0%}"
    )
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
        ("pcu is the likelier net", f"{np.mean(pairs['likelier'] == 'pcu'):.0%}", "93%"),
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
