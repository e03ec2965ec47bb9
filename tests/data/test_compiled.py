"""The loops over atoms: against plain statements of what they compute, and compiled against interpreted."""

from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

from mofkit_data import compiled
from mofkit_data.chem import fragment
from mofkit_data.chem.block_atoms import block_graph
from mofkit_data.chem.building_blocks import framework_of
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.periodic import components, graph_of, pack
from mofkit_data.crystal.structure import Structure
from mofkit_data.records import RECORD, each_mof, structure_record
from mofkit_data.view_spec import ViewSpec, read_views
from mofkit_data.views import bond_graph, profile
from mofkit_data.views.skeleton import geometry, molecules
from tests.data.crystals import rewritten, small_mofs

ATOMS = 7
CORES = [
    "c1ccc({})cc1{}",
    "c1c({})nc2ccccc2c1{}",
    "C1CC({})CCC1{}",
    "C1=CC({})=C1{}",
    "c1c({})[nH]nc1{}",
    "C({})#C{}",
]
GROUPS = [
    "C(=O)[O-]",
    "C#N",
    "[O]",
    "N",
    "S([O])([O])[O]",
    "N(=O)=O",
    "c9ccncc9",
    "[CH2]",
    "OC",
    "Br",
    "[Zn]",
]
linkers = st.builds(str.format, st.sampled_from(CORES), st.sampled_from(GROUPS), st.sampled_from(GROUPS))


@st.composite
def periodic_bonds(draw):
    atom, shift = (
        st.integers(0, ATOMS - 1),
        st.sampled_from([(0, 0, 0)] * 30 + [*product((-1, 0, 1), repeat=3)]),
    )
    bonds = draw(st.sets(st.tuples(atom, atom, shift), max_size=14))
    rows = np.array(
        [
            (one, other, *step)
            for one, other, step in bonds
            if (one, 0, 0, 0) < (other, *step) and one <= other
        ],
        int,
    )
    rows = rows.reshape(-1, 5)
    return Pairs(rows[:, 0], rows[:, 1], rows[:, 2:], np.ones(len(rows)))


@given(periodic_bonds())
def test_parts_are_the_components_of_the_graph(bonds):
    edges = zip(bonds.centre.tolist(), bonds.neighbour.tolist(), pack(bonds.shift), strict=True)
    parts, expected = bonds.parts(ATOMS), components(graph_of(range(ATOMS), edges))
    for component in expected:
        assert set(parts.first[[*component.cells]]) == {min(component.cells)}
        assert set(parts.endless[[*component.cells]]) == {component.periodicity > 0}
    assert parts.periodicity == max(component.periodicity for component in expected)


@given(periodic_bonds())
def test_a_bond_is_in_a_ring_if_another_walk_joins_the_ends_of_a_chain_through_it(bonds):
    spokes = geometry.spokes_of(Structure(np.eye(3), np.zeros((ATOMS, 3)), np.full(ATOMS, 6)), bonds)
    expected = np.zeros((len(spokes.centre), 4), bool)
    for start in range(ATOMS):
        walks = [((), start, 0)]
        for taken, end, cell in walks:
            onward = (spoke for spoke in np.flatnonzero(spokes.centre == end) if len(taken) < 3)
            walks += [
                ((*taken, spoke), spokes.neighbour[spoke], cell + spokes.shift[spoke])
                for spoke in onward
                if taken[-1:] != (spokes.reverse[spoke],)
            ]
        for chain, other in product(walks, walks):
            if len(chain[0]) == 3 and chain != other and chain[1:] == other[1:]:
                expected[chain[0][1], len(other[0])] = True
    np.testing.assert_array_equal(geometry.rings(spokes), expected)


@given(linkers)
def test_steps_are_rdkits_distances(linker):
    graph = block_graph(linker)
    distances = Chem.GetDistanceMatrix(fragment.molecule(linker))
    np.testing.assert_array_equal(graph.steps(range(len(graph.atoms))), distances)


def facts(mol):
    atoms = [
        (atom.GetSymbol(), atom.GetTotalNumHs(), atom.GetHybridization(), atom.GetNumRadicalElectrons())
        for atom in mol.GetAtoms()
    ]
    return (
        atoms,
        Chem.GetAdjacencyMatrix(mol, useBO=True).tolist(),
        {*map(frozenset, mol.GetRingInfo().AtomRings())},
    )


@given(linkers, st.integers(1, 99))
def test_a_molecule_is_the_same_whichever_spelling_was_read_before(linker, seed):
    [spelling] = Chem.MolToRandomSmilesVect(fragment.molecule(linker), 1, seed)
    smiles = fragment.canonical_smiles.__wrapped__(spelling)
    reused, read_anew = (fragment.molecule.__wrapped__(smiles) for _ in range(2))
    assert facts(reused) == facts(read_anew)


@given(linkers)
def test_a_framework_is_its_own_framework(linker):
    assert framework_of("".join(framework := framework_of(linker))) == framework


def both_ways(records):
    tables = []
    for limit in (10**15, 0):
        molecules._block.cache_clear()
        bond_graph._merged_blocks.cache_clear()
        profile.block_profile.cache_clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(compiled, "INTERPRETED_ITEMS", limit)
            tables.append(ViewSpec("bond_graph")(pa.Table.from_pylist(records, RECORD)))
    assert tables[0]["error"].null_count == len(records)
    return tables


@given(linkers, linkers)
def test_compiled_loops_give_the_same_bits_for_mofids(one, other):
    interpreted, fast = both_ways([{"id": "a", "mofid": f"Zn4O.BDC.{one}.{other}&&pcu.cat0"}])
    assert interpreted.equals(fast)


@pytest.fixture(scope="module")
def crystals():
    return [{"id": str(n)} | structure_record(rewritten(one, n)) for n, one in enumerate(small_mofs(4))]


def test_compiled_loops_give_the_same_bits_for_crystals(crystals):
    interpreted, fast = both_ways(crystals)
    assert interpreted.equals(fast)


def test_views_that_share_a_reading_keep_their_own_notes_and_errors(crystals):
    drawn = {"id": "drawn", "mofid": "Zn4O.OC(=O)c1ccc(cc1)C(=O)O"}
    records = pa.Table.from_pylist([*crystals[:2], drawn, {"id": "bad", "cif": b"no"}], RECORD)
    specs = [ViewSpec("bond_graph", {"source": source}) for source in ("mofid", "structure")]
    specs += [ViewSpec("fingerprint", blocks_only=True)]
    assert read_views(specs, records) == [spec(records) for spec in specs]


def test_a_mof_in_several_rows_in_turn_is_read_once():
    seen = []
    records = pa.table({"id": [*"abcde"], "mofid": ["Zn4O.BDC", "Zn4O.BDC", "(", "(", "Zn4O.BDC"]})
    rows = each_mof(lambda mof: {"count": seen.append(mof) or len(seen)}, records)
    assert [(row["id"], row.get("count")) for row in rows] == [
        *zip("abcde", [1, 1, None, None, 2], strict=True)
    ]
    assert rows[2]["error"] == rows[3]["error"]
