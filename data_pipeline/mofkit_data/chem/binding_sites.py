"""The atoms through which a linker binds. Views count them, so a change here raises their revisions."""

from rdkit import Chem

_SITES = {
    "carboxylate": "[#6X3](~[OD1])~[OD1]",
    "phosphonate": "[P,S](~[OD1])(~[OD1])~[OD1]",  # Or sulfonate.
    "phosphinate": "P(~[OD1])~[OD1]",
    "azine": "[#7D2H0;R;!r5]",
    "azole": "[#7D2H0;r5]",
    "nitrile": "[ND1]#C",
    "end nitrogen": "[#7D1H0]",
    "bridgehead": "[#7D3H0X3;R2]",
    "cage amine": "[#7D3;x3;H0](~[#6X4])(~[#6X4])~[#6X4]",
    "phosphine": "[PD3H0](~[#6])(~[#6])~[#6]",
    "phenolate": "[O-;D1]c",
    "lone oxygen": "[OD1;!$(O~[#6,#7,#15,#16]~[OD1])]",
    "sulfur": "[SD1]",
    "amine": "[#7;!H0]",
    "chelate with oxygen": "[#7D2H0R]~@*~!@[#6]~[OD1]",
    "chelate with nitrogen": "[#7D2H0R]~@*~!@*~@[#7D2H0R]",
}
NITROGEN_DONORS = ("azine", "azole", "nitrile")


def any_atom(*forms: str) -> Chem.Mol:
    """A pattern of one atom: the first of any of these SMARTS."""
    return Chem.MolFromSmarts(f"[{','.join(f'$({form})' for form in forms)}]")


def site_pattern(*names: str) -> Chem.Mol:
    return any_atom(*(_SITES[name] for name in names))
