"""Where a model's error bars were tested: the rules of `in_domain`, fitted on training and validation rows.

Validation vouches only for rows like its own. So each rule marks what validation holds too little of.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.labels.scaling import Feature, Target
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import symbol
from mofkit_data.views.profile import MEASURES, central_elements, radii

# The share of validation rows beyond the limit on distance, and that beyond the limit on disagreement.
TAIL = 0.02
# New atomic environments are out of domain, as long as no more than this share of validation has any.
NOVEL_SHARE = 0.04
# The share of training rows beyond each end of a measure's range, as a few odd rows vouch for nothing.
ODD_SHARE = 0.002
# Nor does an environment that only this share of them has: in a large set, some rows are garbled.
RAREST_SHARE = 5e-5
# A measure may lie beyond its range by this factor.
LEEWAY = 1.1
# An extra input may lie beyond the range of one target's own rows by this share of the range of all.
TARGET_LEEWAY = 0.1

FAR = "it is far from all training MOFs"
DISPUTED = "the ensemble's members disagree"
Doubts = Iterator[tuple[int, str]]
"""Row numbers, each with a reason to call the row out of domain."""
TargetRanges = dict[str, dict[str, tuple[float, float]]]
"""By target and feature, in the user's units: where a target's labels span less than the others' do."""


@dataclass(frozen=True)
class Domain:
    distance_limit: float | None = None
    variance_limit: float | None = None
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    environments: list[int] = field(default_factory=list)
    """Those of the training rows, of the kinds that validation seldom had new."""

    @classmethod
    def fitted(
        cls,
        train: Iterable[pa.StructArray],
        val: pa.StructArray,
        distances: np.ndarray,
        variances: np.ndarray | None,
    ) -> "Domain":
        """`train` and `val` hold profiles. The rest is of the validation rows."""
        known, ranges = _known(train)
        return cls(
            _limit(distances),
            None if variances is None else _limit(variances),
            ranges,
            _telling(known, val.field("environments")).tolist(),
        )

    def extended(self, train: Iterable[pa.StructArray]) -> "Domain":
        """The same rules, for a model that has learnt these rows."""
        known, ranges = _known(train)
        telling = np.isin(_kinds(known), _kinds(np.array(self.environments, known.dtype)))
        return replace(self, ranges=ranges, environments=known[telling].tolist())

    def doubts(self, rows: pa.StructArray, distances: np.ndarray, variances: np.ndarray) -> Doubts:
        for name, (low, high) in self.ranges.items():
            values = rows.field("extent").field(name).to_numpy(zero_copy_only=False)
            for row in np.flatnonzero((values < low / LEEWAY) | (values > high * LEEWAY)).tolist():
                usual = _rounded(low) if low == high else f"{_rounded(low)} to {_rounded(high)}"
                yield row, f"{MEASURES[name].format(_rounded(values[row]))}, against {usual} in training"
        if self.environments:
            yield from self._new_environments(rows.field("environments"))
        for limit, values, reason in (
            (self.distance_limit, distances, FAR),
            (self.variance_limit, variances, DISPUTED),
        ):
            if limit is not None:
                yield from ((row, reason) for row in np.flatnonzero(values > limit).tolist())

    def _new_environments(self, column: pa.ListArray) -> Doubts:
        known, (codes, owners) = np.array(self.environments), _flat(column)
        new = np.isin(_kinds(codes), _kinds(known)) & ~np.isin(codes, known)
        elements = map(symbol, central_elements(codes[new]).tolist())
        for row, names in _by_row(owners[new], elements).items():
            yield row, f"some of its {listed(sorted(names))} atoms are bonded as in no training MOF"


