"""Some rows of a sparse matrix, in any order."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard.data.matrix import SparseRows


def take_rows(X: SparseRows, rows: Array) -> Any:
    """Copy rows to a SciPy matrix of float64, and touch no others."""
    starts = X.indptr[rows].astype(np.int64)
    lengths = X.indptr[rows + 1].astype(np.int64) - starts
    indptr = np.append(0, np.cumsum(lengths))
    entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
    values = np.ones(len(entries)) if X.values is None else X.values[entries].astype(np.float64)
    return csr_array((values, X.indices[entries].astype(np.int64), indptr), (len(rows), X.width))


def dense_piece(X: SparseRows, rows: Array) -> Array:
    piece = np.zeros((len(rows), X.width))
    _scatter(*X.arrays, rows, piece)
    return piece


@kernel
def _scatter(indptr: Array, indices: Array, values: Array | None, rows: Array, out: Array) -> None:
    for position, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            out[position, indices[k]] = 1.0 if values is None else values[k]
