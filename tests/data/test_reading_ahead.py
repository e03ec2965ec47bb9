"""Work that is done ahead, or kept from an earlier row, changes no row."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from rdkit import Chem

from mofkit_data.chem import fragment
from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import LAST_ELEMENT, symbol
from mofkit_data.mof import MOF
from mofkit_data.view_spec import ViewSpec
from tests.data.test_compiled import facts, linkers


@pytest.mark.parametrize("spec", [ViewSpec("bond_graph"), ViewSpec("fingerprint", blocks_only=True)])
def test_faulty_rows_keep_their_places_among_those_read_ahead(spec):
    sound = [f"Zn4O.[O-]C(=O){'C' * length}C([O-])=O&&pcu.cat0" for length in range(1, 5)]
    mofids = [sound[0], "C1CC", sound[1], sound[1], "[Zn]", None, sound[2], "[Zn].[C+200]", sound[3]]
    records = pa.table({"id": [*map(str, range(len(mofids)))], "mofid": mofids})
    together = spec(records)
    assert together["error"].is_null().to_pylist() == [mofid in sound for mofid in mofids]
    assert together.equals(pa.concat_tables(spec(records[row : row + 1]) for row in range(len(mofids))))


def test_the_same_blocks_in_turn_keep_their_own_net_and_catenation():
    view = ViewSpec("bond_graph").view
    tails = "pcu.cat0", "dia.cat0", "dia.cat1"
    pcu, dia, double = (view.compute(MOF(None, parse_mofid(f"Zn4O.BDC&&{tail}"))) for tail in tails)
    assert pcu["tokens"] != dia["tokens"]
    assert pcu["overall"].tolist() == dia["overall"].tolist() != double["overall"].tolist()


@settings(max_examples=30)
@given(linkers)
def test_a_molecule_that_was_handed_over_is_the_one_read_anew(linker):
    smiles = fragment.canonical_smiles(linker)
    assert fragment.canonical_smiles.__wrapped__(smiles) == smiles
    assert smiles in fragment._already_read
    handed, anew = (fragment.molecule.__wrapped__(smiles) for _ in range(2))
    assert handed is not anew
    assert facts(handed) == facts(anew)


def test_every_metal_is_found_in_a_block():
    for number in range(1, LAST_ELEMENT + 1):
        if Chem.MolFromSmiles(ion := f"[{symbol(number)}+]", sanitize=False):
            assert metals_of(f"[O-]C(=O){ion}") == (number,) * bool(is_metal(number))
