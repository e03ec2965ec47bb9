"""The probe energies, against plain sums and known values."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import erfc

from benchmarks.rigs.cifs import small_cifs
from mofkit_data.crystal.bonds import find_bonds
from mofkit_data.crystal.cif import read_cif
from mofkit_data.crystal.standard_cell import standard_cell
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.pores import fields
from mofkit_data.pores.adsorption import _grid_shape
from mofkit_data.pores.charges import equilibrated_charges, fitted_charges
from mofkit_data.pores.ewald import DISPERSION_CUTOFF, Waves
from mofkit_data.pores.force_field import COULOMB, lennard_jones
from mofkit_data.pores.numbers import pore_numbers
from mofkit_data.pores.probes import CARBON_DIOXIDE, ROOM, free_energies
from mofkit_data.views import view
from mofkit_data.views.pores import NAMES, unscaled
from mofkit_models.encoders.bondnet import PORES
from tests.data.crystals import rewritten, small_mofs
from tests.data.frameworks import MOF5_EDGE, crystal, mof5, moved

MOF_5 = crystal(2 * MOF5_EDGE, mof5())
WATER = [("O", (0, 0, 0)), ("H", (0.96, 0, 0)), ("H", (-0.24, 0.93, 0))]


def numbers_of(structure):
    return {number.name: number.value for number in pore_numbers(structure)}


def both_charges(structure):
    bonds = find_bonds(structure)
    return np.array(
        [
            equilibrated_charges(structure, bonds, Waves.of(structure.cell)),
            fitted_charges(structure.numbers, bonds),
        ]
    )


def plain_sums(structure, charges, points):
    """Each site's energy and each potential, atom by atom and by the textbook's Ewald sum."""
    cell, width = structure.cell, 0.25
    shifts = np.array(list(product(range(-3, 4), repeat=3))) @ cell
    gaps = points[:, None] - structure.positions
    distances = np.linalg.norm(gaps[:, :, None] - shifts, axis=-1)
    sixth = np.where(distances < DISPERSION_CUTOFF, distances**-6.0, 0)
    repulsion, attraction = lennard_jones(structure.numbers, list(fields.SITES.values()))
    waves = (
        2
        * np.pi
        * np.array([one for one in product(range(-4, 5), repeat=3) if any(one)])
        @ np.linalg.inv(cell).T
    )
    squares = (waves**2).sum(1)
    far = (
        np.cos(gaps @ waves.T)
        @ (np.exp(-squares / (2 * width) ** 2) / squares)
        * 4
        * np.pi
        / np.linalg.det(cell)
    )
    coulomb = (erfc(width * distances) / distances).sum(2) + far
    energies = repulsion @ (sixth**2).sum(2).T - attraction @ sixth.sum(2).T
    return np.vstack([energies, COULOMB * charges @ coulomb.T])


@pytest.fixture(scope="module")
def landscape():
    """A real MOF, its charges, its fields, the places of its grid's points, and some that are open."""
    structure = max(map(standard_cell, small_mofs()), key=lambda one: numbers_of(one)["void_fraction"])
    charges, shape = both_charges(structure), _grid_shape(structure)
    grids = fields.site_fields(structure, charges, Waves.of(structure.cell), shape)
    places = np.indices(shape).reshape(3, -1).T / shape @ structure.cell + fields._OFFSET
    chosen = np.random.default_rng(0).choice(np.flatnonzero(grids[3] < 0), 12, replace=False)
    return structure, charges, grids, places, chosen


def test_the_fields_are_those_of_plain_sums(landscape):
    structure, charges, grids, places, chosen = landscape
    found, expected = grids.reshape(len(grids), -1)[:, chosen], plain_sums(structure, charges, places[chosen])
    assert found[:5] == approx(expected[:5], rel=0.01, abs=15)
    # A potential's zero is a convention.
    errors = found[5:] - expected[5:]
    assert errors.std(1).max() < 0.01 * expected[5:].std(1).min()


