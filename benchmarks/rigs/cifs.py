"""A few small real MOFs."""

from functools import cache
from itertools import islice

from mofkit_data import core_mof
from mofkit_data.crystal.cif import read_cif
from mofkit_data.sources import cif_files


@cache
def small_cifs(count=6, max_atoms=120):
    """The text of the first small, fully ordered CoRE MOF files, by id."""
    files = (file for file in cif_files(core_mof.archive()) if file.content.count(b"Uiso") <= max_atoms)
    crystals = ((file, read_cif(file.content)) for file in files)
    plain = (file for file, crystal in crystals if len(crystal) <= max_atoms and not crystal.notes)
    return {file.id: file.content.decode() for file in islice(plain, count)}
