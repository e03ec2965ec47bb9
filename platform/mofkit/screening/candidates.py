"""The combinations of blocks to screen: those given, then each node with each linker."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import pyarrow as pa

from mofkit.config.options import Screen
from mofkit.data.inputs import Inputs
from mofkit.runtime.distributed.chunks import Chunk
from mofkit.screening.block_lists import named_blocks
from mofkit_data.errors import InputError

CHUNK_ROWS = 512


def candidates(options: Screen, inputs: Inputs, columns: Sequence[str]) -> Iterator[Chunk]:
    """Faults in the options show before the first chunk is asked for."""
    nodes, linkers = named_blocks(options.nodes, options.sheet), named_blocks(options.linkers, options.sheet)
    if bool(nodes) != bool(linkers):
        raise InputError("--nodes and --linkers go together, and each needs at least one block")
    if not nodes and isinstance(options.inputs, list | tuple) and not options.inputs:
        raise InputError("give combinations of blocks, or --nodes and --linkers to combine")

    def chunks() -> Iterator[Chunk]:
        yield from inputs.chunks(columns)
        # A linker's rows are neighbours, so that it is analysed once however long the lists are.
        rows = (
            {"id": f"{node.name}.{linker.name}", "mofid": f"{node.text}.{linker.text}"}
            for linker, node in product(linkers, nodes)
        )
        while some := list(islice(rows, CHUNK_ROWS)):
            yield pa.Table.from_pylist(some)

    return chunks()
