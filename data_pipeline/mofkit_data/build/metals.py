"""The usual bond lengths and charges of metals in MOFs."""

from mofkit_data.elements import COVALENT_RADII, symbol

# Å to oxygen, where the covalent radius is a poor guide.
_TO_OXYGEN = {
    **{
        "Li": 1.95,
        "Be": 1.63,
        "Mg": 2.06,
        "Al": 1.89,
        "Ca": 2.38,
        "Ti": 1.98,
        "V": 2.0,
        "Cr": 1.97,
        "Mn": 2.13,
    },
    **{"Cu": 1.95, "Zn": 1.95, "Ga": 1.97, "Zr": 2.2, "Ag": 2.2, "Cd": 2.26, "Hf": 2.19, "Pb": 2.45},
}
_CHARGES = {
    name: charges
    for names, charges in {
        "Li Na K Rb Cs Ag Au Tl": (1, 1),
        "Cu": (1, 2),
        "Be Mg Ca Sr Ba Ni Zn Pd Cd Pt Hg Pb": (2, 2),
        "Cr Mn Fe Co Ru Rh Eu": (2, 3),
        "Ti V Ce": (3, 4),
        "Zr Hf Th": (4, 4),
        "Mo W Re Sn U Np": (2, 6),
    }.items()
    for name in names.split()
}


def bond_length(metal: int, donor: int = 8) -> float:
    to_oxygen = _TO_OXYGEN.get(symbol(metal), 0.55 * COVALENT_RADII[metal] + 1.33)
    return to_oxygen + 1.3 * max(COVALENT_RADII[donor] - COVALENT_RADII[7], 0.0)


def charges(metal: int) -> tuple[int, int]:
    """The lowest and the highest."""
    return _CHARGES.get(symbol(metal), (3, 3))
