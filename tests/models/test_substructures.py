"""Substructures tell isomers apart, match across metals, and depend on nothing but the bonds."""

import numpy as np
import pytest

from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.mof import MOF
from mofkit_models.gp.model import GaussianProcessConfig
from mofkit_models.gp.substructures import among, own_columns, substructures
from tests.data.crystals import REWRITES, small_mofs
from tests.models.encoders import rows_of

PARA, META = "[O-]C(=O)c1ccc(cc1)C(=O)[O-]", "[O-]C(=O)c1cccc(c1)C(=O)[O-]"


def counted(mofs):
    return substructures(rows_of(GaussianProcessConfig(pores=False), mofs), 4)


def of_mofids(*mofids):
    return counted([MOF(given_mofid=parse_mofid(mofid)) for mofid in mofids])


def likeness(tables):
    """Of the first MOF to each, by radius."""
    return np.array([(table @ table.T).toarray()[0] for table in own_columns(tables)[1]])


def test_isomers_differ_from_the_radius_that_spans_their_difference():
    to_itself, to_isomer = likeness(of_mofids(f"[Zn].{PARA}", f"[Zn].{META}")).T
    np.testing.assert_allclose([*to_itself, to_isomer[0]], 1, atol=1e-6)
    assert 1 - 1e-3 > to_isomer[1] > to_isomer[2] > to_isomer[3]


def test_another_metal_changes_only_its_own_count():
    node = "[{0}][O]([{0}])([{0}])[{0}]"
    found = likeness(of_mofids(*(f"{node.format(metal)}.{PARA}" for metal in ("Zn", "Co"))))
    # Of 17 heavy atoms, 4 are metals and count twice.
    np.testing.assert_allclose(found[:, 1], 17 / 21, atol=1e-6)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_the_way_a_crystal_is_written_changes_nothing(rewrite):
    first, other = small_mofs(2)
    found = likeness(counted([MOF(one) for one in (first, rewrite(first, np.random.default_rng(0)), other)]))
    np.testing.assert_allclose(found[:, 1], 1, atol=1e-6)
    assert found[-1, 2] < 0.9


def test_a_substructure_that_training_never_had_counts_for_nothing():
    keys, _ = own_columns(of_mofids(f"[Zn].{PARA}"))
    [atoms, *_] = of_mofids("[Cu].[Cl]")
    # Both have a metal, of the three counts of this one.
    assert among(atoms, keys).sum() == pytest.approx((1 / 3) ** 0.5)
