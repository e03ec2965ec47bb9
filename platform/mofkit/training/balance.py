"""Balance a corpus whose sources differ in size and variety, without knowing each row's source."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.corpus.cached_view import CachedView


def chances(views: Sequence[CachedView], rows: np.ndarray, family_rows: int) -> np.ndarray:
    """Each row's chance to be in an epoch. A family is the rows with the same traits: elements and net."""
    traits = [pa.concat_tables(view.shards("traits"))["traits"].take(rows) for view in views]
    texts = [pc.binary_join(own, ",").fill_null("") for own in traits]
    families = (
        pc.binary_join_element_wise(*texts, ";").combine_chunks().dictionary_encode().indices.to_numpy()
    )
    return np.minimum(1, family_rows / np.bincount(families)[families])
