"""All that is measured of a crystal's pores, as one list of named numbers."""

from collections.abc import Iterator

import numpy as np

from mofkit_data.crystal.bonds import find_bonds
from mofkit_data.crystal.standard_cell import standard_cell
from mofkit_data.crystal.structure import Structure
from mofkit_data.pores.adsorption import Number, adsorption_numbers
from mofkit_data.pores.geometry import CLEARANCE_STEP, PoreGeometry, measure_pores
from mofkit_data.pores.open_metals import open_metals

_CLEARANCES = (0.0, 0.5, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 5.5, 7.5)

# Once a block this large has been freed, glibc keeps each crystal's grids for the next. Faulting them in
# again would take a tenth of the time.
np.empty(30 * 2**20, np.uint8)


def pore_numbers(structure: Structure) -> list[Number]:
    structure = standard_cell(structure)
    bonds = find_bonds(structure)
    # Energies first, as they refuse a huge cell at once.
    adsorption = list(adsorption_numbers(structure, bonds))
    open_share = Number("open_metal_share", "share", float(open_metals(structure, bonds).mean()))
    return [*_of_geometry(measure_pores(structure)), open_share, *adsorption]


def _of_geometry(pores: PoreGeometry) -> Iterator[Number]:
    for name in ("density", "largest_cavity_diameter", "largest_free_path_diameter", "pore_volume"):
        yield Number(name, "amount", getattr(pores, name))
    for dimensions, diameter in enumerate(pores.limiting_diameters.tolist(), 1):
        yield Number(f"limiting_diameter_{dimensions}d", "amount", diameter)
    for name in ("void_fraction", "surface_area", "volumetric_surface_area"):
        yield Number(name, "plain", getattr(pores, name))
    beyond = np.cumsum(pores.clearance_histogram[::-1])[::-1]
    for clearance in _CLEARANCES:
        yield Number(f"volume_beyond_{clearance}A", "share", float(beyond[round(clearance / CLEARANCE_STEP)]))