def target_ranges(
    targets: Sequence[Target], features: Sequence[Feature], labels: np.ndarray, inputs: np.ndarray
) -> TargetRanges:
    """Of the training rows, whose `inputs` are standardised."""
    ranges: TargetRanges = {}
    for target, known in zip(targets, ~np.isnan(labels.T), strict=True):
        for feature, values in zip(features, inputs.T, strict=True):
            low, high = feature.decode(np.array([values[known].min(), values[known].max()])).tolist()
            if not target.classes and beyond(feature, (low, high), values).any():
                ranges.setdefault(target.name, {})[feature.name] = (low, high)
    return ranges


def beyond(feature: Feature, span: tuple[float, float], inputs: np.ndarray) -> np.ndarray:
    """A mask of the standardised inputs well outside `span`, where only other targets have labels."""
    least, low, high, most = feature.encode(np.array([feature.low, *span, feature.high]))
    leeway = TARGET_LEEWAY * (most - least)
    return ((inputs < low - leeway) & (least < low - leeway)) | (
        (inputs > high + leeway) & (most > high + leeway)
    )


def unseen_traits(column: pa.ListArray, known: pa.Array) -> Doubts:
    traits, owners = column.flatten(), np.asarray(pc.list_parent_indices(column))
    new = pc.invert(pc.is_in(traits, known))
    for row, names in _by_row(owners[np.asarray(new)], traits.filter(new).to_pylist()).items():
        yield row, f"no training MOF has {listed([f'the {name}' for name in names], 'or')}"


def listed(names: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _limit(values: np.ndarray) -> float:
    """Of few rows, the greatest. The margin is for rounding, which depends on a row's batch."""
    rank = min(math.ceil((len(values) + 1) * (1 - TAIL)), len(values))
    return float(np.sort(values)[rank - 1]) * 1.001 + 1e-9


def _known(train: Iterable[pa.StructArray]) -> tuple[np.ndarray, dict[str, tuple[float, float]]]:
    """The rows' environments, and the ranges of their measures."""
    seen: Counter[int] = Counter()
    extents = []
    for rows in train:
        codes, counts = np.unique(_flat(rows.field("environments"))[0], return_counts=True)
        seen.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
        extents.append(rows.field("extent"))
    least = RAREST_SHARE * sum(map(len, extents))
    known = np.array(sorted(code for code, count in seen.items() if count > least), np.int32)
    return known, _ranges(pa.concat_arrays(extents))


def _ranges(extents: pa.StructArray) -> dict[str, tuple[float, float]]:
    ranges = {}
    for name in MEASURES:
        if len(values := np.sort(extents.field(name).drop_null())):
            odd = int(ODD_SHARE * len(values))
            ranges[name] = (float(values[odd]), float(values[-1 - odd]))
    return ranges


def _telling(known: np.ndarray, val: pa.ListArray) -> np.ndarray:
    """The known environments of those kinds in which a new one is a surprise, the surest kinds first."""
    codes, owners = _flat(val)
    new, kinds = ~np.isin(codes, known), _kinds(codes)
    novel = {kind: set(owners[new & (kinds == kind)].tolist()) for kind in np.unique(_kinds(known)).tolist()}
    chosen: list[int] = []
    marked: set[int] = set()
    for kind in sorted(novel, key=lambda kind: len(novel[kind])):
        # The next row counts as one more, so that a handful of validation rows proves nothing.
        if len(marked | novel[kind]) + 1 <= NOVEL_SHARE * (len(val) + 1):
            chosen.append(kind)
            marked |= novel[kind]
    return known[np.isin(_kinds(known), chosen)]


def _kinds(codes: np.ndarray) -> np.ndarray:
    """Metals and other atoms at each radius: a set may have few kinds of node, and endless linkers."""
    return 2 * radii(codes) + is_metal(central_elements(codes))


def _flat(column: pa.ListArray) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(column.flatten()), np.asarray(pc.list_parent_indices(column))


def _by_row(owners: np.ndarray, names: Iterable[str]) -> dict[int, list[str]]:
    found: dict[int, dict[str, None]] = {}
    for row, name in zip(owners.tolist(), names, strict=True):
        found.setdefault(row, {})[name] = None
    return {row: list(own) for row, own in found.items()}


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
