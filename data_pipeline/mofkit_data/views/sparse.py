"""What the descriptor views share: a sparse vector whose indices mean the same in every data set."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mofkit_data.views.base import Row, View


@dataclass(frozen=True)
class SparseView(View):
    """Indices ascend, and an absent entry means zero."""

    fields = {"index": pa.list_(pa.int32()), "value": pa.list_(pa.float32())}


def sparse_row(index: np.ndarray, value: np.ndarray, traits: list[str]) -> Row:
    kept = value != 0
    return {
        "index": index[kept].astype(np.int32),
        "value": value[kept].astype(np.float32),
        "size": int(kept.sum()),
        "traits": traits,
    }
