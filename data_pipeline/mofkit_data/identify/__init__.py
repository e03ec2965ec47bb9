"""From a crystal to its MOFid, after Bucior et al., Cryst. Growth Des. 19, 6682 (2019)."""

from dataclasses import dataclass

from mofkit_data.bonds import find_bonds, find_frameworks, is_metal, lacks_hydrogens
from mofkit_data.errors import InputError
from mofkit_data.identify.blocks import building_blocks
from mofkit_data.identify.framework import framework_of
from mofkit_data.identify.smiles import block_smiles
from mofkit_data.identify.topology import net_names
from mofkit_data.mofid import MOFid, parse_mofid
from mofkit_data.structure import Structure


@dataclass(frozen=True)
class Identity:
    mofid: MOFid
    nodes: tuple[str, ...]
    linkers: tuple[str, ...]
    periodicity: int
    notes: tuple[str, ...]


def identify(structure: Structure) -> Identity:
    if not is_metal(structure.numbers).any():
        raise InputError("this is no MOF: it has no metal")
    bonds = find_bonds(structure)
    found = find_frameworks(structure, bonds)
    if not found.periodicity:
        raise InputError("this is no MOF: it is made of separate molecules")
    framework = framework_of(structure, bonds.graph(len(structure)), {a for p in found.parts for a in p.cells})
    if any(ligand.periodicity for ligand in framework.ligands):
        raise InputError("periodic linker")
    add_hydrogens = lacks_hydrogens(structure, bonds)
    nodes, linkers = (
        sorted({block_smiles(framework, block, add_hydrogens) for block in blocks})
        for blocks in building_blocks(framework)
    )
    nets = ",".join(net_names(framework, found.periodicity))
    mofid = parse_mofid(f"{'.'.join(nodes + linkers)}&&{nets}.cat{found.count - 1}")
    nodes, linkers = (parse_mofid(".".join(x)).fragments if x else () for x in (nodes, linkers))
    return Identity(mofid, nodes, linkers, found.periodicity, ())
