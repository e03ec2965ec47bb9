"""From the sources that `prepare` is given to a corpus."""

import shlex
from collections.abc import Iterator
from functools import partial

from mofkit.config.options import Prepare
from mofkit.data.corpus.destination import check_destination
from mofkit.data.corpus.joining import Sources
from mofkit.data.corpus.parsing import parse
from mofkit.data.corpus.store import DUPLICATES, MANIFEST, REJECTED, Corpus
from mofkit.data.corpus.writing import write_corpus
from mofkit.data.inputs import CORE_MOF
from mofkit.runtime import project
from mofkit.runtime.console import counted, progress, say
from mofkit.runtime.distributed.connection import ray_at_hand
from mofkit.runtime.distributed.parts import Part
from mofkit.runtime.distributed.rows import FEW_STRUCTURES, Writers, needs_ray
from mofkit.runtime.storage import Location


def prepare(options: Prepare) -> Corpus:
    out = project.lasting(options.out)
    check_destination(out, options.overwrite)
    sources = Sources(options)
    on_ray = options.ray or ray_at_hand() or needs_ray(*sources.size(FEW_STRUCTURES + 1))
    manifest = write_corpus(
        out, partial(_parsed, sources, options.identify), sources.labels, options.overwrite, on_ray
    )
    say(
        f"Prepared {counted(manifest['rows'], 'MOF')} in {options.out}: "
        f"{manifest['with_structure']:,} with a structure, {manifest['with_mofid']:,} with a MOFid.\n"
        f"Rejected {counted(manifest['rejected'], 'row')} ({REJECTED}) and removed "
        f"{counted(manifest['duplicates'], 'duplicate')} ({DUPLICATES})."
    )
    corpus = shlex.quote(str(options.out))
    if manifest["columns"]:
        say(f"Next: mofkit finetune --corpus {corpus} --target COLUMN --name NAME")
    else:
        say(f"Next: mofkit pretrain --corpus {corpus} --name twins")
    return Corpus(out.uri)


def _parsed(sources: Sources, identify: bool, writers: Writers) -> Iterator[Part]:
    with progress("Preparing", len(sources.table) if sources.table else None) as bar:
        for part in sources.parts(partial(parse, identify=identify), writers):
            bar.update(len(part))
            yield part


def open_corpus(name: str, storage: str | None) -> Corpus:
    """The corpus that `--corpus` names. CoRE MOF is prepared on first use."""
    home = project.storage(storage)
    if name == CORE_MOF:
        name = (home / ".corpora" / CORE_MOF).uri
        if not (Location(name) / MANIFEST).exists():
            prepare(Prepare(cifs=[CORE_MOF], out=name))
    return Corpus(name, spare_views=home / ".views")
