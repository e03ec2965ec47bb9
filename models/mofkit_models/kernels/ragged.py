"""Arrow list columns as flat tensors, with no loop over rows."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor


def lengths(column: pa.ListArray) -> np.ndarray:
    return np.diff(column.offsets.to_numpy()).astype(np.int64)


def starts(counts: np.ndarray) -> np.ndarray:
    """Where each run begins when runs of these lengths are laid end to end."""
    return np.cumsum(counts) - counts


def owners(counts: np.ndarray) -> np.ndarray:
    """For each item, the number of its run."""
    return np.repeat(np.arange(len(counts)), counts)


def positions(counts: np.ndarray) -> np.ndarray:
    """For each item, its place within its run."""
    return np.arange(counts.sum()) - np.repeat(starts(counts), counts)


def values(column: pa.ListArray, dtype: type | None = None) -> Tensor:
    """The items of all rows. A copy, since Arrow's memory is read-only."""
    return torch.from_numpy(np.array(column.flatten().to_numpy(), dtype=dtype))


def indices(column: pa.ListArray, counts: np.ndarray) -> Tensor:
    """Indices into each row's own items, as indices into the batch's. Row i has `counts[i]` items."""
    return torch.from_numpy(column.flatten().to_numpy() + np.repeat(starts(counts), lengths(column)))
