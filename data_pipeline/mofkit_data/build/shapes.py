"""Where a block joins others, and the ways to seat it on a vertex."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mofkit_data.build.terms import ANGLE, SPRING, combined, corners, held, unit

DONOR, CARBOXYLATE, AZOLATE, SALICYLATE, ROD = range(5)
"""A link is one atom, two oxygens, two adjacent nitrogens or MOF-74's three oxygens; or continues a rod."""
LINK_KINDS = 5
_TIP = 1.5  # Å
_ARM = 3.0  # Å beyond a link, to about where the next block's bulk lies.
_WORST_MISFIT, _NEAR_BEST = 0.62, 0.4
_STIFF_ARM = 6.0  # Å. A longer one bends more easily.
_OTHER_ANGLE = np.radians(65)


@dataclass(frozen=True, eq=False)
class Shape:
    """The places at which a block can link, about its centre. Two blocks join where their donors coincide."""

    is_node: bool
    kinds: np.ndarray
    points: np.ndarray
    """The middle of each link's donor atoms."""
    directions: np.ndarray
    """Away from the block."""
    across: np.ndarray
    """The unit vector between two donors, or 0."""
    required: np.ndarray
    steps: np.ndarray | None = None
    """The bonds between each two of a linker's sites."""

    def takes(self, links: int) -> bool:
        return self.required.sum() <= links <= len(self.kinds)

    @cached_property
    def tips(self) -> np.ndarray:
        """A second point for each link, on the node's side, which fixes its direction."""
        return self.points + self.directions * (-_TIP if self.is_node else _TIP)

    def beads(self, used: tuple[int, ...]) -> np.ndarray:
        """The centre, the points and the tips of these links."""
        return np.concatenate([np.zeros((1, 3)), self.points[list(used)], self.tips[list(used)]])


class Poses(NamedTuple):
    links: np.ndarray
    """(poses, edges): the block's link on each edge of the vertex."""
    rotations: np.ndarray
    """Applied from the right. Some are mirror images."""
    misfits: np.ndarray
    """The root mean square distance between the unit arms of block and vertex."""


def best_rotation(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Or reflection, since SMILES are read without their stereochemistry. Both may be stacks."""
    left, _, right = np.linalg.svd(points.swapaxes(-1, -2) @ targets)
    return left @ right


def poses(shape: Shape, figure: np.ndarray, twins: tuple[tuple[int, int], ...] = ()) -> Poses:
    """All that fit about as well as the best. `figure` has the vectors from the vertex to its neighbours.

    A linker puts sites that are few bonds apart on `twins` among them.
    """
    return _poses(shape, unit(figure if shape.is_node else figure - figure.mean(0)).round(4).tobytes(), twins)


@lru_cache(maxsize=2**12)
def _poses(shape: Shape, packed: bytes, twins: tuple[tuple[int, int], ...]) -> Poses:
    targets, arms = np.frombuffer(packed).reshape(-1, 3), shape.points + _ARM * shape.directions
    arms = unit(arms if shape.is_node else arms - arms.mean(0))
    second = np.abs(targets @ targets[0]).argmin()
    pairs = np.array(list(permutations(range(len(arms)), 2)))
    cosines = np.clip((arms[pairs[:, 0]] * arms[pairs[:, 1]]).sum(1), -1, 1)
    off = np.abs(np.arccos(cosines) - np.arccos(np.clip(targets[0] @ targets[second], -1, 1)))
    frames = _frames(arms[pairs[off < off.min() + _OTHER_ANGLE]]).swapaxes(1, 2)
    [wanted] = _frames(targets[None, [0, second]])
    turned = arms @ np.concatenate([frames @ wanted, frames @ (wanted * [[1], [1], [-1]])])
    costs = -targets @ turned.swapaxes(1, 2) - 10 * shape.required
    links = np.array(sorted({tuple(linear_sum_assignment(cost)[1].tolist()) for cost in costs}))
    if twins and shape.steps is not None:
        apart = sum(shape.steps[links[:, one], links[:, other]] for one, other in twins)
        links = links[apart == np.min(apart)]
    rotations = best_rotation(arms[links], targets)
    misfits = np.sqrt(((arms[links] @ rotations - targets) ** 2).sum(2).mean(1))
    near = misfits <= min(misfits.min() + _NEAR_BEST, _WORST_MISFIT)
    return Poses(links[near], rotations[near], misfits[near])


def _frames(pairs: np.ndarray) -> np.ndarray:
    middle, span = unit(pairs[:, 0] + pairs[:, 1]), unit(pairs[:, 0] - pairs[:, 1])
    return np.stack([middle, span, np.cross(middle, span)], axis=1)


@lru_cache(maxsize=2**10)
def bead_terms(shape: Shape, used: tuple[int, ...]) -> np.ndarray:
    """What keeps `shape.beads(used)` about as stiff as the block that they stand for."""
    beads, count = shape.beads(used), len(used)
    points = list(range(1, count + 1))
    give = 1.0 if shape.is_node else min(1.0, _STIFF_ARM / np.linalg.norm(shape.points, axis=1).mean())
    bending = (120 if shape.is_node or count == 2 else 60 * give) / (count - 1)
    sideways = [(point + count, point, other) for point, other in permutations(points, 2)]
    twisting = held(SPRING, list(combinations(range(count + 1, 2 * count + 1), 2)), 1 / (count - 1), beads)
    twisting["stiffness"] *= give**2 / (1 + (twisting["rest"] / _STIFF_ARM) ** 2)
    return combined(
        [
            held(
                SPRING,
                [(0, point) for point in points] + [(point, point + count) for point in points],
                20,
                beads,
            ),
            twisting,
            held(ANGLE, corners([points]), bending, beads),
            held(ANGLE, [(point + count, point, 0) for point in points], 15 * give, beads),
            held(ANGLE, sideways, 15 * give / (count - 1), beads),
        ]
    )
