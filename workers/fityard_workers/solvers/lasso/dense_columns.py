"""Kernels for dense columns, which are held as one (columns, rows) array."""

import numpy as np

from fityard.data.arrays import Array, frozen, row_spans
from fityard.data.compiled import inline, kernel, summing_kernel
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

U = np.uint64
TILE = 64  # a transposition goes by squares of this side, which stay in the cache
PIECE_CELLS = 1 << 18
FEW_COLUMNS, FEW_COLUMNS_ROWS = 32, 2048


def fill_columns(
    columns: Array, X: Array, data: Regression, weight: Array | None, y_mean: float
) -> Scaling:
    """Write the scaled columns of dense rows to `columns`. Return the scaling.

    `weight` has an entry for each of `data.rows`.
    """
    X, rows, origin = frozen(X), frozen(data.rows), data.origin()[:-1].copy()
    offset, squares = _moments(X, rows, weight, origin)
    scaling = Scaling.of(data, origin + offset, squares - offset**2, y_mean)
    _transpose(X, rows, origin, offset if data.intercept else -origin, scaling.factor, columns)
    return scaling


@kernel
def _moments(X: Array, rows: Array, weight: Array | None, origin: Array) -> tuple[Array, Array]:
    """Return each column's weighted mean and mean square about `origin`."""
    sums, squares, total = np.zeros(len(origin)), np.zeros(len(origin)), 0.0
    for position, row in enumerate(rows):
        times, values = 1.0 if weight is None else weight[position], X[row]
        total += times
        for j in range(U(len(origin))):
            value = values[j] - origin[j]
            sums[j] += times * value
            squares[j] += times * value * value
    return sums / total, squares / total


@kernel
def _transpose(
    X: Array, rows: Array, origin: Array, shift: Array, factor: Array, columns: Array
) -> None:
    for left in range(0, len(origin), 8 * TILE):
        for top in range(0, len(rows), TILE):
            for j in range(U(left), U(min(left + 8 * TILE, len(origin)))):
                zero, moved, times = origin[j], shift[j], factor[j]
                for i in range(U(top), U(min(top + TILE, len(rows)))):
                    columns[j, i] = (X[U(rows[i]), j] - zero - moved) * times


@summing_kernel
def add_dense(columns: Array, chosen: Array, w: Array, vector: Array) -> None:
    """Add `w` times the `chosen` columns to the (rows,) `vector`, which is read once for four."""
    fours = len(chosen) // 4 * 4
    for a in range(0, fours, 4):
        p, q, r, s = _four(columns, chosen, a)
        wp, wq, wr, ws = w[a], w[a + 1], w[a + 2], w[a + 3]
        for i in range(U(len(vector))):
            vector[i] += wp * p[i] + wq * q[i] + wr * r[i] + ws * s[i]
    for a in range(fours, len(chosen)):
        times, column = w[a], columns[chosen[a]]
        for i in range(U(len(vector))):
            vector[i] += times * column[i]


@inline
def _four(columns: Array, chosen: Array, a: int) -> tuple[Array, Array, Array, Array]:
    """Return four of the `chosen` columns from place `a` on. The last stands in for any beyond."""
    last = len(chosen) - 1
    second, third, fourth = min(a + 1, last), min(a + 2, last), min(a + 3, last)
    return (
        columns[chosen[a]],
        columns[chosen[second]],
        columns[chosen[third]],
        columns[chosen[fourth]],
    )


@summing_kernel
def dot_dense(columns: Array, chosen: Array, vectors: Array, first: int) -> Array:
    """Return (len(vectors), len(chosen)): the products of `vectors` with the `chosen` columns.

    `vectors` is (a few, some rows), and stands for the rows from `first` on.
    """
    products = np.empty((len(vectors), len(chosen) + 3))
    for a in range(0, len(chosen), 4):
        p, q, r, s = _four(columns, chosen, a)
        for k in range(len(vectors)):  # iterating over the rows would hide that they are contiguous
            vector = vectors[k]
            with_p = with_q = with_r = with_s = 0.0
            for i in range(U(len(vector))):
                value, row = vector[i], U(first) + i
                with_p += value * p[row]
                with_q += value * q[row]
                with_r += value * r[row]
                with_s += value * s[row]
            products[k, a], products[k, a + 1] = with_p, with_q
            products[k, a + 2], products[k, a + 3] = with_r, with_s
    return products[:, : len(chosen)]


def dense_products(columns: Array, left: Array, right: Array, weights: Array) -> Array:
    """Return columns[left] diag(weights) columns[right]'. The (rows,) weights are 0 or more."""
    total, rows = np.zeros((len(left), len(right))), columns.shape[1]
    if len(left) <= FEW_COLUMNS:  # a copy of `right` for BLAS would cost more than the products
        for span in row_spans(rows, FEW_COLUMNS_ROWS):
            total += dot_dense(columns, right, columns[left, span] * weights[span], span.start)
        return total
    same, roots = np.array_equal(left, right), np.sqrt(weights)
    for span in row_spans(rows, max(PIECE_CELLS // max(len(right), 1), 256)):
        block = columns[right, span]
        block *= roots[span]
        # BLAS forms only half of a block's products with itself.
        total += (block if same else columns[left, span] * roots[span]) @ block.T
    return total
