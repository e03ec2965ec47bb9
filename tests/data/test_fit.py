"""Blocks' names, links and shapes, and the nets that they fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem.rdMolDescriptors import CalcMolFormula

from benchmarks.rigs.running import ROOT
from mofkit_data.chem.binding_sites import binding_sites
from mofkit_data.chem.block_names import LINKERS, NODES, names_a_block
from mofkit_data.chem.building_blocks import building_blocks
from mofkit_data.chem.connectivity import connectivities
from mofkit_data.chem.mofid import molecule, parse_mofid
from mofkit_data.chem.vertex_figures import figure, mismatch
from mofkit_data.errors import InputError
from mofkit_data.identify.nets import describe
from mofkit_data.identify.protons import as_bound
from mofkit_data.nets.fit import fits, fitting_nets, misfit
from mofkit_data.nets.published import published_note
from mofkit_data.nets.table import net_numbers, net_table

FORMULAS = {
    **{"BDC": "C8H6O4", "BPDC": "C14H10O4", "NDC": "C12H8O4", "DOBDC": "C8H6O6", "BTC": "C9H6O6"},
    **{"BTB": "C27H18O6", "BPTC": "C16H10O8", "TCPP": "C48H30N4O8", "TBAPy": "C44H26O8", "MTB": "C29H20O8"},
}


def blocks(text):
    return building_blocks(parse_mofid(text)).fragments


@pytest.mark.parametrize(("name", "formula"), FORMULAS.items())
def test_a_linkers_name_stands_for_its_acid(name, formula):
    assert CalcMolFormula(Chem.MolFromSmiles(LINKERS[name])) == formula


def test_metals_and_linkers_are_read_as_chemists_write_them():
    texts = ["Zn.BDC", "Zn2+.H2BDC", "Zn(II).terephthalate", "[Zn].bdc", "[Zn].OC(=O)c1ccc(cc1)C(=O)O"]
    assert len(set(map(parse_mofid, texts))) == 1
    assert parse_mofid("Co.CO").fragments == ("CO", "[Co]")
    with pytest.raises(InputError, match="did you mean 'BPDC'"):
        parse_mofid("Zn4O.BPDCC")


def test_a_misspelt_name_is_a_row_and_a_files_name_is_none():
    assert all(map(names_a_block, ["Zn.BDC", "Zn4O.bdcc", "Zn40.c1cnccn1", "Zr66.BTC"]))
    assert not any(
        map(names_a_block, ["Zn.cif", "BDC.CSV", "Zn.tar.gz", "Sample.1", "Zn.2", "BDC", "my.data"])
    )


@pytest.mark.parametrize(
    ("linker", "links", "shape"),
    [
        ("BDC", 2, "line"),
        ("NDC", 2, "line"),
        ("mBDC", 2, "bent"),
        ("TATB", 3, "triangle"),
        ("TCPP", 4, "square"),
        ("TBAPy", 4, "rectangle"),
        ("MTB", 4, "tetrahedron"),
        ("OC(=O)C12CC3(CC(C1)(CC(C2)(C3)C(=O)O)C(=O)O)C(=O)O", 4, "tetrahedron"),
    ],
)
def test_a_linker_on_zr6_has_its_arms_and_shape(linker, links, shape):
    own, node = sorted(connectivities(blocks(f"Zr6.{linker}")))
    assert (own.links, own.shapes) == ((links,), (shape,)) and sorted(node.links) == [6, 8, 10, 12]


def test_sites_are_the_donors_that_bind():
    [pyridine] = parse_mofid("OC(=O)c1ccncc1").fragments
    found = {
        site.kind: [molecule(pyridine).GetAtomWithIdx(atom).GetSymbol() for atom in site.donors]
        for site in binding_sites(pyridine)
    }
    assert found == {"carboxylate": ["O", "O"], "nitrogen": ["N"]}
    assert len(binding_sites("O=C([O-])c1cc(C(=O)[O-])cc(C(=O)O)c1")) == 2


@pytest.mark.parametrize(
    ("text", "fitting", "unfit"),
    [
        ("Zr6.BTC", "spn the kgd", "fcu pcu bcu tbo"),
        ("Zr6.BDC", "fcu bcu reo bct", "spn sql dia ftw"),
        ("Zr6.TCPP", "ftw csq scu she shp", "flu ith fcu"),
        ("Zr6.MTB", "flu ith", "ftw csq"),
        ("Zr6.BTEC", "fcu", "sql"),  # Two acids stay free, as in UiO-66-(COOH)2.
        ("Zn4O.BDC", "pcu acs", "sql dia fcu"),
        ("Zn4O.BDC.BTB", "muo ith-d", "pcu spn"),
        ("Cu-paddlewheel.BDC", "sql kgm nbo", "dia pcu"),
        ("Cu-paddlewheel.BDC.DABCO", "pcu", "bcu"),
        ("Cu-paddlewheel.BTC", "tbo pto", "bor ctn srs"),
        ("Cu-paddlewheel.MTB", "pts", "dia nbo"),
        ("Zn.mIM", "sod dia", "fcu bcu"),
        ("Zn.BTC", "srs rtl", "dia pcu"),
    ],
)
def test_nets_fit_by_links_and_shapes(text, fitting, unfit):
    assert [net for net in f"{fitting} {unfit}".split() if fits(blocks(text), net)] == fitting.split()


def test_well_known_mofs_fit_their_nets():
    mofs = pd.read_csv(ROOT / "benchmarks/known_mofs.csv")
    assert [row.name for row in mofs.itertuples() if not fits(blocks(row.blocks), row.net)] == []


def test_a_misfit_names_its_cause_and_an_unlisted_net_is_not_judged():
    assert misfit(blocks("Zr6.BTC"), "fcu") == (
        "fcu does not fit: its vertices have 12 links, and a node takes 6, 8, 10 or 12 and a linker takes 3"
    )
    assert misfit(blocks("Zr6.BTC"), "my-own") is None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(NODES)), st.sets(st.sampled_from(sorted(LINKERS)), min_size=1, max_size=2))
def test_every_vertex_of_a_fitting_net_has_a_block_however_the_blocks_are_drawn(node, linkers):
    drawn = parse_mofid(".".join([node, *sorted(linkers)]))
    nets = fitting_nets(building_blocks(drawn).fragments)
    assert nets == fitting_nets(as_bound(drawn).fragments)
    links = {count for block in connectivities(drawn.fragments) for count in block.links}
    assert all(links.issuperset(describe(net).coordination) for net in nets)


@pytest.mark.parametrize(
    ("net", "shape"),
    [("dia", "tetrahedron"), ("nbo", "square"), ("pcu", "octahedron"), ("fcu", "cuboctahedron")],
)
def test_the_table_has_the_figures_of_regular_nets(net, shape):
    table = net_table()
    own = table.figures[table.vertex_starts[net_numbers()[net]]].astype(np.float32)
    assert mismatch(own, figure(shape)) < 1


def test_published_combinations_are_looked_up():
    def note(text):
        return published_note(".".join(blocks(text)))

    assert note("Zr6.BDC").startswith("QMOF or CoRE MOF has these blocks in fcu (RUBTAK")
    assert "these linkers on Cu-paddlewheel in tbo" in note("Cu.BTC")
    assert note("Zr6.OC(=O)C#CC#CC#CC#CC#CC#CC#CC(=O)O") is None
