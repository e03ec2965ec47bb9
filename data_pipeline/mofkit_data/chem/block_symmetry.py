"""The symmetry count of a linker: how many of its largest parts are exchanged by its automorphisms."""

from collections import Counter

from rdkit import Chem


def symmetry_count(mol: Chem.Mol) -> int:
    """Take away the atoms that every automorphism fixes, and look at the largest connected part that is left.

    The count is the size of the smallest orbit that meets that part. Lone atoms, such as the two oxygens of
    a carboxylate, are no part; a molecule with no part has the count 1.
    """
    orbit = list(Chem.CanonicalRankAtoms(mol, breakTies=False, includeChirality=False))
    size = Counter(orbit)
    moved = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()]
    part_of: dict[int, frozenset[int]] = {}
    for ends in (ends for ends in moved if all(size[orbit[atom]] > 1 for atom in ends)):
        part = frozenset(ends).union(*(part_of.get(atom, ()) for atom in ends))
        part_of |= dict.fromkeys(part, part)
    counts = [(len(part), min(size[orbit[atom]] for atom in part)) for part in set(part_of.values())]
    return max(counts, default=(0, 1))[1]
