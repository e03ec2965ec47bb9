import networkx as nx
import pyarrow as pa
import pytest

from mofkit_data.chem.block_shape import block_shape, role_measures
from mofkit_data.chem.building_blocks import building_blocks, framework_of
from mofkit_data.chem.mofid import NODES, looks_like_mofid, molecule, parse_mofid
from mofkit_data.identify.protons import as_bound
from mofkit_data.view_spec import ViewSpec

ARM = "c1ccc(cc1)C(=O)O"
BDC, BDC_ANION = f"OC(=O){ARM}", "[O-]C(=O)c1ccc(cc1)C(=O)[O-]"
BTC = "OC(=O)c1cc(cc(c1)C(=O)O)C(=O)O"
ISOPHTHALATE = "OC(=O)c1cccc(c1)C(=O)O"
SYMMETRIES = {
    BDC: 2,
    BTC: 3,
    f"C({ARM})({ARM})({ARM}){ARM}": 4,
    f"OC(=O)c1ccc(cc1){ARM}": 2,
    f"N({ARM})({ARM}){ARM}": 3,
    f"c2c({ARM})cc({ARM})cc2{ARM}": 3,
    f"c2({ARM})c3ccc(n3)c({ARM})c3ccc([nH]3)c({ARM})c3ccc(n3)c({ARM})c3ccc2[nH]3": 4,
    ISOPHTHALATE: 2,
    "c1cnccn1": 2,
    "Cc1ncc[nH]1": 2,
    "OC(=O)c1ccc(c(N)c1)C(=O)O": 1,
    "OC=O": 1,
}


def blocks(text):
    return building_blocks(parse_mofid(text))


@pytest.mark.parametrize(
    ("drawn", "published"),
    [
        (BDC, BDC_ANION),
        (BDC, "OC(=O)c1ccc(cc1)C(=O)[O-]"),
        ("Cc1ncc[nH]1", "CC1=NC=C[N]1"),
        ("Cc1ncc[nH]1", "Cc1ncc[n-]1"),
        ("c1ccccc1c1nn[nH]n1", "c1ccc(cc1)C1=NN=N[N]1"),
        ("c1ccccc1c1nn[nH]n1", "c1ccccc1c1nnn[nH]1"),
        ("c1n[nH]cc1-c1cn[nH]c1", "N1=NC=C([CH]1)C1=C[N]N=C1"),
        ("OC(=O)c1cc(O)c(cc1O)C(=O)O", "[O-]C(=O)c1cc([O])c(cc1[O])C(=O)[O-]"),
        ("OS(=O)(=O)c1ccncc1", "n1ccc(cc1)S([O])([O])[O]"),
        ("OP(=O)(O)CP(=O)(O)O", "[O]P(=O)(CP(=O)(O)[O])[O]"),
        ("n1ccc(cc1)N=Nc1ccncc1", "n1ccc(cc1)[N][N]c1ccncc1"),
        ("N=C=S", "[S]C#N"),
        ("C#N", "[C]#N"),
        ("N=[N+]=[N-]", "[N][N][N]"),
    ],
)
def test_a_linker_as_drawn_equals_its_bound_form(drawn, published):
    assert blocks(f"[Zn].{drawn}") == blocks(f"{published}.[Zn]&&pcu.cat1")


def test_different_linkers_stay_different():
    linkers = [BDC, ISOPHTHALATE, "OC(=O)C1CCC(CC1)C(=O)O", "OCc1ccc(cc1)CO", "c1cnccn1", "C1CNCCN1"]
    linkers += ["OC(=O)C#CC(=O)O", "OC(=O)C=CC(=O)O", "OC(=O)CCC(=O)O", "N#CC#N", "NCCN", "N=CC=N"]
    assert len({blocks(f"[Zn].{linker}") for linker in linkers}) == len(linkers)


@pytest.mark.parametrize(
    "fragment", [*SYMMETRIES, NODES["Zr6"], "O=N(=O)c1ccncc1", "[O]Cl(=O)(=O)=O", "[OH]"]
)
def test_the_form_is_read_back_as_it_is_written(fragment):
    assert framework_of(framework_of(fragment)) == framework_of(fragment)


@pytest.mark.parametrize("view", ["blocks", "fingerprint", "bond_graph", "tokens"])
def test_neither_net_nor_catenation_reaches_a_model(view):
    texts = [f"Zn4O.{BDC}", f"{BDC_ANION}.{NODES['Zn4O']}&&pcu.cat0", f"Zn4O.{BDC} MOFid-v1.nbo,fof.cat3"]
    rows = ViewSpec(view, blocks_only=True)(pa.table({"id": texts, "mofid": texts})).to_pylist()
    assert rows[0] == rows[1] == rows[2]
    assert rows[0]["size"] and not rows[0]["note"]


