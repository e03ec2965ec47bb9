"""Balance a corpus whose sources differ in size and variety, without knowing each row's source."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.corpus.cached_view import CachedView

_OTHER_TRAIT = r",token [^,]*"


def chances(views: Sequence[CachedView], rows: np.ndarray, family_rows: int) -> np.ndarray:
    """Each row's chance to be in an epoch. A family is the rows with the same elements and net."""
    traits = [pa.concat_tables(view.shards("traits"))["traits"].take(rows) for view in views]
    texts = [pc.binary_join(own, ",").fill_null("") for own in traits]
    joined = pc.binary_join_element_wise(*texts, ",").combine_chunks()
    families = pc.replace_substring_regex(joined, _OTHER_TRAIT, "").dictionary_encode().indices.to_numpy()
    return np.minimum(1, family_rows / np.bincount(families)[families])
