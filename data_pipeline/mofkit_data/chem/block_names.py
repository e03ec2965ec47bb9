"""The names that stand for building blocks in a MOFid: clusters, bare metals and common linkers."""

import re
from difflib import get_close_matches
from functools import lru_cache

from mofkit_data.chem.fragment import SMILES_TOKEN
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import ATOMIC_NUMBERS
from mofkit_data.errors import unknown_name


def _of_metals(name: str, smiles: str, metals: str) -> dict[str, str]:
    return {name.replace("M", metal): smiles.replace("M", metal) for metal in metals.split()}


# As published MOFids write them.
_HEXAMER = "[O]12[M]34[OH]5[M]62[OH]2[M]71[OH]4[M]14[O]3[M]35[O]6[M]2([O]71)[OH]43"
NODES = {
    **_of_metals("M4O", "[M][O]([M])([M])[M]", "Zn Co Be"),
    **_of_metals("M6", _HEXAMER, "Zr Hf Ce Th U"),
    **_of_metals("M6", _HEXAMER.replace("[O]", "[OH]"), "Y Eu Gd Tb Dy Er Yb"),
    **_of_metals("M-paddlewheel", "[M][M]", "Cu Zn Co Ni Fe Mn Cr Cd Mo Ru Rh"),
    **_of_metals("M3O", "[M][O]([M])[M]", "Al Cr Fe In Sc Ti V Mn Co Ni Ga Mg"),
    **_of_metals("M-rod", "[M].[OH]", "Al Cr Fe Ga In Sc"),
    "V-rod": "[V].[O]",
    "Ti8": "[O]1[Ti]2[OH][Ti]1[O][Ti]1[OH][Ti]([O]1)[O][Ti]1[OH][Ti]([O]1)[O][Ti]1[OH][Ti]([O]1)[O]2",
    "Cu4I4": "[I]12[Cu]3[I]4[Cu]1[I]1[Cu]2[I]3[Cu]41",
}
METALS = {symbol: f"[{symbol}]" for symbol, number in ATOMIC_NUMBERS.items() if is_metal(number)}

_BENZOIC = "c9ccc(cc9)C(=O)O"
_ISOPHTHALIC = "c9cc(cc(c9)C(=O)O)C(=O)O"
# Each with the names that it goes by. Acids are neutral, so they are read as any drawn acid is.
_LINKERS = {
    "BDC 1,4-BDC terephthalate": f"OC(=O){_BENZOIC}",
    "NH2-BDC BDC-NH2": "Nc1cc(ccc1C(=O)O)C(=O)O",
    "mBDC m-BDC 1,3-BDC isophthalate": "OC(=O)c1cccc(c1)C(=O)O",
    "DOBDC DHTP DHTA": "OC(=O)c1cc(O)c(cc1O)C(=O)O",
    "DOBPDC": "OC(=O)c1cc(ccc1O)-c1ccc(O)c(c1)C(=O)O",
    "NDC 2,6-NDC": "OC(=O)c1ccc2cc(ccc2c1)C(=O)O",
    "1,4-NDC": "OC(=O)c1ccc(C(=O)O)c2ccccc12",
    "BPDC": f"OC(=O)c1ccc(cc1)-{_BENZOIC}",
    "BPYDC": "OC(=O)c1ccc(nc1)-c1ccc(cn1)C(=O)O",
    "TPDC": f"c1cc(-{_BENZOIC})ccc1-{_BENZOIC}",
    "OBA": f"O({_BENZOIC}){_BENZOIC}",
    "TDC": "OC(=O)c1ccc(s1)C(=O)O",
    "FDC FDCA": "OC(=O)c1ccc(o1)C(=O)O",
    "fumarate FUM": "OC(=O)C=CC(=O)O",
    "oxalate": "OC(=O)C(=O)O",
    "formate": "OC=O",
    "BTC trimesate": f"OC(=O){_ISOPHTHALIC}",
    "BTB": f"c1c(-{_BENZOIC})cc(-{_BENZOIC})cc1-{_BENZOIC}",
    "TATB": f"n1c(-{_BENZOIC})nc(-{_BENZOIC})nc1-{_BENZOIC}",
    "NTB": f"N({_BENZOIC})({_BENZOIC}){_BENZOIC}",
    "BTEC pyromellitate": "OC(=O)c1cc(C(=O)O)c(cc1C(=O)O)C(=O)O",
    "BPTC": f"OC(=O)c1cc(cc(c1)C(=O)O)-{_ISOPHTHALIC}",
    "TPTC": f"c1cc(-{_ISOPHTHALIC})ccc1-{_ISOPHTHALIC}",
    "ABTC": f"N({_ISOPHTHALIC})=N{_ISOPHTHALIC}",
    "TCPB": f"c1c(-{_BENZOIC})c(-{_BENZOIC})cc(-{_BENZOIC})c1-{_BENZOIC}",
    "TBAPy": f"c1c(-{_BENZOIC})c2ccc3c(-{_BENZOIC})cc(-{_BENZOIC})c4ccc(c1-{_BENZOIC})c2c34",
    "TCPP": "c1cc2c{0}c3ccc(n3)c{0}c3ccc([nH]3)c{0}c3ccc(n3)c{0}c1[nH]2".format(f"(-{_BENZOIC})"),
    "TCPE": f"C({_BENZOIC})({_BENZOIC})=C({_BENZOIC}){_BENZOIC}",
    "MTB": f"C({_BENZOIC})({_BENZOIC})({_BENZOIC}){_BENZOIC}",
    "INA isonicotinate": "OC(=O)c1ccncc1",
    "bipy bpy 4,4'-bipy 4,4'-bpy": "c1cc(ccn1)-c1ccncc1",
    "BPE": "C(=Cc1ccncc1)c1ccncc1",
    "pyrazine pyz": "c1cnccn1",
    "DABCO": "C1CN2CCN1CC2",
    "imidazole imidazolate Im": "c1c[nH]cn1",
    "mIM MeIM 2-mIM 2-methylimidazole": "Cc1ncc[nH]1",
    "bIM PhIM benzimidazole": "c1ccc2[nH]cnc2c1",
    "BDP": "c1cc(ccc1-c1cn[nH]c1)-c1cn[nH]c1",
    "BTT": "c1c(cc(cc1-c1nn[nH]n1)-c1nn[nH]n1)-c1nn[nH]n1",
    "SiF6": "F[Si](F)(F)(F)(F)F",
}
LINKERS = {name: smiles for names, smiles in _LINKERS.items() for name in names.split()}

