"""`mofkit screen`"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from mofkit.commands.files import check_files
from mofkit.config.options import Screen
from mofkit.runtime import project
from mofkit.runtime.console import say
from mofkit.runtime.distributed.rows import map_chunks
from mofkit.screening.candidates import candidates
from mofkit.screening.contrast import Contrast, check_plot
from mofkit.screening.nets import NetPredictor
from mofkit.screening.polymorphs import Polymorphs
from mofkit.screening.properties import PropertyPredictor
from mofkit.screening.ranking import Ranking
from mofkit.tracking.finding import load
from mofkit_data.errors import InputError


def run(options: Screen) -> Iterator[pa.Table]:
    check_files(options)
    polymorphs = _polymorphs(options)
    count, properties = polymorphs.topology.count, polymorphs.properties
    plot = Path(project.lasting(options.plot).path) if options.plot else None
    if plot:
        check_plot(plot)
        if count < 2:
            raise InputError("--plot sets net against net, so it needs two or more for each candidate")
    chunks = candidates(options, properties.model.feature_names)
    say(f"Ranking by {properties.label}, {'lowest' if options.lowest else 'highest'} first.")
    assumed = f"catenation {options.catenation}" if options.catenation else "no catenation"
    say(f"Assuming {assumed}; --catenation changes that.")
    if properties.minus and not properties.difference:
        say(
            "The model has no validation of this difference, so its interval takes the errors as independent."
        )
    with tempfile.TemporaryDirectory(prefix="mofkit-") as scratch:
        tables = map_chunks(polymorphs, chunks, options.ray)
        ranking = Ranking(tables, polymorphs.schema, Path(scratch) / "results.arrow", options.lowest)
        yield from ranking.tables()
        for line in ranking.agreement():
            say(line)
        if ranking.count and count > 1:
            contrast = Contrast(ranking, count, properties.label)
            say(contrast.summary())
            if plot:
                contrast.plot(plot)


def _polymorphs(options: Screen) -> Polymorphs:
    if options.top < 1 or options.catenation < 0:
        raise InputError("--top must be at least 1, and --catenation at least 0")
    if wrong := next((pair for pair in options.feature if "=" not in pair), None):
        raise InputError(f"--feature takes NAME=VALUE, not {wrong!r}")
    features = dict(pair.split("=", 1) for pair in options.feature)
    properties = PropertyPredictor(
        load(options.model), options.property, options.minus, options.catenation, features
    )
    return Polymorphs(
        NetPredictor(load(options.topology), options.top, options.nets), properties, options.lowest
    )
