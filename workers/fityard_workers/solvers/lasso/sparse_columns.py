"""The training rows of a sparse regression, turned into scaled columns.

The columns are scratch arrays, and nothing here copies them, so they may be larger than memory.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.compiled import kernel
from fityard.data.sparse import SparseRows
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

U = np.uint64
PIECE_ENTRIES = 1 << 20


class SparseColumns(NamedTuple):
    """Compressed sparse columns. Column j has the entries from `starts[j]` to `starts[j + 1]`."""

    starts: Array
    rows: Array  # uint32: each entry's position among the training rows, ascending in a column
    values: Array


def scaled_columns(X: SparseRows, data: Regression, y_mean: float) -> tuple[SparseColumns, Scaling]:
    """Return the columns of the training rows, scaled but not centred, and their scaling."""
    rows = data.rows
    starts = np.append(0, np.cumsum(_column_sizes(X.indptr, X.indices, rows, X.width)))
    size = int(starts[-1])
    columns = SparseColumns(starts, scratch_array(size, np.uint32), scratch_array(size, data.dtype))
    origin, offset, squares = _moments(*X.arrays, data.relative_weight, rows, starts)
    scaling = Scaling.of(data, origin + offset, squares - offset**2, y_mean)
    shift = origin if data.intercept else np.zeros(X.width)
    _transpose(*X.arrays, rows, shift, scaling.factor, columns)
    return columns, scaling


def pieces_of(columns: SparseColumns, chosen: Array, times: Array) -> Iterator[csr_array]:
    """Yield the `chosen` columns as (len(chosen), some rows), multiplied by `times`, (rows,)."""
    entries = int((columns.starts[chosen + 1] - columns.starts[chosen]).sum())
    for span in row_spans(len(times), 1 + len(times) // (1 + entries // PIECE_ENTRIES)):
        arrays = _piece(columns, chosen, times, span.start, span.stop)
        yield csr_array(arrays, shape=(len(chosen), span.stop - span.start))


@kernel
def _column_sizes(indptr: Array, indices: Array, rows: Array, width: int) -> Array:
    sizes = np.zeros(width, np.int64)
    for row in rows:
        for k in range(indptr[row], indptr[row + 1]):
            sizes[indices[k]] += 1
    return sizes


@kernel
def _moments(
    indptr: Array,
    indices: Array,
    values: Array | None,
    weight: Array | None,
    rows: Array,
    starts: Array,
) -> tuple[Array, Array, Array]:
    """Return an origin for each column, and the weighted mean and mean square about it.

    Only a column without gaps can have an offset that dwarfs its spread. Its origin is its first
    value, and that of any other column is zero.
    """
    origin, sums, squares = np.zeros((3, len(starts) - 1))
    for k in range(indptr[rows[0]], indptr[rows[0] + 1]):
        if starts[indices[k] + 1] - starts[indices[k]] == len(rows):
            origin[indices[k]] = 1.0 if values is None else values[k]
    total = 0.0
    for row in rows:
        times = 1.0 if weight is None else weight[row]
        total += times
        for k in range(indptr[row], indptr[row + 1]):
            value = (1.0 if values is None else values[k]) - origin[indices[k]]
            sums[indices[k]] += times * value
            squares[indices[k]] += times * value * value
    return origin, sums / total, squares / total


@kernel
def _transpose(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    shift: Array,
    factor: Array,
    columns: SparseColumns,
) -> None:
    """Fill `columns` with (value - shift) × factor for the entries of `rows`."""
    following = columns.starts.copy()
    for position, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            j, value = indices[k], 1.0 if values is None else values[k]
            columns.rows[following[j]] = position
            columns.values[following[j]] = (value - shift[j]) * factor[j]
            following[j] += 1


@kernel
def _piece(
    columns: SparseColumns, chosen: Array, times: Array, first: int, stop: int
) -> tuple[Array, Array, Array]:
    """Return SciPy's three arrays for the `chosen` columns, in the rows first..stop-1."""
    starts, rows, values = columns
    begins, indptr = np.empty(len(chosen), np.int64), np.zeros(len(chosen) + 1, np.int32)
    for a, j in enumerate(chosen):
        own = rows[starts[j] : starts[j + 1]]
        skipped = np.searchsorted(own, first)
        begins[a] = starts[j] + skipped
        indptr[a + 1] = indptr[a] + np.searchsorted(own, stop) - skipped
    indices, kept = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
    for a in range(len(chosen)):
        for at in range(indptr[a], indptr[a + 1]):
            k = U(begins[a] + at - indptr[a])
            indices[at], kept[at] = rows[k] - first, values[k] * times[rows[k]]
    return kept, indices, indptr


@kernel
def correlate(columns: SparseColumns, chosen: Array, vector: Array) -> Array:
    """Return the product of each of the `chosen` columns with `vector`, which is (rows,)."""
    starts, rows, values = columns
    products = np.empty(len(chosen))
    for a, j in enumerate(chosen):
        product = 0.0
        for k in range(U(starts[j]), U(starts[j + 1])):
            product += values[k] * vector[rows[k]]
        products[a] = product
    return products


@kernel
def subtract_columns(columns: SparseColumns, chosen: Array, w: Array, vector: Array) -> None:
    """Take `w`, (len(chosen),), times the `chosen` columns from `vector`."""
    starts, rows, values = columns
    for a, j in enumerate(chosen):
        if w[a] != 0:
            for k in range(U(starts[j]), U(starts[j + 1])):
                vector[rows[k]] -= w[a] * values[k]


@kernel
def sum_squares(columns: SparseColumns, train: Array) -> Array:
    """Return each column's sum of squares with the weights `train`, which are (rows,)."""
    starts, rows, values = columns
    squares = np.zeros(len(starts) - 1)
    for j in range(len(squares)):
        for k in range(U(starts[j]), U(starts[j + 1])):
            squares[j] += np.float64(values[k]) ** 2 * train[rows[k]]
    return squares
