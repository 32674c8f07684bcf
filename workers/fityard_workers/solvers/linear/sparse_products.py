"""The products of sparse rows' columns, at the cost of each row's pairs of entries."""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard.data.sparse import SparseRows
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.linear.regression import Regression

U = np.uint64


def sparse_products(X: SparseRows, data: Regression, origin: Array, threads: Threads) -> Array:
    """Return each fold's B'WB, (folds, width + 2, width + 2), where W holds the rows' weights.

    B's rows are (x, y) - origin, and 1. `origin` is zero except in columns that are mostly filled,
    so the rows stay sparse.
    """
    parts = np.zeros((len(data.folds), X.width + 2, X.width + 2))
    shifted, weight = np.flatnonzero(origin[:-1]), data.relative_weight

    def add(fold: int) -> None:
        _add_products(*X.arrays, data.y, weight, data.folds[fold], origin, shifted, parts[fold])
        parts[fold] += parts[fold].T - np.diag(parts[fold].diagonal())

    with np.errstate(over="ignore", invalid="ignore"):
        threads.map(add, range(len(parts)))
    return parts


@kernel
def _add_products(
    indptr: Array,
    indices: Array,
    values: Array | None,
    y: Array,
    weight: Array | None,
    rows: Array,
    origin: Array,
    shifted: Array,
    products: Array,
) -> None:
    """Add the product of each pair of a row's entries, on one side of the diagonal or the other."""
    width = len(products) - 2
    columns, entries, held = np.empty(width + 2, U), np.empty(width + 2), np.zeros(width)
    for row in rows:
        size = 0
        for k in range(indptr[row], indptr[row + 1]):
            value = 1.0 if values is None else values[k]
            if origin[indices[k]] == 0:
                columns[size], entries[size] = indices[k], value
                size += 1
            else:
                held[indices[k]] = value
        for column in shifted:
            columns[size], entries[size] = column, held[column] - origin[column]
            held[column] = 0
            size += 1
        columns[size], entries[size] = width, y[row] - origin[width]
        columns[size + 1], entries[size + 1] = width + 1, 1.0
        for a in range(U(size + 2)):
            weighted = entries[a] if weight is None else entries[a] * weight[row]
            for b in range(a + U(1)):
                products[columns[b], columns[a]] += weighted * entries[b]
