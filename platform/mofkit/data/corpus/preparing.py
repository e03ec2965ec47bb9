"""From the sources that `prepare` is given to a corpus."""

import shlex
from functools import partial

from mofkit.config.options import Prepare
from mofkit.data.corpus.destination import check_destination
from mofkit.data.corpus.joining import Sources
from mofkit.data.corpus.parsing import parse
from mofkit.data.corpus.store import DUPLICATES, MANIFEST, REJECTED, Corpus
from mofkit.data.corpus.writing import write_corpus
from mofkit.data.inputs import CORE_MOF
from mofkit.runtime import project
from mofkit.runtime.console import counted, say
from mofkit.runtime.storage import Location


def prepare(options: Prepare) -> Corpus:
    out = project.lasting(options.out)
    check_destination(out, options.overwrite)
    sources = Sources(options)
    parsed = partial(sources.parsed, partial(parse, identify=options.identify))
    manifest = write_corpus(out, parsed, sources.labels, options.overwrite, options.ray or sources.need_ray())
    say(
        f"Prepared {counted(manifest['rows'], 'MOF')} in {options.out}: "
        f"{manifest['with_structure']:,} with a structure, {manifest['with_mofid']:,} with a MOFid."
    )
    if manifest["rejected"] or manifest["duplicates"]:
        say(
            f"Rejected {counted(manifest['rejected'], 'row')} ({REJECTED}) and removed "
            f"{counted(manifest['duplicates'], 'duplicate')} ({DUPLICATES})."
        )
    corpus = shlex.quote(str(options.out))
    if manifest["columns"]:
        say(f"Next: mofkit finetune --corpus {corpus} --target COLUMN --name NAME")
    else:
        say(f"Next: mofkit suggest --corpus {corpus} --target NAME, or mofkit pretrain --corpus {corpus}")
    return Corpus(out.uri)


def open_corpus(name: str, storage: str | None) -> Corpus:
    """The corpus that `--corpus` names. CoRE MOF is prepared on first use."""
    home = project.storage(storage)
    if name == CORE_MOF:
        name = (home / ".corpora" / CORE_MOF).uri
        if not (Location(name) / MANIFEST).exists():
            prepare(Prepare(cifs=[CORE_MOF], out=name))
    return Corpus(name, spare_views=home / ".views")
