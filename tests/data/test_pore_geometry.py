import importlib.util
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.pores import NITROGEN_RADIUS
from mofkit_data.pores.geometry import CLEARANCE_STEP, measure_pores
from mofkit_data.pores.percolation import percolate_grid
from mofkit_data.pores.radii import RADII
from tests.data.crystals import rotated, shifted, small_mofs, supercell
from tests.data.frameworks import crystal

CARBON = 1.7


def lattice(*lengths):
    return crystal(lengths, [("C", (0, 0, 0))])


def cage(radius, edge, atoms=120):
    """Carbons on a sphere, too close for anything to pass."""
    height, turn = np.linspace(-1, 1, atoms), 2.4 * np.arange(atoms)
    width = np.sqrt(1 - height**2)
    places = radius * np.column_stack([width * np.cos(turn), width * np.sin(turn), height])
    return crystal(edge, [("C", place) for place in places])


def ball(radius):
    return 4 / 3 * np.pi * radius**3


def diameters(pores):
    return [pores.largest_cavity_diameter, *pores.limiting_diameters, pores.largest_free_path_diameter]


@pytest.mark.parametrize("edge", [5, 8, 30, 100])
def test_a_simple_cubic_lattice_of_spheres(edge):
    pores, reach = measure_pores(lattice(edge)), CARBON + NITROGEN_RADIUS
    cavity, window = 3**0.5 * edge - 2 * CARBON, 2**0.5 * edge - 2 * CARBON
    assert diameters(pores) == approx([cavity, window, window, window, cavity], abs=1e-3)
    assert pores.void_fraction == approx(1 - ball(CARBON) / edge**3, abs=0.003)
    area = 4 * np.pi * reach**2 - 6 * 2 * np.pi * reach * max(reach - edge / 2, 0)  # Less six caps.
    assert pores.volumetric_surface_area == approx(1e4 * area / edge**3, rel=0.005)
    assert pores.surface_area == approx(area * 1e-20 * 6.022e23 / 12.011, rel=0.005)
    assert pores.pore_volume == approx((edge**3 - ball(CARBON)) * 0.6022 / 12.011, rel=0.005)


@pytest.mark.parametrize(("probe", "dimensions"), [(1.4, 3), (2.1, 2), (2.5, 1), (2.7, 0)])
def test_a_probe_passes_the_windows_that_are_wider_than_it(probe, dimensions):
    pores = measure_pores(lattice(4, 5, 7), probe)
    assert pores.limiting_diameters == approx(np.hypot([5, 4, 4], [7, 7, 5]) - 2 * CARBON, abs=1e-3)
    assert pores.channel_dimensions == dimensions
    # The largest probe still fits in the cavities, but cannot come to them.
    assert pores.largest_cavity_diameter > 2 * probe and (pores.surface_area > 0) == (dimensions > 0)


def test_solid_sheets_leave_a_slit_and_a_solid_leaves_nothing():
    slit = measure_pores(lattice(2, 2, 12))
    assert slit.limiting_diameters == approx([np.hypot(2, 12) - 2 * CARBON] * 2 + [0], abs=1e-3)
    solid = measure_pores(lattice(1.8))
    assert [*diameters(solid), solid.void_fraction, solid.surface_area, solid.channel_dimensions] == [0] * 8


def test_a_closed_cage_is_a_cavity_but_adds_no_volume_area_or_free_path():
    closed = cage(5.5, edge=9.5 * 2**0.5, atoms=200)
    filled = Structure(closed.cell, np.vstack([closed.fractional, [0, 0, 0]]), np.append(closed.numbers, 6))
    empty, full = measure_pores(closed), measure_pores(filled)
    assert empty.void_fraction == approx(full.void_fraction, abs=0.004)
    assert empty.void_fraction == approx(empty.clearance_histogram.sum() - ball(3.85) / 2425, abs=0.006)
    assert empty.volumetric_surface_area == approx(full.volumetric_surface_area, rel=1e-3)

    wide = measure_pores(cage(8, edge=16.5, atoms=300))
    assert wide.largest_cavity_diameter == approx(2 * (8 - CARBON), abs=1e-3)
    assert wide.largest_free_path_diameter == approx(3**0.5 * 16.5 - 2 * (8 + CARBON), abs=0.15)


def test_the_histogram_has_the_shells_around_an_atom():
    shells = np.diff(ball(CARBON + CLEARANCE_STEP * np.arange(9))) / 8**3
    assert measure_pores(lattice(8)).clearance_histogram[:8] == approx(shells, abs=0.004)


@given(st.integers(0, 2**32))
def test_diameters_lie_within_a_step_of_those_on_a_fine_grid(seed):
    rng = np.random.default_rng(seed)
    cell = np.diag(rng.uniform(5, 8, 3)) + np.tril(rng.uniform(-1, 1, (3, 3)), -1)
    numbers = rng.choice([1, 1, 6, 8, 19, 30], rng.integers(1, 10))
    structure = Structure(cell, rng.random((len(numbers), 3)), numbers)
    points, grid = np.moveaxis(np.indices((32, 32, 32), np.float32), 0, -1) / 32, np.inf
    for place, radius in zip(structure.fractional, RADII[numbers], strict=True):
        offsets = ((points - place) % 1 @ cell).astype(np.float32)
        corners = (np.array(list(product([0, 1], repeat=3))) @ cell).astype(np.float32)
        squares = (offsets**2).sum(-1) + ((corners**2).sum(-1) - 2 * offsets @ corners.T).min(-1)
        grid = np.minimum(grid, np.sqrt(abs(squares)) - radius)
    pores = measure_pores(structure)
    gaps = np.array(diameters(pores)[:4]) / 2 - np.maximum([grid.max(), *percolate_grid(grid).levels], 0)
    assert gaps.min() > -0.01 and gaps.max() < 0.22


def test_diameters_are_exact_however_the_crystal_is_written():
    rng = np.random.default_rng(0)
    for structure in small_mofs():
        other = rotated(shifted(supercell(structure, (1, 2, 1)), rng), rng)
        assert diameters(measure_pores(other)) == approx(diameters(measure_pores(structure)), abs=1e-3)


@pytest.mark.parametrize("lengths", [(120, 120, 120), (2, 2, 10_000), (400, 400, 400)])
def test_a_nearly_empty_cell_is_refused(lengths):
    with pytest.raises(InputError, match=r"nearly empty.*200 Å"):
        measure_pores(lattice(*lengths))


def test_kernels_work_where_no_cache_can_be_written(tmp_path, monkeypatch):
    (blocked := tmp_path / "__pycache__").touch()  # A file stops even root from making the folder.
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    source = tmp_path / "loops.py"
    source.write_text("from mofkit_data.pores.compiling import kernel\n@kernel\ndef twice(x): return 2 * x\n")
    spec = importlib.util.spec_from_file_location("loops", source)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert module.twice(4) == 8 and module.twice.stats.cache_path is None
