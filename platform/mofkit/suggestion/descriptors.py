"""A corpus's MOFs as the surrogate sees them, from one cached view."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit_data.view_spec import ViewSpec

# Of a fingerprint's counts, and of the elements, so many get a weight of their own.
MOST_COUNTS, MOST_TRAITS = 192, 24
# A pressure or a temperature matters about as much as all the other numbers together.
CONDITION_WEIGHT = 12


@dataclass(frozen=True)
class Descriptors:
    numbers: np.ndarray
    """(rows, numbers), each of about unit spread."""
    fragments: sparse.csr_array
    """(rows, fragments): one where the MOF has that atomic environment."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: np.ndarray | slice) -> "Descriptors":
        return Descriptors(self.numbers[rows], self.fragments[rows])

    def likeness(self, others: "Descriptors") -> np.ndarray:
        """(rows, others): the Tanimoto similarity of their fragments."""
        used = np.unique(others.fragments.indices)
        shared = self.fragments[:, used] @ others.fragments[:, used].T.toarray()
        sizes, other_sizes = (np.diff(one.fragments.indptr).astype(np.float32) for one in (self, others))
        return shared / np.maximum(sizes[:, None] + other_sizes - shared, 1)


def has_structures(corpus: Corpus) -> bool:
    return 2 * corpus.manifest["with_structure"] >= len(corpus)


def viewed(corpus: Corpus) -> pa.Table:
    """The pores of every row, or the fingerprints if most rows have only a MOFid."""
    reading = ViewSpec("pores" if has_structures(corpus) else "fingerprint")
    return pa.concat_tables(cached_view(corpus, reading).shards(*reading.schema.names))


def descriptors(rows: pa.Table, conditions: np.ndarray) -> Descriptors:
    """`rows` are of that view, and none has an error. `conditions` are standardised."""
    conditions = CONDITION_WEIGHT * conditions.astype(np.float32)
    if "pores" in rows.column_names:
        pores = pc.list_flatten(rows["pores"]).to_numpy().reshape(len(rows), -1)
        numbers = np.hstack([_standardised(pores), _widest(_matrix(rows["traits"]), MOST_TRAITS), conditions])
        return Descriptors(numbers, _matrix(rows["environments"]))
    counts = _matrix(rows["index"], np.arcsinh(pc.list_flatten(rows["value"]).to_numpy()))
    numbers = np.hstack([_standardised(_widest(counts, MOST_COUNTS)), conditions])
    return Descriptors(numbers, _matrix(rows["index"]))


def _matrix(lists: pa.ChunkedArray, values: np.ndarray | None = None) -> sparse.csr_array:
    columns = pc.list_flatten(lists).combine_chunks().dictionary_encode()
    starts = np.concatenate([[0], pc.list_value_length(lists).to_numpy().cumsum()])
    values = np.ones(len(columns), np.float32) if values is None else values
    return sparse.csr_array(
        (values, columns.indices.to_numpy(), starts), (len(lists), len(columns.dictionary))
    )


def _widest(matrix: sparse.csr_array, count: int) -> np.ndarray:
    """The columns that vary most."""
    variances = matrix.power(2).mean(0) - matrix.mean(0) ** 2
    chosen = matrix[:, np.argsort(-variances, kind="stable")[:count]].toarray()
    return chosen - chosen.mean(0)


def _standardised(numbers: np.ndarray) -> np.ndarray:
    """A number that hardly varies in this corpus is not blown up."""
    return (numbers - numbers.mean(0)) / np.maximum(numbers.std(0), 0.3)
