"""The combinations of blocks to screen: those given, then each node with each linker."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import pyarrow as pa

from mofkit.config.options import Screen
from mofkit.data.inputs import input_chunks
from mofkit.runtime.distributed.chunks import Chunk
from mofkit.screening.block_lists import read_blocks
from mofkit_data.errors import InputError

CHUNK_ROWS = 2_048


def candidates(options: Screen, columns: Sequence[str]) -> Iterator[Chunk]:
    """Faults in the options show before the first chunk is asked for."""
    nodes, linkers = read_blocks(options.nodes, options.sheet), read_blocks(options.linkers, options.sheet)
    if bool(nodes) != bool(linkers):
        raise InputError("--nodes and --linkers go together, and each needs at least one block")
    if not nodes and isinstance(options.inputs, list | tuple) and not options.inputs:
        raise InputError("give combinations of blocks, or --nodes and --linkers to cross")

    def chunks() -> Iterator[Chunk]:
        yield from input_chunks(
            options.inputs, columns, options.id_column, options.mofid_column, options.sheet
        )
        # A linker's rows are neighbours, so that it is analysed once however long the lists are.
        pairs = (f"{node}.{linker}" for linker, node in product(linkers, nodes))
        while texts := list(islice(pairs, CHUNK_ROWS)):
            yield pa.table({"id": texts, "mofid": texts})

    return chunks()
