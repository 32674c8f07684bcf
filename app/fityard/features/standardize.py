"""Bringing columns to a common scale: their means and spreads (population standard deviations).

A spread that is only rounding error counts as none, or a constant column would be magnified into
noise. There are three estimators, because their callers hold different things:

- `moments.moments_of` takes a table's columns with their gaps, when its encoder is fitted.
- `spread_from_moments` takes moments that a linear solver has summed anyway, and reads no rows.
- `scaling_of` takes a whole design, in two passes, and keeps sparse columns sparse.

They round differently, and a model's last digits depend on that, so none can stand for another.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.matrix import Encoded, width_of
from fityard.features.rows import take_rows

PIECE_CELLS = 1 << 16
# A spread this small, as a share of the size of a column's values, is rounding error.
ROUNDING = 4 * np.finfo(np.float64).eps
LEAST_SPREAD = 1e-290  # the inverse of a smaller one could overflow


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
    width = width_of(X)
    count, high, low = np.zeros(width), np.full(width, -np.inf), np.full(width, np.inf)
    for values, columns in _pieces(X, rows):
        _gather(np.add, count, values != 0, columns)
        _gather(np.maximum, high, values, columns)
        _gather(np.minimum, low, values, columns)
    # Sums run in units of the largest value and from the middle of a full column's range, so
    # that squares neither overflow nor lose a small spread on a large offset.
    unit = np.where(count > 0, np.maximum(high, -low), 1)
    full = count == len(rows)
    middle = np.where(full, high, 0) / 2 + np.where(full, low, 0) / 2
    sums, squares = np.zeros(width), np.zeros(width)
    for values, columns in _pieces(X, rows):
        values -= middle[columns]
        values /= unit[columns]
        _gather(np.add, sums, values, columns)
        _gather(np.add, squares, np.square(values, out=values), columns)
    mean = sums / len(rows)
    centred = centre_all | (2 * count > len(rows))
    variance = np.where(centred, squares / len(rows) - mean**2, squares / np.maximum(count, 1))
    spread = np.sqrt(variance.clip(min=0)) * unit
    spread[spread < np.maximum(ROUNDING * unit, LEAST_SPREAD)] = 0
    return ColumnScaling(np.where(centred, middle + mean * unit, 0), spread)


def _pieces(X: Encoded, rows: Array) -> Iterator[tuple[Array, Any]]:
    """Yield values with their columns: a block with a slice of all, or entries with one each."""
    if not isinstance(X, np.ndarray):
        for part in np.array_split(rows, 1 + X.entries // PIECE_CELLS):
            piece = take_rows(X, part)
            yield piece.data, piece.indices
    else:
        for part in np.array_split(rows, min(len(rows), 1 + X.size // PIECE_CELLS)):
            yield X[part].astype(np.float64, copy=False), slice(None)


def _gather(operation: np.ufunc, totals: Array, values: Array, columns: Any) -> None:
    """Fold a piece from `_pieces` into `totals`, (columns,), by `operation`."""
    if isinstance(columns, slice):
        operation(totals, operation.reduce(values, axis=0), out=totals)
    else:
        operation.at(totals, columns, values.astype(totals.dtype, copy=False))
