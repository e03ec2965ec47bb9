import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mofkit_data.pores.percolation import STEP_A, STEP_B, STEP_C, percolate_graph, percolate_grid


def test_each_dimension_opens_at_its_own_level_and_a_pocket_never_does():
    grid = np.zeros((6, 7, 8), np.float32)
    grid[2, 1, :], grid[2, :, 1], grid[:, 1, 1], grid[4, 4, 4] = 1, 2, 3, 5
    found = percolate_grid(grid, floor=0)
    assert found.levels.tolist() == [3, 2, 1]
    assert [found.in_channels(level).sum() for level in (3.5, 2.5, 1.5, 0.5)] == [0, 6, 12, 19]
    assert found.escape[4, 4, 4] == -np.inf


def test_a_pocket_escapes_at_the_level_of_its_neck():
    grid = np.full((5, 5, 5), -9, np.float32)
    grid[:, 0, 0], grid[2, 1, 0], grid[2, 2, 0] = 3, 1, 5
    assert percolate_grid(grid).escape[2, :3, 0].tolist() == [3, 1, 1]


def test_walls_alone_have_no_channel():
    found = percolate_grid(np.zeros((1, 2, 3)), floor=0)
    assert (found.levels == -np.inf).all() and not found.in_channels(-1).any()


@pytest.mark.parametrize(
    ("edges", "dimensions"),
    [
        ([(0, 1, STEP_A), (1, 0, -STEP_A)], 0),  # A ring across the cell's face.
        ([(0, 0, STEP_A + STEP_B + STEP_C), (0, 0, -2 * (STEP_A + STEP_B + STEP_C))], 1),
        ([(0, 0, STEP_A), (1, 1, STEP_B)], 1),  # Two channels that do not meet.
        ([(0, 0, STEP_A), (1, 1, STEP_B), (0, 1, 0)], 2),
        ([(0, 0, STEP_A - STEP_B), (0, 0, STEP_B - STEP_C), (0, 0, STEP_C - STEP_A)], 2),
        ([(0, 0, STEP_A + STEP_B), (0, 0, STEP_B + STEP_C), (0, 0, STEP_C + STEP_A)], 3),
    ],
)
def test_dimensions_count_the_independent_directions_of_one_channel(edges, dimensions):
    assert (percolate_graph(2, np.array(edges), np.ones(len(edges))).levels == 1).sum() == dimensions


@given(st.integers(0, 2**32), st.tuples(*[st.integers(1, 5)] * 3), st.floats(0.3, 0.9))
def test_channels_are_what_a_flood_fill_carries_out_of_many_cells(seed, shape, level):
    grid = np.random.default_rng(seed).random(shape, np.float32)
    regions, _ = ndimage.label(np.tile(grid > level, (9, 9, 9)))
    outer = np.setdiff1d(np.concatenate([regions.take([0, -1], axis).ravel() for axis in range(3)]), 0)
    middle = regions[tuple(slice(4 * size, 5 * size) for size in shape)]
    assert (percolate_grid(grid).in_channels(level) == np.isin(middle, outer)).all()
