"""`mofkit suggest`"""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from itertools import compress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mofkit.commands.files import check_files
from mofkit.config.options import Suggest
from mofkit.data.corpus.preparing import open_corpus
from mofkit.data.corpus.updating.predictions import written_labels
from mofkit.runtime.console import counted, say
from mofkit.runtime.distributed.connection import connect
from mofkit.suggestion.pool import Pool
from mofkit.suggestion.round import Round
from mofkit_data.errors import InputError
from mofkit_data.io.results import check_destination
from mofkit_data.io.table import read_table, same_id


def run(options: Suggest) -> list[pa.Table]:
    check_files(options)
    corpus = open_corpus(options.corpus, None)
    this_round = Round(corpus, options)
    if options.out:
        check_destination(out := Path(options.out).expanduser())
        _check_saved(out, this_round.pool)
    with redirect_stdout(sys.stderr):  # Ray prints its warnings where the results go.
        if options.ray:
            connect()
        picks, target = this_round.picks(), this_round.pool.target

    from mofkit.suggestion.campaign import record_round  # A wrong call need not wait for MLflow.

    number = record_round(corpus, target, options, this_round.figures, picks)
    say(f"Round {number}: " + "\n".join(_summary(target, this_round.figures, picks)))
    table = shlex.quote(options.out or "TABLE")
    say(
        f"Next: write the labels in the column {target}, and run "
        f"mofkit prepare --update --table {table} --out {shlex.quote(options.corpus)}"
    )
    return [picks]


def _check_saved(out: Path, pool: Pool) -> None:
    """The last round's file may hold the only copy of its labels."""
    try:
        table = read_table(out)
    except (InputError, OSError):
        return
    saved = set(compress(pool.ids, pool.labelled))
    if unsaved := [id for id in written_labels(table, pool.target) if same_id(id) not in saved]:
        raise InputError(
            f"{out} has labels that the corpus lacks, such as that of {unsaved[0]}; "
            "add them with `mofkit prepare --update`, or choose another --out"
        )


def _summary(target: str, figures: Mapping[str, float], picks: pa.Table) -> Iterator[str]:
    best = f", and the best is {figures['best']:.4g}" if "best" in figures else ""
    yield f"{target} has {counted(int(figures['labels']), 'label')}{best}."
    among = f"{len(picks):,} of {counted(int(figures['candidates']), 'candidate')}"
    if "mae" not in figures:
        yield f"That is too little to learn from, so these are picked for diversity: {among}."
        return
    yield (
        f"On held-out clusters of them the MAE is {figures['mae']:.3g}, "
        f"against {figures['median_guess_mae']:.3g} for the median guess."
    )
    outside = pc.sum(pc.invert(picks["in_domain"])).as_py()
    yield f"Picked {among}." + f" Out of domain, with untested intervals: {outside:,}." * bool(outside)
