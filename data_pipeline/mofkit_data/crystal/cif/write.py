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
    atoms = zip(map(symbol, structure.numbers), fractional.tolist(), strict=True)
    lines = [
        "data_structure",
        *(f"{tag} {value}" for tag, value in zip(CELL_TAGS, [*lengths, *angles], strict=True)),
        "_symmetry_space_group_name_H-M 'P 1'",
        "loop_",
        "_symmetry_equiv_pos_as_xyz",
        "'x, y, z'",
        "loop_",
        *(f"_atom_site_{name}" for name in ("label", "type_symbol", "fract_x", "fract_y", "fract_z")),
        *(f"{name}{index} {name} {x} {y} {z}" for index, (name, (x, y, z)) in enumerate(atoms, 1)),
    ]
    return "\n".join(lines) + "\n"
