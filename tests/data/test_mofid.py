import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem.rdMolDescriptors import CalcMolFormula

from mofkit_data.chem.fragment import canonical_smiles
from mofkit_data.chem.mofid import MOFid, looks_like_mofid, mofid_traits, molecule, parse_mofid
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_MOFID_CHARACTERS, MAX_TOKENS
from mofkit_data.mof import MOF
from mofkit_data.views import view

IRMOF = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn]"
BLOCKS = [
    *IRMOF.split("."),
    "CC1=NC=C[N]1",
    "[O-]C(=O)c1c[nH]nc1N(=O)=O",
    "[OH2][Co][OH2][Co]([OH2])([OH2])[OH2]",
    "NC1=[N]=CN=N1",
    "[O-]C(=O)c1c[n-][nH]c1c1ccccc1",
    "[O-]C(=O)c1ccc(cc1)S([O])([O])[O]",
    "C1=C2C=CC(=N2)C=c2ccc(=CC3=NC(=Cc4[nH]c1cc4)C=C3)[nH]2",
    "N=Nc1cc2c3[C]4c1cc(cc4cc1c3c(=NNN1[NH])c(c2N=N)C(=O)[O-])C(=O)[O-]",
]


def respelt(smiles, seed):
    mol = Chem.MolFromSmiles(smiles, sanitize=False)
    mol.UpdatePropertyCache(strict=False)
    kekule = seed % 2 == 0 and not Chem.DetectChemistryProblems(mol)
    if kekule:
        Chem.SanitizeMol(mol)
    else:
        Chem.AssignRadicals(mol)
    return Chem.MolToRandomSmilesVect(mol, 1, seed, kekuleSmiles=kekule, allHsExplicit=seed % 3 == 0)[0]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=4), st.integers(1, 10**6), st.randoms())
def test_order_repeats_and_spelling_never_matter(blocks, seed, random):
    mofid = parse_mofid(".".join(blocks) + "&&pcu.cat1")
    others = [respelt(block, seed + i) for i, block in enumerate([*blocks, blocks[0]])]
    random.shuffle(others)
    assert parse_mofid(".".join(others) + " mofid-V1.PCU.Cat1;a name, with && in it") == mofid
    assert parse_mofid(str(mofid)) == mofid


@pytest.mark.parametrize("block", BLOCKS)
def test_the_canonical_form_keeps_every_atom(block):
    written = Chem.MolFromSmiles(block, sanitize=False)
    written.UpdatePropertyCache(strict=False)
    assert CalcMolFormula(molecule(parse_mofid(block).fragments[0])) == CalcMolFormula(written)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("[Zn][O]([Zn])([Zn])[Zn]", "[Zn]O([Zn])([Zn])[Zn]"),
        ("C[C@H](N)/C=C/O", "CC(N)C=CO"),
        ("[H]OC([2H])([H])[H]", "[13CH3:1]O"),
        ("CN(=O)=O", "C[N+](=O)[O-]"),
        ("[Zn]<-[OH2]->[Zn]", "[Zn][OH2][Zn]"),
        ("N->[Zn]", "[NH3][Zn]"),
        ("c1c[n-][nH]c1c1ccccc1", "c1c[n-][nH]c1-C1=CC=CC=C1"),
        ("CC1=C(N)C=CC=CC=C1", "CC1C(N)=CC=CC=CC=1"),
    ],
)
def test_equal_blocks(one, other):
    assert parse_mofid(one) == parse_mofid(other)


def test_different_blocks_stay_apart():
    blocks = ["[O]", "O", "[OH]", "[OH-]", "CC1=CCCC1", "CC1C=CCC1"]
    assert len(parse_mofid(".".join(blocks)).fragments) == len(blocks)


