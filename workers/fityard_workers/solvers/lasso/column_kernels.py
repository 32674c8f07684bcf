"""Kernels on compressed sparse columns. Dense ones have every row, and None as their `rows`."""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard_workers.solvers.lasso.kernels import coordinate_minimum

U = np.uint64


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
