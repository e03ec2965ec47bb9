"""The shares of trees: XGBoost's own Shapley values, each passed on to what its column counts."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import xgboost

from mofkit.explanation.parts import CATENATION, NET, OTHER, Atoms, Part, Shares, pore_parts
from mofkit.inference.bundle import Member
from mofkit_data.mof import MOF
from mofkit_models.trees import FIRST_PORE_INDEX, Trees

LACKING, SHAPE = Part(OTHER, "what it lacks"), Part(OTHER, "shape and size")
Sources = dict[int, list[Part]]
"""For some of a descriptor's indices, the parts that divide its share equally."""


def tree_shares(
    model: Trees,
    member: Member,
    row: pa.StructArray,
    features: np.ndarray,
    atoms: Atoms,
    seen: MOF,
    target: int,
) -> tuple[np.ndarray, Shares]:
    """In the outputs of one target. The baseline is the mean prediction for the training rows."""
    matrix = xgboost.DMatrix(model.matrix(row, features))
    values = _with_covers(model.boosters[target]).predict(matrix, pred_contribs=True, strict_shape=True)[0].T
    *by_column, baseline = values.astype(float)
    reading, *further = member.readings
    rest, sources = SOURCES[reading.name](reading.view, row, atoms, seen)
    if further:
        sources |= {FIRST_PORE_INDEX + number: [part] for number, part in enumerate(pore_parts())}
    present = set(row.field("index")[0].as_py())
    owners = [
        sources.get(index) or [rest if index in present else LACKING] for index in model.columns.tolist()
    ]
    owners += [[Part(OTHER, feature.name)] for feature in member.features]
    shares: Shares = defaultdict(lambda: np.zeros_like(baseline))
    for parts, value in zip(owners, by_column, strict=True):
        for part in parts if value.any() else ():
            shares[part] += value / len(parts)
    return baseline, shares


@lru_cache(maxsize=256)
def _with_covers(booster: xgboost.Booster) -> xgboost.Booster:
    """Older bundles do not store how many rows reach each node, so there each split counts as even."""
    model = json.loads(booster.save_raw("json"))
    trees = model["learner"]["gradient_booster"]["model"]["trees"]
    if any(tree["sum_hessian"][0] for tree in trees):
        return booster
    for tree in trees:
        covers = tree["sum_hessian"]
        for node, parent in enumerate(tree["parents"]):
            covers[node] = covers[parent] / 2 if 0 <= parent < node else 1.0
    return xgboost.Booster(model_file=bytearray(json.dumps(model).encode()))


def _fingerprint(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> tuple[Part, Sources]:
    nets, catenation = view.tail_indices(seen.mofid)
    sources: Sources = defaultdict(list, {index: [NET] for index in nets} | {catenation: [CATENATION]})
    for fragment in seen.mofid.fragments:
        parts = atoms.of_block(fragment)
        for index, counted in view.counted_atoms(fragment):
            sources[index] += [parts[atom] for atom in counted]
    # The measures and shapes that a block has by itself are the whole block's.
    placed = set(sources)
    for fragment in seen.mofid.fragments:
        alone = view.compute(MOF(given_mofid=replace(seen.mofid, fragments=(fragment,))))
        for index in set(alone["index"].tolist()) - placed:
            sources[index].append(atoms.block(fragment))
    return SHAPE, sources


def _by_element(atoms: Atoms) -> dict[int, list[Part]]:
    found = defaultdict(list)
    for number, part in zip(atoms.mof.structure.numbers.tolist(), atoms.of_structure, strict=True):
        found[number].append(part)
    return found


def _stoichiometry(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> tuple[Part, Sources]:
    fractions = {number - 1: parts for number, parts in _by_element(atoms).items()}
    return Part(OTHER, "mean element properties"), fractions


def _soap(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> tuple[Part, Sources]:
    elements, width = _by_element(atoms), view.n_max * (view.n_max + 1) // 2 * (view.l_max + 1)
    return SHAPE, {index: elements[index // width] for index in row.field("index")[0].as_py()}


SOURCES: dict[str, Callable[[Any, pa.StructArray, Atoms, MOF], tuple[Part, Sources]]] = {
    "fingerprint": _fingerprint,
    "stoichiometry": _stoichiometry,
    "soap": _soap,
}
"""By view: whose the other columns are, and the sources."""
