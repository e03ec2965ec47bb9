"""From a crystal to its MOFid, after Bucior et al., Cryst. Growth Des. 19, 6682 (2019)."""

from dataclasses import dataclass

from mofkit_data.chem.mofid import MOFid, parse_mofid
from mofkit_data.crystal.bonds import (
    LONGEST_REACH,
    Frameworks,
    find_bonds,
    find_frameworks,
    is_metal,
    lacks_hydrogens,
)
from mofkit_data.crystal.framework_check import METAL_OUTSIDE, MOLECULES, NO_LINKER, NO_METAL
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.identify.blocks import building_blocks
from mofkit_data.identify.catenation import count_frameworks
from mofkit_data.identify.framework import C, Framework, framework_of
from mofkit_data.identify.smiles import by_smiles
from mofkit_data.identify.topology import find_topology
from mofkit_data.limits import MAX_TOKENS

# Some chains hold together only by the long bonds of Jahn-Teller copper, silver, mercury or lead.
_REACHES = (0.0, 0.1, 0.2, 0.3, LONGEST_REACH)


@dataclass(frozen=True)
class Identity:
    mofid: MOFid
    nodes: tuple[str, ...]
    linkers: tuple[str, ...]
    periodicity: int
    notes: tuple[str, ...]
    """What was left out or inferred here. Repairs made while reading are the structure's own notes."""


def identify(structure: Structure) -> Identity:
    """The same for any atom order, origin, cell setting or supercell."""
    reach, found = _frameworks(structure)
    framework = framework_of(structure, found)
    has_metal = is_metal(structure.numbers).any()
    if not has_metal and not framework.metal.any():
        raise InputError(NO_METAL)
    _check(framework)
    blocks = building_blocks(framework)
    if not blocks.linkers:
        raise InputError(NO_LINKER)
    infer_hydrogens = lacks_hydrogens(structure, found.bonds)
    kinds = by_smiles(framework, blocks.nodes + blocks.linkers, infer_hydrogens)
    nodes, linkers = (
        tuple(sorted(smiles for smiles, copies in kinds.items() if not all(map(atoms.isdisjoint, copies))))
        for atoms in (set().union(*blocks.nodes), set().union(*blocks.linkers))
    )
    topology = find_topology(framework, found.periodicity)
    count = count_frameworks(structure, found)
    notes = {
        "it is not a MOF, as it has no metal; its boron cages were taken as the nodes": not has_metal,
        f"it is a framework only with metal bonds up to {reach} Å longer than usual": reach > 0,
        "free solvent or ions were left out": not found.atoms.all(),
        "the framework has no carbon": C not in framework.numbers[framework.atoms],
        "ligands that link nothing were left out": bool(blocks.terminal),
        "the CIF has no hydrogens on carbon, so the linkers' were inferred from geometry": infer_hydrogens,
        "some carbons have over four neighbours, so the linkers may show disorder": framework.overbonded,
        "catenation counts the layers of a primitive cell, which need not interlock": (
            found.periodicity == 2 and count > 1
        ),
    }
    # The SMILES are canonical already, and reading them again would take a tenth of the time.
    mofid = MOFid(tuple(sorted(kinds)), tuple(dict.fromkeys(topology[:2])), count - 1)
    if len(text := str(mofid)) > MAX_TOKENS:
        parse_mofid(text)  # It refuses what is too long for any model to read.
    told = [note for note, applies in notes.items() if applies] + ([topology.note] if topology.note else [])
    return Identity(mofid, nodes, linkers, found.periodicity, tuple(told))


def block_atoms(structure: Structure) -> tuple[Framework, dict[str, list[set[int]]]]:
    """The heavy atoms of each copy of each node, linker and terminal ligand, by its SMILES."""
    _, found = _frameworks(structure)
    _check(framework := framework_of(structure, found))
    blocks = [block for role in building_blocks(framework) for block in role]
    return framework, by_smiles(framework, blocks, lacks_hydrogens(structure, found.bonds))


def _frameworks(structure: Structure) -> tuple[float, Frameworks]:
    """At the least reach that gives any."""
    for reach in _REACHES:
        if (found := find_frameworks(structure, find_bonds(structure, reach))).periodicity:
            break
    return reach, found


def _check(framework: Framework) -> None:
    if not framework.atoms.any():
        raise InputError(MOLECULES)
    if not framework.metal.any():
        raise InputError(METAL_OUTSIDE)
    if framework.ligands.periodicity:
        raise InputError(
            "it has no finite linker: the non-metals bond into an infinite network, "
            "as in a covalent framework or where disordered atoms overlap"
        )