@pytest.mark.parametrize("name", NODES)
def test_a_node_may_be_named(name):
    assert parse_mofid(f"{name.lower()}.{BDC}&&pcu") == parse_mofid(f"{BDC}.{NODES[name]}&&pcu")
    assert looks_like_mofid(f"{name}.c1cnccn1") and not looks_like_mofid(f"{name}.txt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [(f"Cu-padlewheel.{BDC}", "did you mean 'Cu-paddlewheel'"), (BDC, "no metal"), ("[Zn]", "no linker")],
)
def test_a_missing_block_is_named(text, cause):
    assert cause in ViewSpec("blocks")(pa.table({"id": [text], "mofid": [text]}))["error"][0].as_py()


@pytest.mark.parametrize(
    ("drawn", "bound"),
    [
        (BDC, BDC_ANION),
        ("Cc1ncc[nH]1", "CC1=NC=C[N]1"),
        ("OC(=O)c1cc(O)ncc1", "[O-]C(=O)c1cc(O)ncc1"),
        ("OC(=O)c1ccc(cc1)C(=O)[O-]", "OC(=O)c1ccc(cc1)C(=O)[O-]"),
        ("c1cc[nH]c1", "c1cc[nH]c1"),
    ],
)
def test_a_neutral_linker_loses_the_protons_that_it_binds_with(drawn, bound):
    assert as_bound(parse_mofid(f"[Zn].{drawn}")) == parse_mofid(f"[Zn].{bound}")


@pytest.mark.parametrize(("linker", "count"), SYMMETRIES.items())
def test_symmetry_counts(linker, count):
    assert block_shape(linker).symmetry == count


@pytest.mark.parametrize(
    "linker", [BDC, BTC, ISOPHTHALATE, "C1CN2CCN1CC2", "c1ccc2nccnc2c1", "n1cc2ncccc2cc1"]
)
def test_the_symmetry_count_agrees_with_a_list_of_all_automorphisms(linker):
    mol = molecule(framework_of(linker))
    graph = nx.Graph((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds())
    nx.set_node_attributes(graph, {atom.GetIdx(): atom.GetSmarts() for atom in mol.GetAtoms()}, "atom")
    automorphisms = list(nx.vf2pp_all_isomorphisms(graph, graph, node_label="atom"))
    orbit = {atom: len({mapping[atom] for mapping in automorphisms}) for atom in graph}
    moved = graph.subgraph(atom for atom in graph if orbit[atom] > 1)
    largest = max(nx.connected_components(moved), key=len, default=())
    assert block_shape(linker).symmetry == (min(map(orbit.get, largest)) if len(largest) > 1 else 1)


@pytest.mark.parametrize(
    ("linker", "kind", "bends", "hinges"),
    [
        (BDC, "2 carboxylate", 0, 0),
        (f"OC(=O)C#C{ARM}", "2 carboxylate", 0, 0),
        (ISOPHTHALATE, "2 carboxylate", 1, 0),
        (f"O({ARM}){ARM}", "2 carboxylate", 0, 1),
        ("n1ccc(cc1)CCc1ccncc1", "2 azine", 0, 2),
        ("OC(=O)c1cccnc1", "1 carboxylate, 1 azine", 1, 0),
    ],
)
def test_where_a_linker_binds_and_how_it_bends(linker, kind, bends, hinges):
    shape = block_shape(linker)
    assert (shape.kind, shape.measures["bends"], shape.measures["hinges"]) == (kind, bends, hinges)


@pytest.mark.parametrize(
    ("linker", "straightest", "most_bent"),
    [
        (BDC, 0, 0),
        (ISOPHTHALATE, 60, 60),
        ("OC(=O)c1ccccc1C(=O)O", 120, 120),
        ("OC(=O)c1ccc(s1)C(=O)O", 36, 36),
        ("OC(=O)C=CC(=O)O", 0, 120),
        (f"O({ARM}){ARM}", 70, 70),
        ("n1cccc(c1)c1cnccc1", 0, 120),
        ("OC(=O)c1ccc2cc(ccc2c1)C(=O)O", 0, 0),
        (f"OC(=O){'C' * 40}C(=O)O", 0, 360),
    ],
)
def test_by_how_many_degrees_a_linker_can_bend(linker, straightest, most_bent):
    measures = block_shape(linker).measures
    assert (measures["farthest straightest"], measures["farthest most_bent"]) == (straightest, most_bent)


def test_acids_and_bases_are_measured_apart_and_compared():
    fragments = [ISOPHTHALATE, BDC, "n1ccc(cc1)c1ccncc1", "OC(=O)c1cccnc1", "OC=O", "[Zn]"]
    shapes = [block_shape(fragment) for fragment in fragments]
    assert [shape.role for shape in shapes] == ["acid", "acid", "base", "both", "small", "node"]
    measures = role_measures(shapes)
    assert (measures["acid blocks"], measures["acid: longest"], measures["base: longest"]) == (2, 5, 7)
    assert (measures["acid: farthest straightest"], measures["acid and base: longest"]) == (60, 12)
    assert "acid and base: longest" not in role_measures(shapes[:2])
