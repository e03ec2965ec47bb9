"""Which rows of a corpus are copies of one MOF."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def structure_groups(summary: pa.Table) -> np.ndarray:
    """Equal for rows with the same structure. A row without a structure is alone."""
    from mofkit_data.crystal.duplicates import duplicate_groups

    groups = np.arange(len(summary))
    rows = np.flatnonzero(summary["key"].is_valid())
    if len(rows):
        vectors = np.concatenate([chunk.flatten() for chunk in summary["vector"].chunks]).reshape(
            len(rows), -1
        )
        formulas = summary["key"].drop_null().combine_chunks().dictionary_encode().indices
        groups[rows] = len(summary) + duplicate_groups(formulas.to_numpy(), vectors)
    return groups


def originals(structures: np.ndarray, labels: pa.Table) -> np.ndarray:
    """For each row the one that stays in its place: itself, unless it is an unlabelled duplicate."""
    labelled = np.zeros(len(labels), bool)
    for column in labels.columns[1:]:
        labelled |= np.asarray(column.is_valid())
    order = np.argsort(~labelled, kind="stable")
    groups, first = np.unique(structures[order], return_index=True)
    return np.where(labelled, np.arange(len(labels)), order[first][np.searchsorted(groups, structures)])


def copy_groups(summary: pa.Table, structures: np.ndarray, *earlier: pa.ChunkedArray) -> np.ndarray:
    """Rows are copies of one MOF if they share an id, a MOFid, a structure or an earlier group."""
    from scipy.sparse import coo_matrix  # Slow to import, and on Ray only one worker needs it.
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(summary))
    links = []
    for values in (summary["id"], summary["mofid"], pa.chunked_array([structures]), *earlier):
        first = pc.index_in(values, values.combine_chunks(), skip_nulls=True)
        links.append(pc.coalesce(first, pa.array(rows, pa.int32())).to_numpy())
    starts, ends = np.tile(rows, len(links)), np.concatenate(links)
    graph = coo_matrix((np.ones(len(ends)), (starts, ends)), (len(rows),) * 2)
    return connected_components(graph, directed=False)[1]