@pytest.mark.parametrize(
    ("tail", "nets", "catenation"),
    [
        ("&&pcu", ("pcu",), None),
        ("&&nbo,fof.cat11", ("nbo", "fof"), 11),
        ("&&pcu,pcu.cat0", ("pcu",), 0),
        (" MOFid-v1.sql-a,TIMEOUT.cat0", ("sql-a", "UNKNOWN"), 0),
        (" MOFid-v1.ERROR,pcu.cat0", ("UNKNOWN", "pcu"), 0),
        (" MOFid-v1.MISMATCH,error.cat0", ("UNKNOWN",), 0),
        (" MOFid-v1.NA.NA", ("UNKNOWN",), None),
        ("\u00a0MOFid-v1.pcu.cat0.NO_REF;x", ("pcu",), 0),
        ("", (), None),
    ],
)
def test_tails(tail, nets, catenation):
    mofid = parse_mofid(f"[Zn]{tail}")
    assert mofid == MOFid(("[Zn]",), nets, catenation) == parse_mofid(str(mofid))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "blank"),
        ("* MOFid-v1.NA.no_mof", "no MOF"),
        ("* MOFid-v1.NA.NA", "no building blocks"),
        ("c1ccc(cc)C.[Zn]&&pcu.cat0", "ring is left open"),
        ("C(C&&pcu.cat0", "parentheses"),
        ("CC CC&&pcu.cat0", "unexpected ' '"),
        ("CCé&&pcu.cat0", "unexpected 'é'"),
        ("[Xx]&&pcu.cat0", "not valid SMILES"),
        ("C&&pcu.cat", "net and catenation"),
        ("C&&cat0", "net and catenation"),
        ("[CH999]", "impossible"),
        pytest.param("[Zn]" + "(C)" * 200, "impossible", id="200 bonds"),
        pytest.param("C" * (MAX_TOKENS + 1), "tokens; the limit", id="tokens"),
        pytest.param("C." * MAX_MOFID_CHARACTERS, "characters; the limit", id="characters"),
    ],
)
def test_refusals_name_the_cause_quietly(text, cause, capfd):
    with pytest.raises(InputError, match=cause):
        parse_mofid(text)
    assert capfd.readouterr() == ("", "")


def test_a_tangle_of_rings_is_refused():
    atoms = range(50)
    closures = [[f"%({50 * min(a, b) + max(a, b)})" for b in atoms if abs(a - b) > 1] for a in atoms]
    with pytest.raises(InputError, match="ring closures"):
        parse_mofid("".join("[Zn]" + "".join(labels) for labels in closures))


PIECES = [*"CCccNnOSs*()112=#.:/-", "[H]", "[nH]", "[n-]", "[O]", "[Zn]", "[C@H]", "[N+]", "->", "&&pcu"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_is_refused_or_reaches_a_fixed_form(text):
    try:
        mofid = parse_mofid(text)
    except InputError:
        return
    assert parse_mofid(str(mofid)) == mofid


def test_an_unsanitizable_molecule_has_rings_and_hydrogens():
    mol = molecule("NC1=[N]=CN=N1")
    assert [atom.GetTotalNumHs() for atom in mol.GetAtoms()] == [2, 0, 0, 1, 0, 0]
    assert mol.GetRingInfo().NumRings() == 1


def test_names_do_not_look_like_mofids():
    assert all(map(looks_like_mofid, [IRMOF, "C(&&pcu.cat0", "* MOFid-v1.NA.NA"]))
    assert not any(map(looks_like_mofid, ["", "CO2", "my.cif", "MIL-53(Al)", "3.5", "cifs/[a].cif"]))


def test_traits():
    traits = mofid_traits(parse_mofid("Clc1ccsc1.[Sc][Co]&&nbo,fof.cat0"))
    assert traits == ["element C", "element Cl", "element Co", "element S", "element Sc", "net nbo"]


def tokens(text):
    return view("tokens").compute(MOF(given_mofid=parse_mofid(text)))


def test_tokens():
    row = tokens("[Zn].ClC=O&&nbo,fof.cat1")
    assert row["tokens"] == ["O", "=", "C", "Cl", ".", "[Zn]", "&&", "nbo", "fof", "cat1"]
    assert (row["size"], row["note"]) == (10, None)
    assert {"element Zn", "net nbo", "token [Zn]", "token cat1"} <= set(row["traits"])


def test_bare_blocks_have_an_unknown_net_and_a_note():
    row = tokens("[Zn]")
    assert row["tokens"] == ["[Zn]", "&&", "UNKNOWN"]
    assert "no net" in row["note"]


def test_tokens_are_never_cut_short():
    assert tokens("C" * (MAX_TOKENS - 3) + "&&pcu.cat0")["size"] == MAX_TOKENS
    with pytest.raises(InputError, match="4,097 tokens"):
        tokens("C" * (MAX_TOKENS - 2) + "&&pcu.cat0")


@pytest.mark.parametrize("table", ["qmof/gaps_mofid.csv", "hmof/uptakes.csv", "core/mofids.csv"])
def test_published_mofids(shared, table):
    with (shared / "data" / table).open() as file:
        texts = [row["mofid"] for row in csv.DictReader(file) if not row["mofid"].startswith("*")]
    for mofid in map(parse_mofid, texts[::50]):
        assert parse_mofid(str(mofid)) == mofid


def test_a_molecule_does_not_depend_on_the_spelling_that_was_met_first():
    def bonds(spelling):
        canonical_smiles.cache_clear(), molecule.cache_clear()
        mol = molecule(canonical_smiles(spelling))
        return [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()]

    assert bonds("[O-]C(=O)c1ccc(cc1)C(=O)[O-]") == bonds("c1cc(C([O-])=O)ccc1C([O-])=O")
