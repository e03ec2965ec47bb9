"""How many links each building block can take, in the company of the others, and in what shape."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rdkit import Chem

from mofkit_data.chem.binding_sites import Site, binding_sites, ranked_sites
from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.fragment import molecule
from mofkit_data.chem.linker_shapes import is_strut, linker_shape


class Connectivity(NamedTuple):
    is_node: bool
    links: tuple[int, ...]
    """The usual number first. A block with two links is an edge of the net, and one with fewer no part."""
    shapes: tuple[str, ...]
    rigid: bool = False
    """Whether it keeps to those shapes."""


class _Cluster(NamedTuple):
    carboxylates: tuple[int, ...]
    open_sites: int
    """Each can take a neutral donor, such as a pillar's pyridine."""
    shapes: tuple[str, ...]


CLUSTERS = {
    "paddlewheel": _Cluster((4,), 2, ("square", "octahedron", "square pyramid")),
    "trimer": _Cluster((6,), 3, ("trigonal prism", "tricapped trigonal prism")),
    "tetramer": _Cluster((6,), 2, ("octahedron",)),
    "hexamer": _Cluster(
        (12, 8, 6, 10),
        0,
        (
            *("cuboctahedron", "square prism", "trigonal antiprism", "hexagon"),
            *("bicapped square prism", "cube", "hexagonal prism"),
        ),
    ),
}
_METAL_SHAPES = (
    "tetrahedron",
    "square",
    "octahedron",
    "triangle",
    "T",
    "square pyramid",
    "trigonal bipyramid",
)
_MOST_LINKS = 24
# The metals that one site can bind.
_METALS_PER_SITE = {"carboxylate": 3, "oxyanion": 4, "other": 2}
_MOST_ON_AN_ION = 6
_CROWDED_ACID = Chem.MolFromSmarts("[#6X3](~[OD1])(~[OD1])~[#6]~[#6]~[#6X3](~[OD1])~[OD1]")
_CARBON = Chem.MolFromSmarts("[#6]")
# Zinc and copper form trimers of many kinds, and the heavier metals take more than six donors.
_PADDLEWHEEL_METALS = {12, *range(22, 31), *range(42, 47), 48, *range(74, 79)}
_TRIMER_METALS = {12, 13, *range(21, 29), 31, 49}
_TETRAMER_METALS = {4, 27, 30}
_LARGE_IONS = {11, 19, 20, 37, 38, 39, *range(55, 72), 82, 83, *range(90, 99)}
_SIX_DONORS_AT_MOST = {3, 4, 12, 13, *range(22, 32), *range(44, 48), *range(76, 80)}


class _Linker(NamedTuple):
    arms: int
    carboxylates: int
    bound: int
    """The carboxylates that have room to bind, and so do."""
    nitrogens: int
    most: int
    """The metals that all its donors together can bind."""
    bridges: bool
    """Whether one of its groups can hold two metals together, and so make a cluster or rod of them."""


class _Company(NamedTuple):
    """What the blocks hold between them."""

    acid: bool
    clusters: bool
    """Whether every node is one of `CLUSTERS`, with carboxylates on it."""
    pillars: bool
    """Whether some linker has an arm that is no carboxylate."""
    base: bool
    """Whether a linker has no carboxylate. Beside it, an acid may keep the protons of some arms."""
    bridges: bool
    large_ion: bool
    """Whether a lone metal is so large that one carboxylate often lies between two of them."""


def connectivities(fragments: Sequence[str]) -> list[Connectivity]:
    """Of each of a MOFid's fragments, whichever way its acids are drawn."""
    kinds = [node_kind(fragment) for fragment in fragments]
    linkers = {part: _linker(part) for part, kind in zip(fragments, kinds, strict=True) if not kind}
    # A cluster has its known form only with carboxylates, and lone metals beside it may bind anywhere.
    joining = [linker for linker in linkers.values() if linker.arms > 1]
    has_acid = any(linker.carboxylates for linker in joining)
    company = _Company(
        acid=has_acid,
        clusters=has_acid and all(kind in CLUSTERS for kind in kinds if kind),
        pillars=any(linker.nitrogens or linker.arms > linker.carboxylates for linker in joining),
        base=any(not linker.carboxylates for linker in joining),
        bridges=any(linker.bridges for linker in linkers.values()),
        large_ion=any(
            kind == "metal" and metals_of(part)[0] in _LARGE_IONS
            for part, kind in zip(fragments, kinds, strict=True)
        ),
    )
    return [
        _node(part, kind, company) if kind else _linking(part, company)
        for part, kind in zip(fragments, kinds, strict=True)
    ]


