"""Which files hold structures, by their names, and in which format, by their content."""

import re
from typing import Literal

Format = Literal["CIF", "POSCAR", "extxyz", "SHELX", "PDB", "CSSR"]

_SUFFIX = re.compile(r"\.(cif(\.txt)?|vasp|poscar|contcar|extxyz|xyz|res|pdb|cssr)\Z", re.I)
# POSCAR, CONTCAR_mof5 and POSCAR.001, but not POSCAR.png.
_VASP_NAME = re.compile(r"(?!.*\.[a-z]+\Z).*(POSCAR|CONTCAR)|(poscar|contcar)\Z")
_NUMBER = rb"[-+]?[\d.]{1,30}(?:[eE][-+]?\d{1,3})?"
_VECTOR = rb"[ \t]*%b[ \t]+%b[ \t]+%b" % (_NUMBER, _NUMBER, _NUMBER)
_SIGNATURES: dict[Format, re.Pattern[bytes]] = {
    "POSCAR": re.compile(rb"\A.*\n[ \t]*%b(?:[ \t\r].*)?\n(?:%b(?:[ \t\r].*)?\n){3}" % (_NUMBER, _VECTOR)),
    "CSSR": re.compile(rb"\A(?:.*\n){4}[ \t]*1[ \t]+[A-Za-z]\S*[ \t]%b" % _VECTOR),
    "extxyz": re.compile(rb"\A(?:\xef\xbb\xbf)?[ \t]*\d+[ \t\r]*\n"),
    "SHELX": re.compile(rb"^(?:CELL|SFAC)[ \t]", re.M | re.I),
    "PDB": re.compile(rb"^(?:CRYST1|ATOM  |HETATM)", re.M),
}


def without_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


def is_structure_name(name: str) -> bool:
    return bool(_SUFFIX.search(name) or _VASP_NAME.match(name)) and not name.startswith("._")


def file_format(content: bytes) -> Format | None:
    """A CIF comes first, as it may hold a whole SHELX file in a text field."""
    if b"_atom_site" in content or re.search(rb"_(?:atom_site|cell[_.]length)", content, re.I):
        return "CIF"
    return next((name for name, signature in _SIGNATURES.items() if signature.search(content)), None)
