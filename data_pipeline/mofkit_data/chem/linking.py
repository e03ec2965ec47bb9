"""Whether a MOFid's blocks can join into a framework. Which net they would form is not judged."""

from functools import lru_cache

import numpy as np
from rdkit import Chem

from mofkit_data.chem.binding_sites import any_atom
from mofkit_data.chem.block_atoms import CARBOXYLATE, block_graph, matches, metals_of
from mofkit_data.chem.fragment import canonical_smiles
from mofkit_data.chem.mofid import NODES, UNKNOWN, MOFid, molecule
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import ATOMIC_NUMBERS
from mofkit_data.errors import InputError

_BARE_CARBON = "[#6;v1,v2,v3;!$([c-;r5])]"  # A carbanion or carbene, but not the ring of a metallocene.
_STRONG_DONORS = (
    "[#7;X1,X2;!+]",
    "[NX3;!+;!$(*[#6,#15,#16]=[O,S]);!$(*~[OD1])]",  # An amine, but no amide.
    "[#15,#33;X3]",
    _BARE_CARBON,
    "[O,F,Cl;D1;$(*~[!#6;!$(*~[#6])])]",  # Of phosphate, nitrate or SiF6.
)
# One atom for each group that can hold on to a cluster.
_GROUPS = any_atom(
    *_STRONG_DONORS,
    "[#6,#15,#16,#33,#34;$(*~[#6])](~[O,S;D1])~[O,S;D1]",  # An acid.
    "[O,S,Se;D1;!$(*=[#6;!R]);!$(*~*~[O,S;D1])]",  # An alcohol, thiol, quinone or N-oxide.
    "[SX2]",
)
# Lone metals are also joined by one carboxylate, and by ethers, ketones and other weak donors.
_DONORS = any_atom(*_STRONG_DONORS, "[#8,#16,#34,#52;X1,X2;!$(*~[#7](~[OD1])~[#6])]")
_BRIDGING_ATOM = any_atom("[O,S,Se;v1;!$(*~N=O)]", "[#7X2v2]", _BARE_CARBON, "[S,Se,Te;X1,X2]", "O=c")
_HALOGEN = Chem.MolFromSmarts("[F,Cl,Br,I]")
# Two nitrogens that face one metal, as in 2,2'-bipyridine, or one edge of a cluster.
_CHELATE = Chem.MolFromSmarts("[nX2]1ccccc1-,:c1cccc[nX2]1")
_PYRAZOLE = Chem.MolFromSmarts("[#7X2]1~[#7X2]~[#6]~[#6]~[#6]1")
# These ions keep to no shape of cluster, and bind to whatever is near.
_LOOSE_METALS = {ATOMIC_NUMBERS[name] for name in ("Li", "Na", "K", "Rb", "Cs", "Ag", "Tl")}
_NAMED_RODS = [set(smiles.split(".")) for smiles in NODES.values() if "." in smiles]
# No site is left on these once carboxylates have capped them.
_SATURATED = {canonical_smiles(NODES[name]) for name in ("Zn4O", "Zr6", "Hf6")}
# Small enough to lie between two clusters.
_FORMATES = set(map(canonical_smiles, ("[O-]C=O", "[O-][C]=O", "[O-]C([O-])=O", "[O-]C([O])=O")))
_HINT = "join a node and a linker with a dot: Zn4O.OC(=O)C(=O)O"


def check_blocks(mofid: MOFid) -> None:
    """Raises an `InputError` that says why the blocks make no MOF. Solvent and guests do no harm."""
    fragments = mofid.fragments
    if not any(map(metals_of, reversed(fragments))):  # Nodes tend to sort last.
        raise InputError(f"not a MOF: the blocks contain no metal; {_HINT}")
    if len(fragments) > 1 and (any(map(_has_two_carboxylates, fragments)) or any(map(_links, fragments))):
        return
    ligands = list(filter(_is_ligand, fragments))
    if not ligands:
        raise InputError(f"not a MOF: the blocks contain no linker; {_HINT}")
    if len(fragments) == 1:
        raise InputError(f"not a MOF: its only block is a molecule; {_HINT}")
    bound = [ligand for ligand in ligands if _count(ligand, _DONORS) or metals_of(ligand)]
    if not bound:
        raise InputError(f"the blocks form no framework: {ligands[0][:80]} has no group that binds a metal")
    if not _joins_without_a_linker(mofid, bound):
        raise InputError(
            f"the blocks form no framework: {bound[0][:80]} binds at one site only, "
            "so it caps a node, and a linker must join two"
        )


def _joins_without_a_linker(mofid: MOFid, ligands: list[str]) -> bool:
    """Lone metals form chains and layers through a single group or atom. A cluster is only capped by it."""
    others = [part for part in mofid.fragments if not _is_ligand(part)]
    nodes = list(filter(metals_of, others))
    # The MOFid of a crystal that has no named net, such as a chain.
    unnamed = mofid.nets[:1] == (UNKNOWN,)
    may_bridge = unnamed or not _FORMATES.isdisjoint(ligands)
    if not may_bridge and set(others) in _NAMED_RODS:
        return False
    if any(map(_bridges, others)):
        return True
    if nodes and not any(_is_open(node, may_bridge) for node in nodes):
        return False
    return any(
        _count(ligand, _DONORS) > 1 or molecule(ligand).HasSubstructMatch(_BRIDGING_ATOM) or metals_of(ligand)
        for ligand in ligands
    )


def _bridges(part: str) -> bool:
    """Whether an inorganic block is a lone oxide or the like, or holds a halide."""
    if metals_of(part):
        return molecule(part).HasSubstructMatch(_HALOGEN)
    return part not in ("O", "N")


def _is_open(node: str, clusters_too: bool) -> bool:
    metals = metals_of(node)
    if len(metals) == 1 or not _LOOSE_METALS.isdisjoint(metals):
        return True
    return clusters_too and node not in _SATURATED


@lru_cache(maxsize=2**16)
def _is_ligand(fragment: str) -> bool:
    """Whether it has carbon or is an ion such as sulfate, unlike a node, an oxide or a halide."""
    numbers = block_graph(fragment).numbers
    if 6 in numbers:
        return True
    return len(numbers) > 1 and not is_metal(numbers).any() and not np.isin(numbers, (1, 8)).all()


def _has_two_carboxylates(fragment: str) -> bool:
    return len(CARBOXYLATE.findall(fragment)) > 1


@lru_cache(maxsize=2**16)
def _links(fragment: str) -> bool:
    """Whether it can hold two clusters."""
    caps = len(molecule(fragment).GetSubstructMatches(_PYRAZOLE))
    return _is_ligand(fragment) and _count(fragment, _GROUPS) - caps > 1


def _count(fragment: str, sites: Chem.Mol) -> int:
    """A chelate counts once."""
    mol = molecule(fragment)
    return len(matches(mol, sites)) - len(mol.GetSubstructMatches(_CHELATE))
