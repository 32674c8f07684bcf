"""Splitting (x − average) · weights by input column. Every method of explaining has such a step."""

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.blocks import NUMBER, Blocks
from fityard.data.compiled import inline, lean_kernel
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
        features = columns.averaged
        centres = np.zeros((len(columns.fixed), weights.shape[1]))  # the average row's products
        products = columns.average[features, None] * self.weights[features]
        np.add.at(centres, columns.slots[features], products)
        self._centres = frozen(centres)
        self.at_average: Array = centres.sum(axis=0)  # (outputs,)

    def of(
        self, X: Encoded, rows: Array, chosen: Array, mix: Array = UNMIXED
    ) -> tuple[Array, Array]:
        """Return the `effects` and `others` of `Parts` for some rows.

        A row takes the output that (rows,) `chosen` names, or else all, by (rows, outputs) `mix`.
        """
        columns, extra = self._columns, 0
        if isinstance(X, Blocks) and X.has_words:
            X, rows = X.sparse(rows), np.arange(len(rows))
        if columns.names is None and isinstance(X, SparseRows):
            extra = int((X.indptr[rows + 1] - X.indptr[rows]).max(initial=0))
        elif columns.names is None:
            extra = columns.count - len(columns.fixed)
        effects = np.empty((len(rows), len(columns.fixed) + extra))
        others = np.full((len(rows), extra), NOWHERE, np.int32)
        effects[:, len(columns.fixed) :] = 0
        rest = columns.slots, self.weights, self._centres, frozen(chosen), frozen(mix)
        if isinstance(X, SparseRows):
            _split_sparse(*X.arrays, frozen(rows), *rest, effects, others)
            return effects, others
        if isinstance(X, Blocks):
            cells = X.spans_of(NUMBER)[:, 0], X.numbers, X.codes
        else:
            cells = np.arange(X.shape[1]), X, np.empty((len(X), 0), np.int32)
        features, numbers, codes = map(frozen, cells)
        _split_cells(features, numbers, codes, frozen(rows), *rest, effects, others)
        return effects, others


@inline
def _slope(weights: Array, line: U | int, output: U, mix: Array, row: U | int) -> float:
    if not len(mix):
        return float(weights[line, output])
    total = 0.0
    for k in range(U(mix.shape[1])):
        total += weights[line, k] * mix[row, k]
    return total


@lean_kernel
def _split_sparse(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    slots: Array,
    weights: Array,
    centres: Array,
    chosen: Array,
    mix: Array,
    effects: Array,
    others: Array,
) -> None:
    """See `Products.of`. `centres` is (fixed slots, outputs)."""
    for r in range(U(len(rows))):
        output, extra = U(chosen[r]), 0
        for slot in range(U(len(centres))):
            effects[r, slot] = -_slope(centres, slot, output, mix, r)
        for k in range(indptr[rows[r]], indptr[rows[r] + 1]):
            feature, value = U(indices[k]), 1.0 if values is None else values[k]
            place = int(slots[feature])
            if place == NOWHERE:
                others[r, extra], place = feature, len(centres) + extra
                extra += 1
            effects[r, U(place)] += value * _slope(weights, feature, output, mix, r)


@lean_kernel
def _split_cells(
    features: Array,
    numbers: Array,
    codes: Array,
    rows: Array,
    slots: Array,
    weights: Array,
    centres: Array,
    chosen: Array,
    mix: Array,
    effects: Array,
    others: Array,
) -> None:
    """Do the same for the two arrays of `Blocks`. `features` has that of each number."""
    for r in range(U(len(rows))):
        row, output, extra = U(rows[r]), U(chosen[r]), 0
        for slot in range(U(len(centres))):
            effects[r, slot] = -_slope(centres, slot, output, mix, r)
        for k in range(U(len(features))):
            feature, value = U(features[k]), numbers[row, k]
            place = int(slots[feature])
            if place == NOWHERE:
                if value == 0:  # as in a sparse row
                    continue
                others[r, extra], place = feature, len(centres) + extra
                extra += 1
            effects[r, U(place)] += value * _slope(weights, feature, output, mix, r)
        for k in range(U(codes.shape[1])):
            if codes[row, k] >= 0:
                feature = U(codes[row, k])
                effects[r, U(slots[feature])] += _slope(weights, feature, output, mix, r)
