"""Small CIFs, written to order."""

COLUMNS = "label type_symbol fract_x fract_y fract_z"
ROWS = """\
Zn1 Zn 0.1000 0.1000 0.1000
O1 O 0.3000 0.1000 0.1000
C1 C 0.3800 0.2000 0.1000
H1 H 0.4800 0.2000 0.1500
"""


def cif(rows=ROWS, columns=COLUMNS, symmetry="", cell=(10, 10, 10, 90, 90, 90)):
    tags = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"]
    lines = ["data_test", *(f"_cell_{tag} {value}" for tag, value in zip(tags, cell, strict=True))]
    return "\n".join([*lines, symmetry, "loop_", *(f"_atom_site_{name}" for name in columns.split()), rows])


def operations(*triplets):
    return "\n".join(["loop_", "_symmetry_equiv_pos_as_xyz", *triplets])