_BY_FOLDED_NAME = {name.casefold(): smiles for name, smiles in (NODES | LINKERS).items()}
_ACID_PREFIX = re.compile(r"^h\d?(?=[a-z]{2})")  # As in H2BDC.
_ION = re.compile(r"([A-Z][a-z]?)(?:\d?\+|\([IV]{1,3}\))?")  # Case matters: CO is methanol.
# A capital and a small letter begin no SMILES, unless that is a halogen or the second atom is aromatic.
_CAPITALISED = re.compile(r"(?!Cl|Br|[BCNOPSFI][bcnops])[A-Z][a-z][\w-]*", re.ASCII)
_WORD = re.compile(r"[\w,'-]{2,40}", re.ASCII)
_FILE_ENDING = re.compile(r"[a-z]{2,3}|(?i:cif|csv|txt|tsv|zip|xlsx?|jsonl?|parquet|vasp|extxyz|cssr|traj)")
_LEAST_LIKENESS = 0.65


def named_block(name: str) -> str | None:
    """The SMILES that a name stands for."""
    if (ion := _ION.fullmatch(name)) and ion[1] in METALS:
        return METALS[ion[1]]
    folded = name.casefold()
    return _BY_FOLDED_NAME.get(folded) or _BY_FOLDED_NAME.get(_ACID_PREFIX.sub("", folded))


@lru_cache(maxsize=2**10)
def is_misspelt_name(text: str) -> bool:
    is_word = _WORD.fullmatch(text) and SMILES_TOKEN.sub("", text)
    return bool(is_word and get_close_matches(text.casefold(), _BY_FOLDED_NAME, 1, _LEAST_LIKENESS))


def names_a_block(text: str) -> bool:
    """Whether the text joins a named block to others, as `Zn4O.c1cnccn1` and `Zn.BDC` do.

    One name may be misspelt, but the ending of a file's name is no name.
    """
    parts = text.strip().split(".")
    if len(parts) < 2 or (_FILE_ENDING.fullmatch(parts[-1]) and not named_block(parts[-1])):
        return False
    if any(part.isdigit() for part in parts):
        return False
    words = [part for part in parts if SMILES_TOKEN.sub("", part) or named_block(part)]
    strange = [word for word in words if not named_block(word)]
    if len(strange) < len(words):
        return len(strange) < 2 and all(map(_WORD.fullmatch, strange))
    return len(strange) == 1 and is_misspelt_name(strange[0])


def spelt_out(block: str) -> list[str]:
    """The SMILES of a block's fragments, whether it is given by name or as SMILES."""
    if smiles := named_block(block):
        return smiles.split(".")
    if _CAPITALISED.fullmatch(block) or is_misspelt_name(block):
        raise unknown_name("named block", block[:60], NODES | LINKERS | METALS)
    return [block]
