"""Bringing columns to a common scale: their means and spreads (population standard deviations).

A spread that is only rounding error counts as none, or a constant column would be magnified into
noise. There are three estimators, because their callers hold different things:

- `moments.moments_of` takes a table's columns with their gaps, when its encoder is fitted.
- `spread_from_moments` takes moments that a linear solver has summed anyway, and reads no rows.
- `scaling_of` takes a whole design, in one pass, and keeps sparse columns sparse.

They round differently, and a model's last digits depend on that, so none can stand for another.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.compiled import inline, lean_kernel
from fityard.data.matrix import Encoded, width_of
from fityard.features.rows import sparse_slabs

# A spread this small, as a share of the size of a column's values, is rounding error.
ROUNDING = 4 * np.finfo(np.float64).eps
LEAST_SPREAD = 1e-290  # the inverse of a smaller one could overflow
COUNT, PIVOT, UNIT, SUM, SQUARES = range(5)  # what `_add` keeps of a column


def spread_from_moments(mean: Array, variance: Array) -> Array:
    """Return each column's spread, with 0 for a constant one. All arrays are (columns,)."""
    spread: Array = np.sqrt(np.maximum(variance, 0))
    spread[spread <= ROUNDING * np.abs(mean)] = 0
    return spread


def inverse_of(spread: Array) -> Array:
    """Return 1 / spread, with 0 for a constant column."""
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)


class ColumnScaling(NamedTuple):
    """A scaled value is (x - shift) / spread. A constant column has spread 0, and becomes 0."""

    shift: Array  # (columns,)
    spread: Array  # (columns,)

    @property
    def factor(self) -> Array:
        """What x - shift is multiplied by."""
        return inverse_of(self.spread)


def scaling_of(X: Encoded, rows: Array, centre_all: bool = False) -> ColumnScaling:
    """Measure the scaling of each column of X over `rows`.

    A column that is mostly non-zero is standardised, and with `centre_all` every column is. Any
    other is divided by the root mean square of its non-zero values. That keeps sparse rows sparse,
    and leaves a rare indicator at 1, where standardising would make it huge.
    """
    totals = np.zeros((width_of(X), 5))
    if isinstance(X, np.ndarray):
        _add_dense(frozen(X), frozen(rows), totals)
    else:
        for slab in sparse_slabs(X, rows):
            _add_sparse(*slab.X.arrays, frozen(slab.own_rows), totals)
    count, pivot, unit, sums, squares = totals.T
    unit, share = np.where(count > 0, unit, 1), count / len(rows)
    # First come the moments of the non-zero values, in units. `_add` has halved their distances.
    offset = 2 * sums / np.maximum(count, 1)
    mean = pivot / unit + offset
    variance = (4 * squares / np.maximum(count, 1) - offset**2).clip(min=0)
    centred = centre_all | (2 * count > len(rows))
    with_zeros = share * (variance + (1 - share) * mean**2)
    spread = np.sqrt(np.where(centred, with_zeros, variance + mean**2)) * unit
    spread[spread < np.maximum(ROUNDING * unit, LEAST_SPREAD)] = 0
    return ColumnScaling(np.where(centred, share * mean * unit, 0), spread)


@inline
def _add(totals: Array, column: int, value: float) -> None:
    """Count a value into its column's line of `totals`, unless it is zero.

    The sums are of half the distance from the column's first such value, in units of its largest.
    So nothing overflows, and a small spread on a large offset is not lost.
    """
    if value == 0:
        return
    if abs(value) > totals[column, UNIT]:
        if totals[column, COUNT] == 0:
            totals[column, PIVOT] = value
        ratio = totals[column, UNIT] / abs(value)
        totals[column, SUM] *= ratio
        totals[column, SQUARES] *= ratio * ratio
        totals[column, UNIT] = abs(value)
    distance = (value / 2 - totals[column, PIVOT] / 2) / totals[column, UNIT]
    totals[column, COUNT] += 1
    totals[column, SUM] += distance
    totals[column, SQUARES] += distance * distance


@lean_kernel
def _add_dense(X: Array, rows: Array, totals: Array) -> None:
    for row in rows:
        for column in range(X.shape[1]):
            _add(totals, column, X[row, column])


@lean_kernel
def _add_sparse(
    indptr: Array, indices: Array, values: Array | None, rows: Array, totals: Array
) -> None:
    for row in rows:
        for entry in range(indptr[row], indptr[row + 1]):
            _add(totals, indices[entry], 1.0 if values is None else values[entry])
