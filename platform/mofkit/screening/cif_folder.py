"""A folder of built structures, to which files are only ever added."""

import re
from itertools import count
from pathlib import Path

from mofkit.runtime import project
from mofkit_data.chem.mofid import looks_like_mofid, parse_mofid
from mofkit_data.crystal.cif.write import write_cif
from mofkit_data.errors import InputError
from mofkit_data.records import Record, read_mof
from mofkit_data.views.description import describe

_LONGEST_NAME = 50


class CifFolder:
    def __init__(self, given: str, option: str) -> None:
        if (location := project.lasting(given)).is_remote:
            raise InputError("CIFs must be written to a local folder, not to S3")
        self.path, self.shown = Path(location.path), Path(given).expanduser()
        if not given or (
            not self.path.is_dir() and (self.path.exists() or self.path.suffix in (".cif", ".csv"))
        ):
            raise InputError(f"{option} takes a folder for the CIFs, not the file {given!r}")

    def add(self, name: str, net: str, built: Record) -> str:
        """The file's path. An equal file is used again, and any other keeps its name."""
        mof = read_mof(built)
        content = f"# {built['mofid']}\n{write_cif(mof.structure)}".encode()
        if _is_smiles(name):
            name = describe(mof, ["formula"])["formula"].replace(" ", "")
        words = "-".join(re.findall(r"\w+", name))[:_LONGEST_NAME] or "mof"
        stem = f"{words}_{net}" + (f"_cat{catenation}" if (catenation := mof.mofid.catenation) else "")
        self.path.mkdir(parents=True, exist_ok=True)
        names = (f"{stem}_{number}.cif" if number > 1 else f"{stem}.cif" for number in count(1))
        return str(self.shown / next(name for name in names if _holds(self.path / name, content)))


def _is_smiles(name: str) -> bool:
    try:
        return any(mark in name for mark in "[(=#") and looks_like_mofid(name) and bool(parse_mofid(name))
    except InputError:
        return False


def _holds(file: Path, content: bytes) -> bool:
    """Writes the content if there is no such file."""
    try:
        stream = file.open("xb")
    except FileExistsError:
        return file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content
    try:
        with stream:
            stream.write(content)
    except BaseException:  # A full disk or Ctrl-C leaves no half of a CIF.
        file.unlink()
        raise
    return True
