"""`mofkit explain`"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from mofkit.commands.files import check_files, page_file
from mofkit.config.options import Explain
from mofkit.config.options.base import is_page
from mofkit.data.inputs import input_chunks
from mofkit.data.outputs import Results, checked
from mofkit.explanation.explainer import Explainer
from mofkit.runtime.console import say
from mofkit.runtime.distributed.chunks import Chunk, read_here
from mofkit.tracking.finding import find
from mofkit_data.errors import InputError
from mofkit_data.records import slices

MOST_ON_A_PAGE = 50
# A MOF takes a good part of a second, so progress shows, and workers share the work, in small steps.
ROWS_AT_ONCE = 4


def run(options: Explain) -> Iterable[pa.Table] | Path:
    check_files(options)
    file = page_file(str(options.out)) if is_page(options.out) else None
    found = find(options.model)
    predictor = found.predictor()
    stored = found.evaluations()
    explainer = Explainer(
        predictor, options.property, predictor.typed_constants(options.feature), stored, options.nearest
    )
    if not options.property and len(predictor.bundle.targets) > 1:
        say(f"Explaining {explainer.target.name}; --property picks another target.")
    if options.nearest and not any(explainer.neighbours):
        say(f"{predictor.name} has no list of its training rows here, so the nearest of them are not given.")
    chunks = input_chunks(
        options.inputs, predictor.feature_names, options.id_column, options.mofid_column, options.sheet
    )
    # A slice would be sent to a worker with all of its table.
    pieces = (
        part.take(np.arange(len(part))) for whole in read_here(chunks) for part in slices(whole, ROWS_AT_ONCE)
    )
    if not file:
        return Results(explainer, pieces, options.ray)
    from mofkit.explanation.page import page  # Its plotting libraries are slow to import.

    rows = [
        row for table in checked(Results(explainer, _few(pieces), options.ray)) for row in table.to_pylist()
    ]
    file.write_text(page(predictor.name, explainer.target, rows), encoding="utf-8")
    say(f"Wrote {options.out}.")
    return file


def _few(tables: Iterable[pa.Table]) -> list[Chunk]:
    found: list[pa.Table] = []
    for table in tables:
        found.append(table)
        if sum(map(len, found)) > MOST_ON_A_PAGE:
            raise InputError(
                f"a page holds at most {MOST_ON_A_PAGE} MOFs; "
                "write a .csv file, or pick some with predict --best"
            )
    return found
