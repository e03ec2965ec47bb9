"""`mofkit describe`"""

from functools import partial

from mofkit.commands.structures import row_for_each
from mofkit.config.options import Describe
from mofkit.data.outputs import Results
from mofkit_data.views.description import FIELDS, describe


def run(options: Describe) -> Results:
    return row_for_each(options, partial(describe, probe=options.probe), FIELDS)
