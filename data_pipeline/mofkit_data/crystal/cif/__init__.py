"""CIFs and pymatgen structures in, one ordered crystal out."""

from mofkit_data.crystal.cif.read import from_pymatgen, read_cif
from mofkit_data.crystal.cif.write import write_cif

__all__ = ["from_pymatgen", "read_cif", "write_cif"]
