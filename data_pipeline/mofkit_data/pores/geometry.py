"""The sizes of a crystal's pores, as Zeo++ defines them."""

from dataclasses import dataclass

import numpy as np

from mofkit_data.crystal.composition import density
from mofkit_data.crystal.neighbours import volume
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_CAVITY_DIAMETER
from mofkit_data.pores import NITROGEN_RADIUS
from mofkit_data.pores.percolation import percolate_graph
from mofkit_data.pores.radii import RADII
from mofkit_data.pores.sampling import (
    find_access,
    reachable_area,
    reachable_share,
    roomiest_points,
    sample_cell,
)
from mofkit_data.pores.tiles import TOO_EMPTY, Bins, cut_into_tiles, sort_into_bins
from mofkit_data.pores.voronoi import trace_network

CLEARANCE_STEP, CLEARANCE_BINS = 0.25, 32
_JITTER = 1e-5
"""In Å. In a symmetric crystal more than four atoms touch one sphere; moved a little, they do not."""
_SAME_WINDOW = 0.005
"""In Å of radius. Windows that symmetry makes equal differ by the rounding of a file's coordinates."""
_SQUARE_METRES_PER_CM3 = 1e4
"""In one Å² per Å³."""


@dataclass(frozen=True, eq=False)
class PoreGeometry:
    """Lengths are in Å. A diameter is 0 where nothing fits or passes."""

    density: float
    """g/cm³."""
    largest_cavity_diameter: float
    limiting_diameters: np.ndarray
    """(3,): of the largest spheres that travel without end in 1, 2 and 3 dimensions."""
    largest_free_path_diameter: float
    channel_dimensions: int
    """For the probe, as is the surface area."""
    void_fraction: float
    """What lies outside the atoms and outside closed pockets."""
    volumetric_surface_area: float
    """m²/cm³."""
    clearance_histogram: np.ndarray
    """The share of the cell at each step of distance from the atoms, from 0. The last bin has no end."""

    @property
    def pore_limiting_diameter(self) -> float:
        return float(self.limiting_diameters[0])

    @property
    def pore_volume(self) -> float:
        """cm³/g."""
        return self.void_fraction / self.density

    @property
    def surface_area(self) -> float:
        """m²/g."""
        return self.volumetric_surface_area / self.density


def measure_pores(structure: Structure, probe: float = NITROGEN_RADIUS) -> PoreGeometry:
    """Of a structure in its standard cell, or else volumes and areas depend a little on how it is written."""
    bins = _jittered_atoms(structure)
    tiles = cut_into_tiles(bins)
    samples = sample_cell(tiles)
    network = trace_network(bins, tiles, *roomiest_points(tiles, samples))
    radii = network.spheres[3]
    if 2 * radii.max(initial=0) > MAX_CAVITY_DIAMETER:
        raise InputError(TOO_EMPTY)
    channels = percolate_graph(len(radii), network.edges, network.waists)
    on_free_path = channels.in_channels(max(channels.levels[0] - _SAME_WINDOW, 0))
    of_point, of_probe = (
        find_access(bins, network, channels.in_channels(size), size) for size in (0.0, probe)
    )
    size = volume(structure.cell)
    return PoreGeometry(
        density=density(structure),
        largest_cavity_diameter=2 * float(radii.max(initial=0)),
        limiting_diameters=2 * np.maximum(channels.levels, 0),
        largest_free_path_diameter=2 * float(radii[on_free_path].max(initial=0)),
        channel_dimensions=int((channels.levels > probe).sum()),
        void_fraction=reachable_share(bins, tiles, network, samples, of_point),
        volumetric_surface_area=reachable_area(bins, tiles, network, of_probe)
        / size
        * _SQUARE_METRES_PER_CM3,
        clearance_histogram=_histogram(samples.clearances.ravel()),
    )


def _jittered_atoms(structure: Structure) -> Bins:
    moves = np.random.default_rng(0).uniform(-_JITTER, _JITTER, (len(structure) + 3, 3))
    fractional = structure.fractional + moves[3:] @ np.linalg.inv(structure.cell)
    return sort_into_bins(structure.cell + moves[:3], fractional, RADII[structure.numbers])


def _histogram(clearances: np.ndarray) -> np.ndarray:
    bins = np.clip(clearances / CLEARANCE_STEP + 1, 0, CLEARANCE_BINS).astype(np.intp)
    return np.bincount(bins, minlength=CLEARANCE_BINS + 1)[1:] / len(bins)