@lru_cache(maxsize=2**14)
def node_kind(fragment: str) -> str | None:
    """One of `CLUSTERS`, `metal` or `cluster`. None for a linker, which may hold a metal of its own."""
    mol, metals = molecule(fragment), metals_of(fragment)
    if not metals or (mol.HasSubstructMatch(_CARBON) and len(binding_sites(fragment)) > 1):
        return None
    if len(metals) == 1:
        return "metal"
    bridges = Counter(
        (atom.GetSymbol(), held)
        for atom in mol.GetAtoms()
        if atom.GetAtomicNum() not in metals
        and (held := sum(other.GetAtomicNum() in metals for other in atom.GetNeighbors())) > 1
    )
    if len(metals) == 2 and not bridges and _PADDLEWHEEL_METALS.issuperset(metals):
        return "paddlewheel"
    if len(metals) == 3 and bridges == {("O", 3): 1} and _TRIMER_METALS.issuperset(metals):
        return "trimer"
    if len(metals) == 4 and bridges == {("O", 4): 1} and _TETRAMER_METALS.issuperset(metals):
        return "tetramer"
    return "hexamer" if len(metals) == 6 and bridges["O", 3] + bridges["F", 3] == 8 else "cluster"


@lru_cache(maxsize=2**10)
def _node(fragment: str, kind: str, company: _Company) -> Connectivity:
    if kind == "hexamer" or (kind in CLUSTERS and company.acid):
        cluster = CLUSTERS[kind]
        extra = range(cluster.open_sites, 0, -1) if company.pillars else ()
        links = (*cluster.carboxylates, *(cluster.carboxylates[0] + count for count in extra))
        return Connectivity(True, links, cluster.shapes, rigid=True)
    most = _MOST_LINKS
    if kind == "metal" and not company.bridges:
        most = 6 if metals_of(fragment)[0] in _SIX_DONORS_AT_MOST else 12
    links = tuple(dict.fromkeys((4, 6, *range(2, most + 1))))
    return Connectivity(True, links, _METAL_SHAPES if kind == "metal" else ())


@lru_cache(maxsize=2**14)
def _linker(fragment: str) -> _Linker:
    mol, arms = molecule(fragment), binding_sites(fragment)
    sites = [site for rank in ranked_sites(fragment) for site in rank]
    strong = [site for rank in ranked_sites(fragment)[:2] for site in rank]
    acids = [site.atom for site in arms if site.kind == "carboxylate"]
    bound = len(acids)
    if bound > 2:
        crowded = len(mol.GetSubstructMatches(_CROWDED_ACID))
        bound = 2 if bound <= _MOST_LINKS and is_strut(fragment, acids) else max(2, bound - crowded)
    ends = [site for site in sites if site.kind == "other" and mol.GetAtomWithIdx(site.atom).GetDegree() < 2]
    if len(acids) > 2:  # Each acid joins one node, and the ethers and amines between them stay free.
        binding = [site for site in strong if site.kind != "carboxylate"]
        most = len(acids) + len(ends) + sum(map(_metals_bound, binding))
    else:
        most = sum(map(_metals_bound, sites)) if mol.GetNumAtoms() > 1 else _MOST_ON_AN_ION
    return _Linker(
        len(arms),
        len(acids),
        bound,
        sum(site.kind in ("nitrogen", "azolate") for site in strong),
        most + 2 * len(metals_of(fragment)),
        mol.GetNumAtoms() == 1 or bool(ends) or any(len(site.donors) > 1 for site in sites),
    )


def _metals_bound(site: Site) -> int:
    return _METALS_PER_SITE.get(site.kind, len(site.donors))


@lru_cache(maxsize=2**14)
def _linking(fragment: str, company: _Company) -> Connectivity:
    linker, shape = _linker(fragment), linker_shape(fragment)
    # Of many arms, two may reach the same node. A block without two acids may be a guest or a cap.
    least = min(linker.bound, max(3, linker.bound // 2)) if linker.bound > 1 else 0
    if company.clusters:
        most = max(linker.arms, linker.carboxylates + linker.nitrogens)
        most += 2 * len(metals_of(fragment)) * company.pillars
        least = 4 if linker.bound == 4 and shape.rigid else least
    else:
        most = linker.most + linker.carboxylates * company.large_ion
        least = min(least, 2) if company.base else least
    links = tuple(dict.fromkeys((linker.arms, *range(least, min(most, _MOST_LINKS) + 1))))
    return Connectivity(False, links, shape.shapes, shape.rigid and company.clusters)


CONNECTIVITY_STEPS = ranked_sites, node_kind, _linker, linker_shape
