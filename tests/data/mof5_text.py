"""An idealised MOF-5 from its bond lengths, as CIFs with chosen faults."""

from collections import Counter

import numpy as np

from mofkit_data.crystal.cif import read_cif
from mofkit_data.elements import symbol
from mofkit_data.identify import identify
from tests.data.cif_text import cif

EDGE = 25.88
SPAN = EDGE / 4  # From a node's centre to the middle of a linker, in Å.
COLUMNS = "label type_symbol fract_x fract_y fract_z occupancy disorder_assembly disorder_group"
FORMULA = {"C": 192, "H": 96, "O": 104, "Zn": 32}
MOFID = "O=C([O-])c1ccc(C(=O)[O-])cc1.[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.pcu.cat0"


def site(label, along, out=0.0, turn=0.0, share=1.0, group=". .", element=None):
    """`along` Å from a node down a linker, `out` Å off its axis, `turn` degrees off the carboxylate."""
    angle = np.radians(turn - 45)
    place = np.array([out * np.cos(angle), out * np.sin(angle), -along])
    return label, element or label.rstrip("0123456789AB"), place, share, group


def ring(turn=0.0, share=1.0, group=". .", mark="", width=1.2):
    carbon = site(f"C3{mark}", SPAN - 0.695, width, turn, share, group)
    return [carbon, site(f"H3{mark}", SPAN - 1.17, width + 0.82, turn, share, group)]


def node(share=1.0):
    return [site("O1", 0), site("Zn1", 1.12, 1.584, share=share), site("O2", 3.01, 1.12, share=share)]


AXIS = [site("C1", 3.59), site("C2", SPAN - 1.39)]
PLAIN = [*node(), *AXIS, *ring()]


def mof5(sites=PLAIN, items="_space_group_name_H-M_alt 'F m -3 m'", edge=EDGE, origin=0.25):
    rows = (
        f"{label} {element} {' '.join(f'{x:.5f}' for x in place / edge + origin)} {share} {group}\n"
        for label, element, place, share, group in sites
    )
    return cif("".join(rows), COLUMNS, items, (edge, edge, edge, 90, 90, 90))


def formula(structure):
    return dict(Counter(map(symbol, structure.numbers)))


def read_mof5(text):
    """Checked to be MOF-5 and nothing else."""
    structure = read_cif(text)
    assert formula(structure) == FORMULA
    assert str(identify(structure).mofid) == MOFID
    assert not structure.doubts
    return structure
