"""How far another atom order, origin, rotation and cell move `uptake`'s predictions, in units of `_std`."""

from itertools import islice

import numpy as np
import pandas as pd
from pymatgen.core import Lattice, Structure

import mofkit
from benchmarks import workspace
from mofkit_data import core_mof
from mofkit_data.crystal.cif import read_cif
from mofkit_data.sources import cif_files

EVERY, DECIMALS = 40, 5


def rewritten(crystal: Structure, random: np.random.Generator) -> Structure:
    """In a skewed cell of twice the size, with coordinates rounded as in a file."""
    larger = crystal * np.array([[1, 1, 0], [0, 2, 0], [-1, 0, 1]])[:, random.permutation(3)]
    order, turn = random.permutation(len(larger)), np.linalg.qr(random.normal(size=(3, 3))).Q
    places = ((larger.frac_coords + random.random(3)) % 1).round(DECIMALS)
    lattice = Lattice(larger.lattice.matrix @ turn * np.linalg.det(turn))
    return Structure(lattice, np.array(larger.atomic_numbers)[order], places[order])


if __name__ == "__main__":
    read = (read_cif(file.content) for file in islice(cif_files(core_mof.archive()), 0, None, EVERY))
    crystals = [Structure(one.cell, one.numbers, one.fractional) for one in read]
    random, model = np.random.default_rng(0), mofkit.load("uptake")
    first, second = model.predict(crystals), model.predict([rewritten(one, random) for one in crystals])
    names = [target.name for target in model.bundle.targets]
    moves = pd.concat([(first[name] - second[name]).abs() / first[f"{name}_std"] for name in names], axis=1)
    largest = moves.max(axis=1).dropna()
    checks = workspace.Checks()
    checks.show(f"The largest move of each of {len(largest)} MOFs: median", f"{largest.median():.4f}")
    checks.judge("... the largest of all", f"{largest.max():.4f}", "below 0.1", largest.max() < 0.1)
    checks.show("... those of 0.1 or more", str(int((largest >= 0.1).sum())))
    checks.exit()
