"""The atoms through which a linker binds."""

from functools import lru_cache
from typing import NamedTuple

from rdkit import Chem

from mofkit_data.chem.fragment import molecule

# Views count these, so a change here raises their revisions.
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


class Site(NamedTuple):
    """A group that binds a metal. Atoms are numbered as in `molecule(fragment)`."""

    kind: str
    """carboxylate, oxyanion, nitrogen, azolate (adjacent nitrogens of a ring) or other."""
    atom: int
    """The centre of an acid, or else its first donor."""
    donors: tuple[int, ...]


# Bond orders and acidic hydrogens are left open, so that an acid, its anion and its framework agree.
_ACID = Chem.MolFromSmarts("[#6X3,#15,#16X4,#33,#14](~[OD1])~[OD1]")
_FREE_ACID = Chem.MolFromSmarts("[CX3](=O)[OH1]")
_RING_NITROGEN = Chem.MolFromSmarts("[#7D2R](~[!X4])~[!X4]")
_CAGE_AMINE = site_pattern("cage amine")
_NITRILE = Chem.MolFromSmarts("[#7D1H0]~[#6,#7;X2]")
_WEAK = Chem.MolFromSmarts(
    "[#8,#16,#34,#52,$([#7;!$(*~[OD1]);!$([D3]~[#6X3])]),#15,#33,$([F,Cl,Br,I]~[!#6]),#6X1;!X4]"
)


@lru_cache(maxsize=2**14)
def ranked_sites(fragment: str) -> tuple[tuple[Site, ...], ...]:
    """In three ranks, the strongest first.

    The second has nitriles, sulfonates, nitrogens beside a branch, and acids that an anion has kept.
    """
    mol = molecule(fragment)
    ranks: tuple[list[Site], ...] = [], [], []
    oxygens: dict[int, set[int]] = {}
    for centre, *ends in mol.GetSubstructMatches(_ACID):
        oxygens.setdefault(centre, set()).update(ends)
    kept = {at for at, *_ in mol.GetSubstructMatches(_FREE_ACID)} if "[O-]" in fragment else set()
    for centre, own in oxygens.items():
        number = mol.GetAtomWithIdx(centre).GetAtomicNum()
        site = Site("carboxylate" if number == 6 else "oxyanion", centre, tuple(sorted(own)))
        is_sulfone = number == 16 and len(own) == 2
        ranks[(number == 16 or centre in kept) + is_sulfone].append(site)
    for run, branches in _nitrogen_runs(mol):
        ranks[branches].append(Site("azolate" if len(run) > 1 else "nitrogen", run[0], run))
    for rank, pattern in enumerate((_CAGE_AMINE, _NITRILE)):
        ranks[rank].extend(Site("nitrogen", at, (at,)) for at, *_ in mol.GetSubstructMatches(pattern))
    taken = {atom for rank in ranks for site in rank for atom in (site.atom, *site.donors)}
    ranks[2].extend(Site("other", at, (at,)) for (at,) in mol.GetSubstructMatches(_WEAK) if at not in taken)
    return tuple(map(tuple, ranks))


def _nitrogen_runs(mol: Chem.Mol) -> list[tuple[tuple[int, ...], int]]:
    """Each run of adjacent ring nitrogens, with the fewest branches that crowd one of them."""
    beside = {atom: others for atom, *others in mol.GetSubstructMatches(_RING_NITROGEN, uniquify=False)}
    runs = {atom: {atom} for atom in beside}
    for atom, others in beside.items():
        for other in runs.keys() & others:
            run = runs[atom] | runs[other]
            runs |= dict.fromkeys(run, run)

    def branches(atom: int) -> int:
        return sum(mol.GetAtomWithIdx(other).GetDegree() > 2 for other in beside[atom])

    return [(run, min(map(branches, run))) for run in sorted({tuple(sorted(run)) for run in runs.values()})]


def binding_sites(fragment: str) -> tuple[Site, ...]:
    """A linker's arms: its strongest sites, and weaker ones until it has two."""
    arms: tuple[Site, ...] = ()
    for rank in ranked_sites(fragment):
        if len(arms) < 2:
            arms += rank
    return arms
