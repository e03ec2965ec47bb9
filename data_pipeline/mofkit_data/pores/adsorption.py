"""What single molecules tell of adsorption: Henry coefficients, energies, barriers and rough loadings."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from mofkit_data.crystal.neighbours import Pairs, volume
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import MASSES
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_GRID_POINTS
from mofkit_data.pores.charges import equilibrated_charges, fitted_charges
from mofkit_data.pores.compiling import kernel
from mofkit_data.pores.ewald import Waves
from mofkit_data.pores.fields import SITES, site_fields
from mofkit_data.pores.force_field import check_elements
from mofkit_data.pores.loading import Lattice
from mofkit_data.pores.percolation import percolate_grid
from mofkit_data.pores.probes import HIGHEST, LIQUID_NITROGEN, ROOM, Grids, free_energies

# Å between the grid's points in a typical MOF, with so many Å³ in its cell and for each atom; and the limits.
_SPACING, _TYPICAL_CELL, _TYPICAL_ATOM, _SPACINGS = 0.46, 3_000, 14, (0.4, 0.7)
_BOLTZMANN = 1.380649e7  # Pa Å³ / K
_PASCALS_PER_BAR = 1e5


class Gas(NamedTuple):
    levels: tuple[float, ...] = ()
    """Free energies in kT, for the share of the cell that lies below each."""
    pressures: tuple[float, ...] = ()
    """Fugacities in bar."""
    depth: float = 0.0
    """K: the attraction of its molecules, where it counts."""
    temperature: float = ROOM


_CO2_LEVELS = (-14, -12, -10, -8, -6, -4, -2, 0, 3)
GASES = {
    "H2": Gas((-14, -11, -8, -6, -4, -2, -1, 0, 8), (0.1, 5, 100), temperature=LIQUID_NITROGEN),
    "CH4": Gas((-9, -8, -7, -6, -5, -4, -3, -2, -1, 0, 3, 10), (0.5, 2.5, 10, 58), 120),
    "Xe": Gas((-12, -10, -8, -6, -4, 0), (0.2,)),
    "CO2_uncharged": Gas(_CO2_LEVELS[2:], (0.15, 2.5)),
    "CO2_eqeq": Gas(_CO2_LEVELS, (0.01, 0.05, 0.15, 0.5, 2.5), 200),
    "CO2_ddec": Gas(_CO2_LEVELS, (0.01, 0.1, 1, 10), 200),
    "N2_uncharged": Gas((-6, -4, -2, 0), (1,)),
    "N2_eqeq": Gas((), (1,)),
    "N2_ddec": Gas((-8, -6, -4), (0.1, 1)),
    "O2": Gas((-6, -4, -2, 0), (1,)),
}
# Each gas passes a window as this site does, since a linear molecule goes end first.
PASSING = {"oxygen": ("CO2_eqeq", "CO2_ddec", "N2_uncharged"), "methane": ("CH4",), "xenon": ("Xe",)}
BARRIERS = (0, 10)
"""kT: the highest windows through which a pore counts as open."""


class Number(NamedTuple):
    name: str
    kind: Literal["plain", "share", "amount", "henry", "energy"]
    value: float


def adsorption_numbers(structure: Structure, bonds: Pairs) -> Iterator[Number]:
    """Of a structure in its standard cell. Their names and order are the same for all."""
    check_elements(structure.numbers)
    cell, shape = structure.cell, _grid_shape(structure)
    waves = Waves.of(cell)
    charges = np.array(
        [equilibrated_charges(structure, bonds, waves), fitted_charges(structure.numbers, bonds)]
    )
    for name, own in zip(("eqeq", "ddec"), charges, strict=True):
        yield Number(f"{name}_charge_rms", "plain", float(np.sqrt((own**2).mean())))
        yield Number(f"{name}_charge_largest", "plain", float(own.max()))

    fields = site_fields(structure, charges, waves, shape)
    energies = free_energies(fields, cell)
    boltzmann = {name: np.exp(-energies[name]) for name in GASES}
    per_kilogram = 1_000 / MASSES[structure.numbers].sum()
    yield from _dilute(energies, boltzmann, volume(cell) * per_kilogram)
    yield from _loadings(Lattice(cell, shape), boltzmann, per_kilogram)
    yield from _windows(dict(zip(SITES, fields, strict=False)), boltzmann)


def _grid_shape(structure: Structure) -> tuple[int, ...]:
    """Coarser where the pores are wide, and in a large cell, whose grid meets each site more often."""
    size = volume(structure.cell)
    coarseness = (size / len(structure) / _TYPICAL_ATOM) ** 0.15 * (size / _TYPICAL_CELL) ** 0.12
    spacing = np.clip(_SPACING * coarseness, *_SPACINGS)
    # The odd constant keeps round lengths off the steps of the rounding.
    shape = tuple(
        2 * int(length / spacing / 2 + 0.5137) for length in np.linalg.norm(structure.cell, axis=1).clip(2)
    )
    if math.prod(shape) > MAX_GRID_POINTS:
        raise InputError(
            f"its primitive cell of {size:,.0f} Å³ is too large for probe energies, "
            f"which take at most {MAX_GRID_POINTS:,} grid points"
        )
    return shape


def _dilute(energies: Grids, boltzmann: Grids, room: float) -> Iterator[Number]:
    for name, gas in GASES.items():
        energy, factors = energies[name].ravel(), boltzmann[name].ravel()
        total = float(factors.sum())
        yield Number(f"{name}_henry", "henry", total / len(energy) * room / (_BOLTZMANN * gas.temperature))
        yield Number(f"{name}_mean_energy", "energy", float(energy @ factors) / total)
        for level, share in zip(
            gas.levels, _shares_below(energy, np.array(gas.levels, np.float32)).tolist(), strict=True
        ):
            yield Number(f"{name}_volume_below_{level}kT", "share", share)


@kernel
def _shares_below(energies: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """With an edge that is 1 kT wide, so that no point's rounding makes a step."""
    shares = np.empty(len(levels))
    for number, level in enumerate(levels):
        total = np.float32(0)
        for point in range(len(energies)):
            total += min(max(level - energies[point] + np.float32(0.5), np.float32(0)), np.float32(1))
        shares[number] = total / len(energies)
    return shares


