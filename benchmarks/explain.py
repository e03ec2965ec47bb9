"""Whether `explain` gives a substituent the share by which it moves the prediction, and how long it takes."""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from rdkit import Chem

import mofkit
from mofkit_data.chem.mofid import molecule

MODELS = {"qmof-bandgap": "band_gap", "hmof-uptake": "CO2_2.5"}
NODES = ["[Zn][O]([Zn])([Zn])[Zn]", "[Cu][Cu]"]
GROUPS = ["N", "[N+](=O)[O-]", "O", "F", "Cl", "Br", "C", "OC", "C#N"]
BACKBONE = Chem.MolFromSmarts("OC(=O)c1ccc(cc1)C(=O)O")


def terephthalate(node, group=""):
    return f"{node}.[O-]C(=O)c1c{group and f'({group})'}cc(C(=O)[O-])cc1 MOFid-v1.pcu.cat0"


def group_share(blocks):
    linker = json.loads(blocks)[-1]
    return np.delete(linker["atoms"], molecule(linker["smiles"]).GetSubstructMatch(BACKBONE)).sum()


def timed(model, inputs, target):
    start = time.process_time()
    return mofkit.explain(model, inputs, property=target, nearest=0), (time.process_time() - start) / len(
        inputs
    )


def draw(picture):
    from benchmarks.rigs import browser

    with tempfile.TemporaryDirectory() as scratch, browser.page(height=850) as page:
        table = pd.DataFrame(
            {"id": ["UiO-66-NH2"], "mofid": ["Zr6.OC(=O)c1cc(N)c(cc1)C(=O)O MOFid-v1.fcu.cat0"]}
        )
        page.goto(mofkit.explain("qmof-bandgap", table, out=Path(scratch, "why.html")).as_uri())
        page.locator("section").first.screenshot(path=picture)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cifs", type=Path, help="A folder of structures to time too.")
    parser.add_argument("--picture", type=Path, help="Draw the manual's picture in this file instead.")
    options, pairs = parser.parse_args(), list(product(NODES, GROUPS))
    if options.picture:
        draw(options.picture)
        return
    for model, target in MODELS.items():
        plain = mofkit.predict(model, [terephthalate(node) for node, _ in pairs])[target]
        rows, seconds = timed(model, [terephthalate(*pair) for pair in pairs], target)
        agreement = np.corrcoef(rows["prediction"] - plain, rows["blocks"].map(group_share))[0, 1]
        print(f"{model}, {target}: r = {agreement:.2f} over {len(pairs)} MOFids; {seconds:.2f} CPU s each")
    if cifs := options.cifs:
        rows, seconds = timed("qmof-bandgap", sorted(cifs.glob("*.cif")), "band_gap")
        print(
            f"qmof-bandgap: {rows['prediction'].count()} of {len(rows)} structures; {seconds:.2f} CPU s each"
        )


if __name__ == "__main__":
    main()
