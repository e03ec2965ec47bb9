"""Whether `explain` gives a substituent the share by which it moves the prediction, and how long it takes."""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import numpy as np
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cifs", type=Path, help="A folder of structures to time too.")
    cifs, pairs = parser.parse_args().cifs, list(product(NODES, GROUPS))
    for model, target in MODELS.items():
        plain = mofkit.predict(model, [terephthalate(node) for node, _ in pairs])[target]
        rows, seconds = timed(model, [terephthalate(*pair) for pair in pairs], target)
        agreement = np.corrcoef(rows["prediction"] - plain, rows["blocks"].map(group_share))[0, 1]
        print(f"{model}, {target}: r = {agreement:.2f} over {len(pairs)} MOFids; {seconds:.2f} CPU s each")
    if cifs:
        rows, seconds = timed("qmof-bandgap", sorted(cifs.glob("*.cif")), "band_gap")
        print(
            f"qmof-bandgap: {rows['prediction'].count()} of {len(rows)} structures; {seconds:.2f} CPU s each"
        )


if __name__ == "__main__":
    main()
