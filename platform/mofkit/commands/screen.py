"""`mofkit screen`"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from mofkit.commands.files import check_files
from mofkit.config.options import Screen
from mofkit.data.inputs import Inputs
from mofkit.data.shortlists import Shortlist
from mofkit.runtime import project
from mofkit.runtime.console import say
from mofkit.runtime.distributed.chunks import read_here
from mofkit.runtime.distributed.rows import map_chunks
from mofkit.runtime.storage import Location
from mofkit.screening.assessing import BEST_MOFID, Assessor, PoreCondition
from mofkit.screening.candidates import candidates
from mofkit.screening.cif_folder import CifFolder
from mofkit.screening.contrast import Contrast, check_plot
from mofkit.screening.nets import NetPredictor
from mofkit.screening.polymorphs import Polymorphs
from mofkit.screening.properties import PropertyPredictor
from mofkit.screening.ranking import Ranking, with_ranks
from mofkit.screening.structures import CHUNK_ROWS, built
from mofkit.tracking.finding import load
from mofkit_data.errors import InputError
from mofkit_data.records import slices

CACHE = ".built"


def run(options: Screen) -> Iterator[pa.Table]:
    check_files(options)
    folder = None if options.keep_cifs is None else CifFolder(options.keep_cifs, "--keep-cifs")
    inputs = Inputs(options.inputs, options.id_column, options.mofid_column, options.sheet)
    polymorphs = _polymorphs(options, inputs)
    count, properties, cache = (
        polymorphs.topology.count,
        polymorphs.assessor.properties,
        polymorphs.assessor.cache,
    )
    shortlist = Shortlist(options, with_ranks(polymorphs.schema), inputs.tables)
    plot = Path(project.lasting(options.plot).path) if options.plot else None
    if plot:
        check_plot(plot)
        if count < 2:
            raise InputError("--plot compares two nets, so each candidate needs at least two")
    chunks = candidates(options, inputs, [*properties.model.feature_names, *shortlist.carried])
    _announce(options, properties, cache)
    if cache:
        cache.keep_out_of_uploads()
        chunks = (part for records in read_here(chunks) for part in slices(records, CHUNK_ROWS))
    with tempfile.TemporaryDirectory(prefix="mofkit-") as scratch:
        tables = map_chunks(shortlist.widened(polymorphs), chunks, options.ray)
        ranking = Ranking(
            tables, shortlist.schema(polymorphs.schema), Path(scratch) / "results.arrow", options.lowest
        )
        for table in shortlist.chosen(ranking.tables(), by="best", flag="best_in_domain"):
            yield _with_files(table, folder, cache) if folder else table
        for line in ranking.agreement():
            say(line)
        if ranking.count and count > 1:
            contrast = Contrast(ranking, count, properties.label)
            say(contrast.summary())
            if plot:
                contrast.plot(plot)


def _polymorphs(options: Screen, inputs: Inputs) -> Polymorphs:
    if options.min_probability > 1:
        raise InputError(f"--min-probability lies between 0 and 1, unlike {options.min_probability}")
    model = load(options.model)

    def assessor(building: bool) -> Assessor:
        properties = PropertyPredictor(model, options.property, options.minus, options.feature, building)
        return Assessor(
            properties, options.catenation, project.storage() / CACHE if properties.needs_structures else None
        )

    first = assessor(options.build or options.keep_cifs is not None)
    topology = NetPredictor(load(options.topology), options.top, options.nets)
    polymorphs = Polymorphs(topology, first, options.lowest, options.min_probability)
    shortlist = Shortlist(options, with_ranks(polymorphs.schema), inputs.tables)
    if not (shortlist.where and shortlist.described):
        return polymorphs
    pores = PoreCondition(shortlist.where, shortlist.described, shortlist.schema(shortlist.results))
    return replace(polymorphs, assessor=replace(assessor(True), pores=pores))


def _announce(options: Screen, properties: PropertyPredictor, cache: Location | None) -> None:
    say(f"Ranking by {properties.label}, {'lowest' if options.lowest else 'highest'} first.")
    assumed = f"catenation {options.catenation}" if options.catenation else "no catenation"
    say(f"Assuming {assumed}; --catenation changes that.")
    if cache:
        say(f"Building each polymorph, or taking it from {cache}.")
    if properties.minus and not properties.difference:
        say(
            "The model has no validation of this difference, so its interval takes the errors as independent."
        )


def _with_files(table: pa.Table, folder: CifFolder, cache: Location | None) -> pa.Table:
    orders = table.select(["id", BEST_MOFID, "error"]).rename_columns({BEST_MOFID: "mofid"})
    rows = (row for part in slices(orders, CHUNK_ROWS) for row in built(part, cache).to_pylist())
    files = [
        None if row["error"] else folder.add(row["id"], net, row)
        for row, net in zip(rows, table["best_net"].to_pylist(), strict=True)
    ]
    return table.add_column(table.column_names.index(BEST_MOFID) + 1, "file", pa.array(files, pa.string()))
