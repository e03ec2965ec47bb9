"""CGCNN's graph: each atom with its nearest neighbours. Equivalent atoms are stored once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mofkit_data.crystal.nearest import Nearest, nearest_neighbours
from mofkit_data.crystal.refinement import refine, split_at_gaps
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import element_traits
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row, View

# Distances that differ by less, in Å, count as equal. As merged values are averaged, a model's output moves
# only with the square of it. It is no round number, since the differences in a CIF often are.
TOLERANCE = 0.00103
_WIDEST_KIND = 3
_MAX_NEIGHBOURS, _MAX_RADIUS = 64, 16.0


@dataclass(frozen=True)
class CrystalGraph(View):
    neighbours: int = 12
    radius: float = 8.0

    revision = 2
    of_structure = True
    fields = {
        # For each class of equivalent atoms: its element, and its fraction of all atoms.
        "numbers": pa.list_(pa.uint8()),
        "share": pa.list_(pa.float32()),
        # For each edge between classes, sorted by centre. The weight counts the neighbours it stands for.
        "centre": pa.list_(pa.int32()),
        "neighbour": pa.list_(pa.int32()),
        "distance": pa.list_(pa.float32()),
        "weight": pa.list_(pa.float32()),
    }

    def __post_init__(self) -> None:
        if not (1 <= self.neighbours <= _MAX_NEIGHBOURS and 1 <= self.radius <= _MAX_RADIUS):
            raise InputError(
                f"a crystal graph takes 1 to {_MAX_NEIGHBOURS} neighbours within 1 to {_MAX_RADIUS:g} Å"
            )

    def compute(self, mof: MOF) -> Row:
        row, _ = self._graph(mof.structure)
        return row | {"size": len(row["centre"]), "traits": element_traits(mof.structure.numbers)}

    def atom_classes(self, mof: MOF) -> np.ndarray:
        """The class in the row of each atom of the structure."""
        return self._graph(mof.structure)[1]

    def _graph(self, structure: Structure) -> tuple[Row, np.ndarray]:
        nearest = nearest_neighbours(structure, self.neighbours, self.radius)
        if not nearest.weight.any():
            raise InputError(f"no two atoms lie within {self.radius:g} Å of each other")
        tolerance = TOLERANCE
        while (graph := self._merged(structure.numbers, nearest, tolerance)) is None:
            tolerance /= 4
        return graph

    def _merged(
        self, numbers: np.ndarray, nearest: Nearest, tolerance: float
    ) -> tuple[Row, np.ndarray] | None:
        """None if small steps chain unlike distances together, as in a snapshot of a vibrating crystal."""
        listed = nearest.distance < self.radius
        centre = listed.nonzero()[0]
        neighbour, distance, weight = (table[listed] for table in nearest)

        classes = split_at_gaps(numbers.astype(np.int64), nearest.distance[:, self.neighbours - 1], tolerance)
        classes = split_at_gaps(classes, nearest.distance[:, : self.neighbours].mean(axis=1), tolerance)
        while True:
            count = classes.max() + 1
            kind = split_at_gaps(classes[centre] * count + classes[neighbour], distance, tolerance)
            # Edges count by whole kinds, so that one fading out at the horizon does not part two like atoms.
            total = np.bincount(kind, weight)
            counts = total[kind] > 0
            finer = refine(classes, centre[counts], neighbour[counts], kind[counts])
            if finer.max() + 1 == count:
                break
            classes = finer

        kinds = total.nonzero()[0]
        mean = np.bincount(kind, weight * distance) / np.where(total > 0, total, 1)
        if np.abs(distance - mean[kind])[counts].max() > _WIDEST_KIND * tolerance:
            return None
        example = np.empty(len(total), np.int64)
        example[kind] = np.arange(len(kind))
        centres, members = classes[centre[example[kinds]]], np.bincount(classes)
        elements = np.empty(count, np.uint8)
        elements[classes] = numbers
        return {
            "numbers": elements,
            "share": (members / len(classes)).astype(np.float32),
            "centre": centres.astype(np.int32),
            "neighbour": classes[neighbour[example[kinds]]].astype(np.int32),
            "distance": mean[kinds].astype(np.float32),
            "weight": (total[kinds] / members[centres]).astype(np.float32),
        }, classes
