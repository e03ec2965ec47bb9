"""`mofkit prepare`"""

from mofkit.commands.files import check_files
from mofkit.config.options import Prepare
from mofkit.data.corpus.preparing import prepare
from mofkit.data.corpus.store import Corpus
from mofkit.data.corpus.updating.update import update


def run(options: Prepare) -> Corpus:
    check_files(options)
    return update(options) if options.update else prepare(options)
