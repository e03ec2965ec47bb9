"""Equivalent ways to write a structure, and whether mofkit takes two structures for the same."""

from dataclasses import replace
from itertools import product

import numpy as np

from mofkit_data.crystal.duplicates import duplicate_groups, signature
from mofkit_data.crystal.structure import Structure


def reordered(structure, rng):
    order = rng.permutation(len(structure))
    return replace(structure, fractional=structure.fractional[order], numbers=structure.numbers[order])


def shifted(structure, rng):
    return replace(structure, fractional=(structure.fractional + rng.random(3)) % 1)


def rotated(structure, rng):
    turn = np.linalg.qr(rng.normal(size=(3, 3))).Q
    return replace(structure, cell=structure.cell @ turn * np.linalg.det(turn))


def in_other_setting(structure, rng):
    basis = np.roll(np.eye(3), rng.integers(3), axis=0)
    for _ in range(2):
        changed, added = rng.permutation(3)[:2]
        basis[changed] += rng.choice([-1, 1]) * basis[added]
    fractional = structure.fractional @ np.linalg.inv(basis) % 1
    return replace(structure, cell=basis @ structure.cell, fractional=fractional)


def supercell(structure, repeats):
    shifts = np.array(list(product(*map(range, repeats))))
    fractional = (structure.fractional + shifts[:, None]).reshape(-1, 3) / repeats
    cell = structure.cell * np.array(repeats)[:, None]
    return Structure(cell, fractional, np.tile(structure.numbers, len(shifts)), structure.notes)


def enlarged(structure, rng):
    return supercell(structure, rng.permutation([1, 1, rng.integers(2, 4)]))


REWRITES = (enlarged, in_other_setting, shifted, rotated, reordered)
"""Each takes a structure and a numpy generator, and gives the same crystal."""


def rewritten(structure, seed):
    """The same crystal after every rewrite."""
    rng = np.random.default_rng(seed)
    for rewrite in REWRITES:
        structure = rewrite(structure, rng)
    return structure


def duplicate_rows(structures):
    keys, vectors = zip(*map(signature, structures), strict=True)
    return duplicate_groups(list(keys), np.array(vectors)).tolist()


def same_crystal(one, other):
    return duplicate_rows([one, other]) == [0, 0]
