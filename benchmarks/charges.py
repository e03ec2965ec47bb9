"""Fit the charge increments of the `pores` view to QMOF's DDEC6 charges, and print their error."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from benchmarks import workspace
from mofkit.data.corpus.store import Corpus
from mofkit_data.crystal.bonds import find_bonds
from mofkit_data.pores.charges import INCREMENTS_FILE, fitted_charges, increment_codes
from mofkit_data.records import read_mof

LEAST_STRUCTURES, DAMPING = 4, 0.7


def fit(crystals, charges):
    """Atoms with the same codes and one structure are one row, so that a large cell counts no more."""
    rows, codes, labels = [], [], []
    for (numbers, bonds), own in zip(crystals, charges, strict=True):
        atoms, facts = increment_codes(numbers, bonds)
        sums = np.zeros(len(numbers), np.uint64)
        np.add.at(sums, atoms, facts)
        _, firsts, alike = np.unique(sums, return_index=True, return_inverse=True)
        kept = np.isin(atoms, firsts)
        rows.append(len(labels) + alike[atoms[kept]])
        codes.append(facts[kept])
        labels += (np.bincount(alike, own) / np.bincount(alike)).tolist()
    known, counts = np.unique(np.concatenate([np.unique(own) for own in codes]), return_counts=True)
    known, rows, codes = known[counts >= LEAST_STRUCTURES], np.concatenate(rows), np.concatenate(codes)
    kept = np.isin(codes, known)
    table = sparse.csr_matrix((np.ones(kept.sum()), (rows[kept], known.searchsorted(codes[kept]))))
    return known, lsqr(table, np.array(labels), damp=DAMPING, iter_lim=600)[0]


if __name__ == "__main__":
    data = workspace.enter(workspace.parser(__doc__)).data
    published = pd.read_csv(data / "qmof/ddec_charges.csv.xz", index_col="id")["charges"]
    split = pd.read_csv(data / "qmof/gaps_all.csv", index_col="id")["split1"]
    parts = {name: ([], []) for name in ("train", "val", "test")}
    for records in Corpus(workspace.all_qmof(data)).records():
        for record in records.to_pylist():
            structure = read_mof(record).structure
            if len(own := np.array(published[record["id"]].split(), float)) == len(structure):
                crystals, charges = parts[split[record["id"]]]
                crystals.append((structure.numbers.astype(np.int64), find_bonds(structure)))
                charges.append(own)
    codes, increments = fit(*parts["train"])
    np.savez_compressed(INCREMENTS_FILE, codes=codes, increments=increments.astype(np.float16))
    errors = [abs(fitted_charges(*one) - own).mean() for one, own in zip(*parts["test"], strict=True)]
    print(
        f"{len(codes):,} increments; mean absolute error {np.mean(errors):.3f} e on {len(errors):,} test MOFs"
    )
