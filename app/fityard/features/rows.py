"""Some rows of a sparse matrix, in any order."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows


def take_rows(X: SparseRows, rows: Array) -> Any:
    """Copy rows to a SciPy matrix of float64, and touch no others."""
    starts = X.indptr[rows].astype(np.int64)
    lengths = X.indptr[rows + 1].astype(np.int64) - starts
    indptr = np.append(0, np.cumsum(lengths))
    entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
    values = np.ones(len(entries)) if X.values is None else X.values[entries].astype(np.float64)
    return csr_array((values, X.indices[entries].astype(np.int64), indptr), (len(rows), X.width))
