"""Splitting (x − average) · weights by input column. Every method of explaining has such a step."""

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.blocks import Blocks
from fityard.data.compiled import inline, kernel
from fityard.data.matrix import Encoded, SparseRows, as_sparse
from fityard.explanations.columns import NOWHERE, Columns
from fityard.features.rows import take_rows

U = np.uint64
UNMIXED = frozen(np.empty((0, 0)))


def compressed(X: Encoded, rows: Array) -> SparseRows:
    """Copy some rows of any form to sparse rows of float64."""
    if isinstance(X, Blocks):
        return X.sparse(rows)
    if isinstance(X, np.ndarray):
        return as_sparse(X.take(rows, axis=0).astype(np.float64, copy=False))
    own = take_rows(X, rows)
    return SparseRows(own.indptr, own.indices, own.data, X.width)


def with_values(X: SparseRows) -> tuple[Array, Array, Array]:
    """Return the three arrays of rows that `compressed` gave."""
    assert X.values is not None
    return X.indptr, X.indices, X.values


class Products:
    """Multiplies rows by (features, outputs) `weights`, and sums within each input column."""

    def __init__(self, columns: Columns, weights: Array) -> None:
        self._columns, self.weights = columns, frozen(weights.astype(np.float64, copy=False))
        features = np.flatnonzero(columns.average)
        centres = np.zeros((len(columns.fixed), weights.shape[1]))  # the average row's products
        products = columns.average[features, None] * self.weights[features]
        np.add.at(centres, columns.slots[features], products)
        self._centres = frozen(centres)
        self.at_average: Array = centres.sum(axis=0)  # (outputs,)

    def of(self, X: SparseRows, chosen: Array, mix: Array = UNMIXED) -> tuple[Array, Array]:
        """Return the `effects` and `others` of `Parts`, for all rows of X.

        A row takes the output that (rows,) `chosen` names, or else all, by (rows, outputs) `mix`.
        """
        extra = X.longest if self._columns.names is None else 0
        effects = np.zeros((len(X), len(self._centres) + extra))
        others = np.full((len(X), extra), NOWHERE, np.int32)
        model = self._columns.slots, self.weights, self._centres
        _split(*with_values(X), *model, frozen(chosen), frozen(mix), effects, others)
        return effects, others


@inline
def _slope(weights: Array, line: U | int, output: U, mix: Array, row: int) -> float:
    if not len(mix):
        return float(weights[line, output])
    total = 0.0
    for k in range(U(mix.shape[1])):
        total += weights[line, k] * mix[U(row), k]
    return total


@kernel
def _split(
    indptr: Array,
    indices: Array,
    values: Array,
    slots: Array,
    weights: Array,
    centres: Array,
    chosen: Array,
    mix: Array,
    effects: Array,
    others: Array,
) -> None:
    """See `Products.of`. `centres` is (fixed slots, outputs), and `effects` starts as zeros."""
    for row in range(len(effects)):
        output, extra = U(chosen[row]), 0
        for slot in range(U(len(centres))):
            effects[U(row), slot] = -_slope(centres, slot, output, mix, row)
        for k in range(indptr[row], indptr[row + 1]):
            feature = U(indices[k])
            place = int(slots[feature])
            if place == NOWHERE:
                others[row, extra], place = feature, len(centres) + extra
                extra += 1
            effects[U(row), U(place)] += values[k] * _slope(weights, feature, output, mix, row)
