"""A structure as a CIF."""

import numpy as np

from mofkit_data.crystal.cif.cell import CELL_TAGS
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import symbol


def write_cif(structure: Structure) -> str:
    """In P1, at full precision."""
    lengths = np.linalg.norm(structure.cell, axis=1)
    a, b, c = structure.cell / lengths[:, None]
    angles = np.degrees(np.arccos([b @ c, a @ c, a @ b]))
    # A CIF's axes are right-handed, so left-handed ones are reversed, or the crystal would be mirrored.
    fractional = structure.fractional * np.sign(np.linalg.det(structure.cell))
    symbols = [*map(symbol, structure.numbers)]
    columns = {"label": [f"{name}{index}" for index, name in enumerate(symbols, 1)], "type_symbol": symbols}
    columns |= dict(zip(("fract_x", "fract_y", "fract_z"), fractional.T.tolist(), strict=True))
    if structure.charges is not None:
        columns["charge"] = structure.charges.tolist()
    lines = [
        "data_structure",
        *(f"{tag} {value}" for tag, value in zip(CELL_TAGS, [*lengths, *angles], strict=True)),
        "_symmetry_space_group_name_H-M 'P 1'",
        "loop_",
        "_symmetry_equiv_pos_as_xyz",
        "'x, y, z'",
        "loop_",
        *(f"_atom_site_{name}" for name in columns),
        *(" ".join(map(str, site)) for site in zip(*columns.values(), strict=True)),
    ]
    return "\n".join(lines) + "\n"
