"""A block's shape as answers of yes or no: which steps each of its measures exceeds, and its role."""

from mofkit_data.chem.block_shape import Shape


def _of_spans(*names: str) -> tuple[str, ...]:
    return tuple(f"{how} {name}" for name in names for how in ("farthest", "lowest", "highest", "mean"))


# Stored bundles rely on the order.
_COUNTS = (
    *("metals", "bridges", "caps", "metal bonds", "halogens"),
    *("carboxylate", "azine", "azole", "nitrile", "oxyanion", "cage", "oxygen", "sulfur", "amine", "chelate"),
    *("sites", "arms", "donors", "crowded carboxylates", "crowded nitrogens"),
    *("rings", "bulk", "bends", "hinges", *_of_spans("turns", "hinges")),
)
STEPS = {
    **dict.fromkeys(_COUNTS, (0, 1, 2, 3, 4, 6)),
    **dict.fromkeys(_of_spans("straightest", "most_bent"), (15, 45, 65, 100, 150, 220)),
    **dict.fromkeys((*_of_spans("bonds"), "size", "spare"), (2, 4, 6, 8, 10, 12, 16, 24)),
}
_ROLES = ("node", "small", "acid", "base", "both", "other")


def marks_of(shape: Shape) -> list[bool]:
    exceeded = [shape.measures.get(name, 0) > step for name, steps in STEPS.items() for step in steps]
    return exceeded + [shape.role == role for role in _ROLES]
