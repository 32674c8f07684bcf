"""The scaled columns of a generalized linear model, which all its folds share.

The last column is all ones, for the intercept. Coefficients are flat: with `width` columns, output
k has those from k · width on. The columns are scratch arrays, so they may be larger than memory.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.compiled import kernel
from fityard.data.matrix import as_sparse
from fityard_workers.solvers.lasso.column_problems import fill_columns
from fityard_workers.solvers.lasso.kernels import coordinate_minimum
from fityard_workers.solvers.lasso.sparse_columns import SparseColumns, pieces_of, scaled_columns
from fityard_workers.solvers.linear.regression import Regression

U = np.uint64
PIECE_CELLS = 1 << 18


class Design:
    """`arrays` are compressed sparse columns. Dense ones have every row, and None as their rows."""

    def __init__(self, data: Regression, weight: Array | None, outputs: int) -> None:
        self.rows, self.width, self.outputs = len(data.rows), data.width + 1, outputs
        self.arrays: tuple[Array, Array | None, Array]
        if isinstance(data.X, np.ndarray):
            dense = scratch_array((self.width, self.rows), np.float64)
            self.scaling = fill_columns(dense[:-1], data.X, data, weight, 0.0)
            dense[-1] = 1
            self.arrays = np.arange(self.width + 1) * self.rows, None, dense.reshape(-1)
        else:
            (starts, rows, values), self.scaling = scaled_columns(as_sparse(data.X), data, 0.0)
            self.arrays = (
                np.append(starts, starts[-1] + self.rows),
                _joined(rows, np.arange(self.rows, dtype=rows.dtype)),
                _joined(values, np.ones(self.rows)),
            )

    def by_output(self, chosen: Array) -> Iterator[tuple[int, slice, Array]]:
        """Yield each output, its span among the ascending coefficients `chosen`, and columns."""
        bounds = chosen.searchsorted(np.arange(self.outputs + 1) * self.width).tolist()
        for k, (first, stop) in enumerate(pairwise(bounds)):
            if first < stop:
                yield k, slice(first, stop), chosen[first:stop] - k * self.width

    def scores(self, chosen: Array, w: Array) -> Array:
        """Return Xw, (outputs, rows), where only the coefficients `chosen` have the values `w`."""
        scores = np.zeros((self.outputs, self.rows))
        for k, span, columns in self.by_output(chosen):
            add_columns(*self.arrays, columns, w[span], scores[k])
        return scores

    def correlate(self, chosen: Array, residual: Array) -> Array:
        """Return X'residual for the coefficients `chosen`. `residual` is (outputs, rows)."""
        products = np.empty(len(chosen))
        for k, span, columns in self.by_output(chosen):
            products[span] = dot_columns(*self.arrays, columns, residual[k])
        return products

    def products(self, left: Array, right: Array, weights: Array) -> Array:
        """Return X[:, left]' diag(weights) X[:, right]. The (rows,) weights are 0 or more."""
        starts, rows, values = self.arrays
        total, roots = np.zeros((len(left), len(right))), np.sqrt(weights)
        same = np.array_equal(left, right)
        if rows is not None:
            both = left if same else np.append(left, right)
            for piece in pieces_of(SparseColumns(starts, rows, values), both, roots):
                total += (piece[: len(left)] @ piece[-len(right) :].T).toarray()
            return total
        dense = values.reshape(self.width, self.rows)
        for span in row_spans(self.rows, max(PIECE_CELLS // len(right), 256)):
            block = dense[right, span]
            block *= roots[span]
            # BLAS forms only half of a block's products with itself.
            total += (block if same else dense[left, span] * roots[span]) @ block.T
        return total


def _joined(first: Array, second: Array) -> Array:
    return np.concatenate([first, second], out=scratch_array(len(first) + len(second), first.dtype))


@kernel
def _dot(starts: Array, rows: Array | None, values: Array, j: int, vector: Array) -> float:
    if rows is None:
        return float(np.dot(values[starts[j] : starts[j + 1]], vector))
    product = 0.0
    for k in range(U(starts[j]), U(starts[j + 1])):
        product += values[k] * vector[rows[k]]
    return product


@kernel
def dot_columns(
    starts: Array, rows: Array | None, values: Array, columns: Array, vector: Array
) -> Array:
    """Return the product of each of `columns` with the (rows,) `vector`."""
    products = np.empty(len(columns))
    for a, j in enumerate(columns):
        products[a] = _dot(starts, rows, values, j, vector)
    return products


@kernel
def add_columns(
    starts: Array, rows: Array | None, values: Array, columns: Array, w: Array, vector: Array
) -> None:
    """Add `w`, (len(columns),), times `columns` to the (rows,) `vector`."""
    for a, j in enumerate(columns):
        times, first, own = w[a], U(starts[j]), values[starts[j] : starts[j + 1]]
        if times != 0:
            for k in range(U(len(own))):
                vector[k if rows is None else rows[first + k]] += times * own[k]


@kernel
def column_moments(
    starts: Array, rows: Array | None, values: Array, columns: Array, weights: Array
) -> Array:
    """Return (2, len(columns)): the weighted sums of each column and of its squares."""
    moments = np.zeros((2, len(columns)))
    for a, j in enumerate(columns):
        first = U(starts[j])
        for k in range(U(starts[j + 1] - starts[j])):
            weighted = values[first + k] * weights[k if rows is None else rows[first + k]]
            moments[0, a] += weighted
            moments[1, a] += weighted * values[first + k]
    return moments


@kernel
def sweep_columns(
    starts: Array,
    rows: Array | None,
    values: Array,
    columns: Array,
    weights: Array,
    moments: Array,
    centring: float,
    residual: Array,
    w: Array,
    l1: float,
    l2: float,
) -> float:
    """Do one pass of weighted coordinate descent on `w` and the weighted (rows,) `residual`.

    The intercept follows each change, and its whole change is returned. That would touch every
    row, so only the residual's sum is tracked. `centring` is 1 / Σ weights, or 0 for no intercept.
    """
    total = residual.sum()
    for a, j in enumerate(columns):
        mean, first = moments[0, a] * centring, U(starts[j])
        correlation = _dot(starts, rows, values, j, residual) - mean * total
        new = coordinate_minimum(w[a], correlation, moments[1, a] - mean * moments[0, a], l1, l2)
        if new != w[a]:
            change, w[a] = new - w[a], new
            total -= change * moments[0, a]
            for k in range(U(starts[j + 1] - starts[j])):
                row = k if rows is None else rows[first + k]
                residual[row] -= change * values[first + k] * weights[row]
    return float(total * centring)