def _loadings(lattice: Lattice, boltzmann: Grids, per_kilogram: float) -> Iterator[Number]:
    states = [
        (number, name, gas, bar) for number, (name, gas) in enumerate(GASES.items()) for bar in gas.pressures
    ]
    rows = [number for number, *_ in states]
    weights = np.array([lattice.weights(boltzmann[name]) for name in GASES])
    alone, together = lattice.molecules(
        weights.astype(np.float32)[rows],
        lattice.rivals(weights).astype(np.float32)[rows],
        np.array([bar * _PASCALS_PER_BAR / (_BOLTZMANN * gas.temperature) for *_, gas, bar in states]),
        np.array([gas.depth / gas.temperature for *_, gas, _ in states]),
    )
    for (_, name, _, bar), count in zip(states, alone.tolist(), strict=True):
        yield Number(f"{name}_langmuir_{bar}bar", "amount", count * per_kilogram)
    for (_, name, _, bar), count in zip(
        (state for state in states if state[2].depth), together.tolist(), strict=True
    ):
        yield Number(f"{name}_loading_{bar}bar", "amount", count * per_kilogram)


def _windows(fields: Grids, boltzmann: Grids) -> Iterator[Number]:
    for site, gases in PASSING.items():
        levels, escape = percolate_grid(fields[site] / np.float32(-ROOM), -HIGHEST)
        for dimensions, level in enumerate(levels.tolist(), 1):
            yield Number(f"{site}_barrier_{dimensions}d", "energy", min(-level, HIGHEST))
        totals = [float(boltzmann[gas].sum()) for gas in gases]
        for barrier in BARRIERS:
            is_open = (escape * np.float32(1 / 4) + np.float32(barrier / 4 + 0.5)).clip(0, 1).ravel()
            yield Number(f"{site}_volume_open_at_{barrier}kT", "share", float(is_open.mean()))
            for gas, total in zip(gases, totals, strict=True):
                share = float(is_open @ boltzmann[gas].ravel()) / total
                yield Number(f"{gas}_share_open_at_{barrier}kT", "share", share)