def test_the_free_energy_of_co2_is_that_of_turning_it_in_place(landscape):
    structure, charges, grids, places, chosen = landscape
    directions = np.random.default_rng(0).normal(size=(60, 3))
    bonds = CARBON_DIOXIDE.bond * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    expected = []
    for place in places[chosen[:6]]:
        centre, *ends = (
            plain_sums(structure, charges, place + move) for move in (np.zeros((1, 3)), bonds, -bonds)
        )
        coulomb = CARBON_DIOXIDE.end_charge * (sum(ends)[5] - 2 * centre[5])
        expected.append(-np.log(np.exp(-(centre[0] + sum(ends)[1] + coulomb) / ROOM).mean()))
    found = free_energies(grids, structure.cell)
    charged, uncharged = (
        abs(found[gas].ravel()[chosen[:6]] - expected) for gas in ("CO2_eqeq", "CO2_uncharged")
    )
    # In kT. Both sides try only some orientations.
    assert charged.mean() < 0.8 < uncharged.mean() / 2


def test_mof_5_has_its_published_charges():
    """EQeq's are those of Wilmer et al. (2012). DDEC6 gives zinc about 1.05."""
    structure = standard_cell(MOF_5)
    equilibrated, fitted = charges = both_charges(structure)
    zinc, hydrogen = structure.numbers == 30, structure.numbers == 1
    assert charges.sum(1) == approx([0, 0], abs=1e-9)
    assert [equilibrated[zinc].mean(), equilibrated[hydrogen].mean()] == approx([1.21, 0.06], abs=0.04)
    assert fitted[zinc].mean() == approx(1.05, abs=0.1)


def test_fused_rings_get_charges_of_a_sane_size():
    """EQeq's own equations have no minimum for a sheet of short bonds."""
    step = 1.3
    sheet = [("C", (x * step, y * step * 3**0.5, 0)) for x, y in ((0, 0), (1, 0), (1.5, 0.5), (2.5, 0.5))]
    structure = crystal((3 * step, 3**0.5 * step, 9), [("N", sheet[0][1]), *sheet[1:]])
    assert abs(both_charges(structure)[0]).max() < 1.5


def test_henry_coefficients_follow_those_of_monte_carlo(shared):
    labels = pd.read_csv(shared / "data/core/adsorption.csv", index_col="id").dropna(subset="logKH_CO2")
    texts = {name: text for name, text in small_cifs(60, 120).items() if name in labels.index}
    found = pd.DataFrame({name: numbers_of(read_cif(text)) for name, text in texts.items()}).T
    assert len(found) > 20
    for label, number in (("logKH_CH4", "CH4_henry"), ("logKH_CO2", "CO2_eqeq_henry")):
        assert (np.log10(found[number]) - labels[label]).abs().median() < 0.25


def test_a_window_stops_xenon_before_co2():
    found = numbers_of(crystal(4.4, [("C", (0, 0, 0))]))
    assert found["xenon_barrier_1d"] > 10 and found["CO2_eqeq_share_open_at_10kT"] > 0.9
    assert found["oxygen_barrier_1d"] < found["methane_barrier_1d"] < found["xenon_barrier_1d"]
    wide = numbers_of(MOF_5)
    assert wide["xenon_barrier_3d"] < 0 and wide["Xe_share_open_at_10kT"] == approx(1, abs=1e-3)


def test_the_view_has_a_name_and_an_input_for_each_number():
    assert [name for name, _ in unscaled(MOF_5)] == NAMES
    assert len(NAMES) == len(set(NAMES)) == PORES


@settings(max_examples=12)
@given(st.sampled_from([MOF_5, *small_mofs()]), st.integers(0, 10**6))
def test_the_view_does_not_depend_on_how_the_crystal_is_written(structure, seed):
    one, again, other = (
        view("pores").compute(MOF(each))["pores"]
        for each in (structure, structure, rewritten(structure, seed))
    )
    assert (one == again).all()
    assert other == approx(one, abs=0.05)


def test_free_solvent_fills_no_pore():
    wet = view("pores").compute(MOF(crystal(2 * MOF5_EDGE, mof5() + moved(WATER, MOF5_EDGE / 2))))
    assert wet["pores"] == approx(view("pores").compute(MOF(MOF_5))["pores"], abs=0.01)
    assert wet["note"] == "free solvent was left out"


@pytest.mark.parametrize(
    ("structure", "cause"),
    [
        (crystal(150, [("Cu", (0, 0, 0))]), "too large for probe energies"),
        (crystal(8, [("Rf", (0, 0, 0))]), "no parameters for Rf"),
    ],
)
def test_what_is_past_the_limits_is_refused(structure, cause):
    with pytest.raises(InputError, match=cause):
        pore_numbers(structure)
