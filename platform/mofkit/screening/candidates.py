"""The combinations of blocks to screen: those given, then each node with each linker."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path

import pyarrow as pa

from mofkit.inputs import read_inputs
from mofkit.options import Screen
from mofkit_data.errors import InputError

CHUNK_ROWS = 2_048
LIST_SUFFIXES = (".txt", ".smi", ".csv")


def candidates(options: Screen, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Faults in the options show before the first chunk is asked for."""
    nodes, linkers = _blocks(options.nodes), _blocks(options.linkers)
    if bool(nodes) != bool(linkers):
        raise InputError("--nodes and --linkers go together, and each needs at least one block")
    if not nodes and isinstance(options.inputs, list | tuple) and not options.inputs:
        raise InputError("give combinations of blocks, or --nodes and --linkers to cross")

    def chunks() -> Iterator[pa.Table]:
        yield from read_inputs(options.inputs, columns, options.id_column, options.mofid_column)
        # A linker's rows are neighbours, so that it is analysed once however long the lists are.
        pairs = (f"{node}.{linker}" for linker, node in product(linkers, nodes))
        while texts := list(islice(pairs, CHUNK_ROWS)):
            yield pa.table({"id": texts, "mofid": texts})

    return chunks()


def _blocks(given: Sequence[str]) -> list[str]:
    found = (_lines(Path(item)) if _is_file(item) else [item.strip()] for item in given)
    return list(dict.fromkeys(block for blocks in found for block in blocks if block))


def _is_file(item: str) -> bool:
    # Unlike pathlib, os.path takes a SMILES that is too long for a file name.
    return item.lower().endswith(LIST_SUFFIXES) or os.path.isfile(item)  # noqa: PTH113


def _lines(path: Path) -> list[str]:
    """The first word of each line, as in a SMILES file, where a name may follow."""
    if not path.is_file():
        raise InputError(f"there is no list of blocks at {path}")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace(",", " ").splitlines()
    firsts = (line.split()[0].strip('"') for line in lines if line.strip())
    return [word for word in firsts if not word.startswith("#") and word.lower() != "smiles"]
