"""What is no MOF is refused, and linkers as chemists draw them are read as a MOFid's."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

import mofkit
from mofkit_data.chem.mofid import looks_like_mofid, parse_mofid
from mofkit_data.crystal.cif import read_cif, write_cif
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.mof import MOF
from tests.data.frameworks import PYRAZINE_EDGE, chain_of, crystal, pyrazine_net

BDC, BDC_ANION = "OC(=O)c1ccc(cc1)C(=O)O", "[O-]C(=O)c1ccc(cc1)C(=O)[O-]"
DOBDC, DOBDC_WITH_PHENOLS = "OC(=O)c1cc(O)c(cc1O)C(=O)O", "[O-]C(=O)c1cc(O)c(cc1O)C(=O)[O-]"
BIPYRIDINE, BENZOIC_ACID = "n1ccc(cc1)c1ccncc1", "OC(=O)c1ccccc1"
DRAWN_AND_BOUND = [
    (f"Zn4O.{BDC}", f"Zn4O.{BDC_ANION}"),
    (f"Al-rod.{BDC}", f"Al-rod.{BDC_ANION}"),
    (f"[Al+3].[OH-].{BDC_ANION}", f"Al-rod.{BDC_ANION}"),
    (f"Zn-paddlewheel.{BDC}.{BIPYRIDINE}", f"Zn-paddlewheel.{BDC_ANION}.{BIPYRIDINE}"),
    (f"Zn4O.{BDC}.[O-]C(=O)C=CC(=O)[O-]", f"Zn4O.{BDC_ANION}.[O-]C(=O)C=CC(=O)[O-]"),
    ("[Mn].OC=O", "[Mn].[O-]C=O"),
    ("[Zn].Cc1ncc[nH]1", "[Zn].CC1=NC=C[N]1"),
    ("[Zn].Cc1ncc[n-]1", "[Zn].CC1=NC=C[N]1"),
    ("[Zn].c1ccc2[nH]cnc2c1", "[Zn].C1=Nc2ccccc2[N]1"),
    ("[Zn].c1nnc[nH]1.OC(=O)C(=O)O", "[Zn].C1=NC=N[N]1.[O-]C(=O)C(=O)[O-]"),
    ("[Zn].c1nc[nH]n1.OC(=O)C(=O)O", "[Zn].C1=NC=N[N]1.[O-]C(=O)C(=O)[O-]"),
    ("[Co].c1n[nH]cc1-c1cn[nH]c1", "[Co].C1=N[N]C=C1C1=C[N]N=C1"),
    ("[Zn].OC(=O)c1ccc(cc1)c1nn[nH]n1", "[Zn].[O-]C(=O)c1ccc(cc1)C1=NN=N[N]1"),
    (f"[Mg].{DOBDC}", "[Mg].[O-]C(=O)c1cc([O])c(cc1[O])C(=O)[O-]"),
    ("[Mg].[O-]C(=O)c1cc([O-])c(cc1[O-])C(=O)[O-]", "[Mg].[O-]C(=O)c1cc([O])c(cc1[O])C(=O)[O-]"),
    (f"Zr6.{DOBDC}", f"Zr6.{DOBDC_WITH_PHENOLS}"),
    (f"Al-rod.{DOBDC}", f"Al-rod.{DOBDC_WITH_PHENOLS}"),
    ("[Cu].Oc1cc(O)c(O)cc1O", "[Cu].[O]c1cc([O])c([O])cc1[O]"),
    ("[Ca].OC1=C(O)C(=O)C1=O", "[Ca].O=C1C(=O)C(=O)C1=O"),
    ("[Cu].Sc1ccccc1", "[Cu].[S]c1ccccc1"),
    ("[Zn].OP(=O)(O)CCP(=O)(O)O", "[Zn].[O]P(=O)([O])CCP(=O)([O])[O]"),
    ("[Ag].OS(=O)(=O)c1ccncc1", "[Ag].n1ccc(cc1)S([O])([O])[O]"),
    ("[Ag].[O-]S(=O)(=O)c1ccncc1", "[Ag].n1ccc(cc1)S([O])([O])[O]"),
    ("[Mn].[Cl].c1nn[nH]n1", "[Mn].[Cl].C1=N[N]N=N1"),
    ("[Fe].[C-]#N", "[Fe].[C]#N"),
    (f"[Zn].{BDC}.c1ncc([nH]1)c1cnc[nH]1", f"[Zn].{BDC_ANION}.c1ncc([nH]1)c1cnc[nH]1"),
]


def read(text, structure=None):
    mof = MOF(structure, parse_mofid(text)).checked()
    return mof.mofid, mof.notes


@pytest.mark.parametrize("tail", ["", "&&pcu.cat0"])
@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        (BDC, "no metal"),
        ("Zr6", "no linker"),
        ("[Zn].[O]", "no linker"),
        ("Zn4O.O", "no linker"),
        ("C[Zn]C", "is a molecule"),
        ("[Fe+2].c1cc[cH-]c1", "no framework"),
        ("[Zn].C", "no group that binds"),
        ("Zr6.CCCCCC", "no group that binds"),
        ("Zn4O.c1ccccc1", "no group that binds"),
        ("Al-rod.Clc1ccc(Cl)cc1", "no group that binds"),
        ("[Zn].O=N(=O)c1ccccc1", "no group that binds"),
        (f"Zn4O.{BENZOIC_ACID}", "one site only"),
        (f"Al-rod.{BENZOIC_ACID}", "one site only"),
        (f"Cu-paddlewheel.{BENZOIC_ACID}.c1ccncc1", "one site only"),
        ("Zr6.OC=O", "one site only"),
        ("Fe3O.CC(=O)[O-]", "one site only"),
        ("Zr6.OP(=O)(O)c1ccccc1", "one site only"),
        ("Zn4O.OC(=O)c1ccc(cc1)N(=O)=O", "one site only"),
        ("Zn4O.OC(=O)c1ccc(cc1)C(=O)OC", "one site only"),
        ("Zn4O.COC(=O)c1ccc(cc1)C(=O)OC", "no framework"),
        ("[Zn].c1ccncc1", "one site only"),
        ("[Zn].CN(C)C=O", "one site only"),
        ("[Zn].CCO.O", "one site only"),
        ("[Fe].n1ccccc1-c1ccccn1", "one site only"),
        ("[Fe].c1cnc2c(c1)ccc1cccnc12", "one site only"),
    ],
)
def test_blocks_that_cannot_join_say_why(blocks, tail, cause):
    with pytest.raises(InputError, match=cause):
        read(blocks + tail)


@pytest.mark.parametrize(
    "text",
    [
        "[Mn].[O-]C=O&&dia.cat0",
        "[Fe].[C]#N&&pcu.cat0",
        "[Cu].[N][N][N]",
        "[Zn].CC1=NC=C[N]1&&sod.cat0",
        "[Zn].CCCCCCCC(=O)[O-]&&sql.cat0",
        "[Cu][Cu].CC(=O)[O-]&&UNKNOWN.cat0",
        "[Cd].[Cl].c1ccncc1&&UNKNOWN.cat0",
        "[Zn].[O]P([O])([O])=O",
        "[Ag].C1COCCO1",
        "[Ag].S=C1NCCN1&&hcb.cat1",
        "[Cl]1[Cu][Cl][Cu]1.C1CSCCO1&&sql.cat0",
        "[Cu].c1cnc(nc1)-c1ncccn1",
        f"[Cu].{BIPYRIDINE}.F[Si](F)(F)(F)(F)F&&pcu.cat0",
        f"Zn4O.{BDC_ANION}.c1ccccc1.CN(C)C=O.O&&pcu.cat0",
        # These hold free acids.
        "Cl[Zn]Cl.c1n[nH]cc1Cc1cn[nH]c1&&UNKNOWN.cat0",
        f"[Eu].{BDC_ANION}.{BDC}&&pcu.cat0",
        f"[Zn][Zn].{BDC_ANION}.OC(=O)c1cnc(cn1)C(=O)O&&pcu.cat0",
        "[Zn].[O-]C(=O)c1cc(cc(c1)C(=O)O)C(=O)[O-]&&dia.cat0",
        f"[Zn].{DOBDC_WITH_PHENOLS}&&dia.cat0",
        f"[Cd].{BDC_ANION}.Nc1n[nH]c(N)n1&&sql.cat0",
        "[Cu].Oc1cnccc1C#Cc1ccncc1O&&sql.cat0",
    ],
)
def test_a_real_framework_is_read_as_it_is_written(text):
    assert read(text) == (parse_mofid(text), [])


@pytest.mark.parametrize("tail", ["", "&&pcu.cat0"])
@pytest.mark.parametrize(("drawn", "bound"), DRAWN_AND_BOUND)
def test_a_drawn_linker_is_read_as_the_mofids_with_a_note(drawn, bound, tail):
    mofid, [note] = read(drawn + tail)
    assert (mofid, []) == read(bound + tail) and mofid == parse_mofid(bound + tail)
    assert all(fragment in note for fragment in mofid.fragments)


@given(st.sampled_from(DRAWN_AND_BOUND), st.integers(1, 2**16))
def test_the_order_of_the_atoms_does_not_matter(pair, seed):
    mols = [Chem.MolFromSmiles(part, sanitize=False) for part in parse_mofid(pair[0]).fragments]
    for mol in mols:
        mol.UpdatePropertyCache(strict=False)
    text = ".".join(Chem.MolToRandomSmilesVect(mol, 1, seed)[0] for mol in mols)
    assert read(text)[0] == parse_mofid(pair[1])


@pytest.mark.parametrize("model", ["qmof-bandgap", "hmof-uptake", "topology"])
def test_the_shipped_models_refuse_what_is_no_mof_and_read_an_acid_as_its_anion(model, tmp_path):
    (tmp_path / "molecule.cif").write_text(write_cif(crystal(20, pyrazine_net(3))))
    texts = [f"Zn4O.{linker}&&pcu.cat0" for linker in (BDC, BDC_ANION, BENZOIC_ACID)]
    rows = mofkit.predict(model, [*texts, tmp_path / "molecule.cif"])
    values = rows.select_dtypes("number")
    assert values.iloc[0].tolist() == pytest.approx(values.iloc[1].tolist())
    assert ("once bound" in str(rows["note"][0])) == (model != "topology")
    assert "one site only" in rows["error"][2] and "separate molecules" in rows["error"][3]


def test_a_crystal_shows_that_its_azole_is_neutral():
    chain = chain_of("c1[n:1]c[n:1][nH]1")
    text = str(identify(chain).mofid)
    assert read(text, chain) == (parse_mofid(text), []) != read(text)


def test_nearly_all_published_mofids_are_read_as_they_are(shared):
    with (shared / "data/qmof/gaps_mofid.csv").open() as file:
        mofids = [parse_mofid(row["mofid"]) for row in csv.DictReader(file)]
    with_carbon = [mofid for mofid in mofids if mofid.fragments != ("[Se]", "[Sn]", "[Zn]")]
    changed = [str(mofid) for mofid in with_carbon if MOF(None, mofid).checked().mofid != mofid]
    # Two neutral triazoles, whose counter-ions the MOFid leaves out.
    assert len(changed) == 2 and all("[nH]" in text for text in changed)


@pytest.mark.parametrize(
    ("structure", "cause"),
    [
        (crystal(PYRAZINE_EDGE, pyrazine_net(3)[1:]), "no metal"),
        (crystal(20, pyrazine_net(3)), "separate molecules"),
        (crystal((5.6, 9, 9), [("Na", (0, 0, 0)), ("Cl", (2.8, 0, 0))]), "no linker"),
        (
            crystal((5.2, 9, 9), [("Li", (0, 4, 4))] + [("C", (1.3 * x, 0, 0)) for x in range(4)]),
            "not part of",
        ),
    ],
)
def test_a_structure_that_is_no_mof_says_why(structure, cause):
    with pytest.raises(InputError, match=cause):
        _ = MOF(structure).checked().structure


@pytest.mark.parametrize(("stretch", "notes"), [(0, 0), (0.8, 1)])
def test_a_chain_is_a_framework_even_by_long_contacts(stretch, notes):
    chain = crystal((PYRAZINE_EDGE + stretch, 12, 12), pyrazine_net(1))
    mof = MOF(chain)
    assert mof.checked().structure is chain and len(mof.notes) == notes


def test_only_the_two_public_files_that_are_no_mof_are_refused(shared):
    refused = set()
    for file in (shared / "data/cifs").glob("*.cif"):
        try:
            _ = MOF(read_cif(file.read_bytes())).checked().structure
        except InputError:
            refused.add(file.stem)
    assert refused == {"COD_2100028", "Zn4O_cluster_with_hydrogen"}


@pytest.mark.parametrize("tail", [" MOFid-v2.dia.cat0;name", " MOFidv2.dia.cat0", ""])
def test_a_mofid_v2_is_named(tail):
    text = f"[Co1_Type-2].[O-1][C][=O]{tail}"
    assert looks_like_mofid(text)
    with pytest.raises(InputError, match=r"MOFid v2.*nodes cannot be recovered.*CIF.*v1 column"):
        parse_mofid(text)


@pytest.mark.parametrize(
    ("blocks", "is_noted"),
    [("Zn4O.BDC", False), ("Zn4O.OC(=O)c1ccc(cc1)C(=O)O", True), ("Zn4O.BDC.OC(=O)C#CC(=O)O", True)],
)
def test_only_acids_that_were_drawn_get_a_note(blocks, is_noted):
    mof = MOF(given_mofid=parse_mofid(blocks)).checked()
    assert "O=C([O-])c1ccc(C(=O)[O-])cc1" in mof.mofid.fragments
    assert bool(mof.notes) == is_noted
