"""Columns to a common scale, and a network on that scale back to the user's units."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.matrix import Design, SparseRows
from fityard.features.rows import take_rows
from fityard_workers.solvers.mlp.network import Layers

PIECE_CELLS = 1 << 16
# A spread this small, beside the column's largest value or at all, is rounding error.
LEAST_RELATIVE, LEAST_SPREAD = 4 * np.finfo(np.float64).eps, 1e-290


class Scaling(NamedTuple):
    """A scaled value is (x - shift) / spread. A constant column has spread 0, and becomes 0."""

    shift: Array
    spread: Array

    @property
    def factor(self) -> Array:
        return np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)


def _pieces(X: Design, rows: Array) -> Iterator[tuple[Array, Any]]:
    """Yield values with their columns: a block with a slice of all, or entries with one each."""
    if isinstance(X, SparseRows):
        for part in np.array_split(rows, 1 + len(X.indices) // PIECE_CELLS):
            piece = take_rows(X, part)
            yield piece.data, piece.indices
    else:
        for part in np.array_split(rows, min(len(rows), 1 + X.size // PIECE_CELLS)):
            yield X[part].astype(np.float64, copy=False), slice(None)


def _gather(operation: np.ufunc, totals: Array, values: Array, columns: Any) -> None:
    if isinstance(columns, slice):
        operation(totals, operation.reduce(values, axis=0), out=totals)
    else:
        operation.at(totals, columns, values.astype(totals.dtype, copy=False))


def scaling_of(X: Design, rows: Array, centre_all: bool = False) -> Scaling:
    """Standardise each column that is mostly non-zero.

    Any other is divided by the root mean square of its non-zero values. That keeps sparse rows
    sparse, and leaves a rare indicator at 1, where standardising would make it huge.
    """
    width = X.width if isinstance(X, SparseRows) else X.shape[1]
    count, high, low = np.zeros(width), np.full(width, -np.inf), np.full(width, np.inf)
    for values, columns in _pieces(X, rows):
        _gather(np.add, count, values != 0, columns)
        _gather(np.maximum, high, values, columns)
        _gather(np.minimum, low, values, columns)
    # Sums run in units of the largest value and from the middle of a full column's range, so
    # that squares neither overflow nor lose a small spread on a large offset.
    unit = np.where(count > 0, np.maximum(high, -low), 1)
    middle = np.where(count == len(rows), high, 0) / 2 + np.where(count == len(rows), low, 0) / 2
    sums, squares = np.zeros(width), np.zeros(width)
    for values, columns in _pieces(X, rows):
        values -= middle[columns]
        values /= unit[columns]
        _gather(np.add, sums, values, columns)
        _gather(np.add, squares, np.square(values, out=values), columns)
    mean, centred = sums / len(rows), centre_all | (2 * count > len(rows))
    variance = np.where(centred, squares / len(rows) - mean**2, squares / np.maximum(count, 1))
    spread = np.sqrt(variance.clip(min=0)) * unit
    spread[spread < np.maximum(LEAST_RELATIVE * unit, LEAST_SPREAD)] = 0
    return Scaling(np.where(centred, middle + mean * unit, 0), spread)


def in_user_units(layers: Layers, inputs: Scaling, targets: Scaling | None) -> Layers:
    """Fold the scalings into a copy of the first and last layers. Large offsets need float64."""
    folded = [(weights.astype(np.float64), bias.astype(np.float64)) for weights, bias in layers]
    weights, bias = folded[0]
    weights *= inputs.factor[:, None]
    shifted = np.flatnonzero(inputs.shift)
    bias -= (inputs.shift[shifted, None] * weights[shifted]).sum(axis=0)
    if targets is not None:
        weights, bias = folded[-1]
        weights *= targets.spread
        bias *= targets.spread
        bias += targets.shift
    return folded
