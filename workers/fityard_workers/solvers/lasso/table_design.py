"""The columns of a table for a generalized linear model, at the cost of its cells.

Numbers are dense columns. Levels are read from the table's codes, and are not centred. A code of
-1 indexes the last entry of an array, which is that of the ones, so it needs no test of its own.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fityard.data.arrays import Array, frozen, scratch_array
from fityard.data.blocks import NUMBER, Blocks
from fityard.data.compiled import kernel
from fityard_workers.solvers.lasso.dense_columns import add_dense, dense_products, dot_dense
from fityard_workers.solvers.lasso.design import Compressed, Design, dense_with_ones
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

U = np.uint64


class TableDesign(Design):
    """The columns of a table of numbers and categories. `weight` is for `data.rows`."""

    def __init__(self, X: Blocks, data: Regression, weight: Array | None, outputs: int) -> None:
        super().__init__(data, outputs)
        numbers = X.spans_of(NUMBER)[:, 0]
        self._dense, of_numbers = dense_with_ones(X.numbers, replace(data, X=X.numbers), weight)
        self._place = np.full(self.width, -1)  # in `_dense`, or -1 for a level
        self._place[np.append(numbers, X.width)] = np.arange(len(numbers) + 1)
        self._codes = frozen(X.codes), frozen(data.rows)
        self.entries = self._dense.size + self.rows * X.codes.shape[1]

        self._counts = shares = _level_sums(*self._codes, np.ones(self.rows), self.width)
        total = float(self.rows)
        if weight is not None:
            shares, total = _level_sums(*self._codes, weight, self.width), weight.sum()
        # Rounding must not make a level that every row has seem to vary.
        mean = np.where(self._counts == self.rows, 1.0, np.minimum(shares / total, 1))[:-1]
        self.scaling = Scaling.of(data, mean, mean * (1 - mean), 0.0)
        for name in ("centre", "factor", "spread"):
            getattr(self.scaling, name)[numbers] = getattr(of_numbers, name)
        self._factor = self.scaling.factor

    def _parted(self, columns: Array) -> tuple[Array, Array, Array]:
        """Return which `columns` are dense, their places in `_dense`, and the other columns."""
        places = self._place[columns]
        is_dense = places >= 0
        return is_dense, places[is_dense], columns[~is_dense]

    def add(self, columns: Array, w: Array, vector: Array) -> None:
        is_dense, places, levels = self._parted(columns)
        add_dense(self._dense, places, w[is_dense], vector)
        if len(levels):
            effects = np.zeros(self.width)
            effects[levels] = w[~is_dense] * self._factor[levels]
            _add_effects(*self._codes, effects, vector)

    def dot(self, columns: Array, vector: Array) -> Array:
        is_dense, places, levels = self._parted(columns)
        products = np.empty(len(columns))
        products[is_dense] = dot_dense(self._dense, places, vector[None], 0)[0]
        if len(levels):
            sums = _level_sums(*self._codes, vector, self.width)
            products[~is_dense] = sums[levels] * self._factor[levels]
        return products

    def products(self, left: Array, right: Array, weights: Array) -> Array:
        left_dense, left_places, left_levels = self._parted(left)
        right_dense, right_places, right_levels = self._parted(right)
        total = np.empty((len(left), len(right)))
        with_levels, with_dense = self._of_levels(left_levels, right_levels, right_places, weights)
        total[np.ix_(~left_dense, ~right_dense)] = with_levels
        total[np.ix_(~left_dense, right_dense)] = with_dense
        if len(left_places):
            if not np.array_equal(left, right):
                _, with_dense = self._of_levels(right_levels, left[:0], left_places, weights)
            total[np.ix_(left_dense, ~right_dense)] = with_dense.T
            block = dense_products(self._dense, left_places, right_places, weights)
            total[np.ix_(left_dense, right_dense)] = block
        return total

    def _of_levels(
        self, levels: Array, others: Array, places: Array, weights: Array
    ) -> tuple[Array, Array]:
        """Return the products of `levels` with the levels `others`, and with dense `places`."""
        pairs, sums = np.zeros((len(levels), len(others))), np.zeros((len(levels), len(places)))
        if len(levels):
            positions = np.full((2, self.width), -1)
            positions[0, levels], positions[1, others] = range(len(levels)), range(len(others))
            _level_products(*self._codes, weights, positions, self._dense, places, pairs, sums)
        factor = self._factor[levels, None]
        return pairs * factor * self._factor[others], sums * factor

    @cached_property
    def arrays(self) -> Compressed:
        """They are built only once a working set is too large for a Hessian."""
        sizes = np.where(self._place >= 0, self.rows, self._counts.astype(np.int64))
        starts = np.append(0, np.cumsum(sizes))
        rows, values = (scratch_array(int(starts[-1]), kind) for kind in (np.uint32, np.float64))
        for j in np.flatnonzero(self._place >= 0):
            span = slice(starts[j], starts[j + 1])
            rows[span], values[span] = np.arange(self.rows), self._dense[self._place[j]]
        _list_levels(*self._codes, self._factor, starts.copy(), rows, values)
        return starts, rows, values


@kernel
def _add_effects(codes: Array, rows: Array, effects: Array, vector: Array) -> None:
    """Add the `effects` of each row's levels to the (len(rows),) `vector`."""
    for i in range(len(rows)):
        row, total = U(rows[i]), 0.0
        for k in range(U(codes.shape[1])):
            total += effects[codes[row, k]]
        vector[i] += total


@kernel
def _level_sums(codes: Array, rows: Array, vector: Array, width: int) -> Array:
    """Return (width,): the sum of the (len(rows),) `vector` over the rows of each level."""
    sums = np.zeros(width)
    for i in range(len(rows)):
        row, value = U(rows[i]), vector[i]
        for k in range(U(codes.shape[1])):
            sums[codes[row, k]] += value
    return sums


@kernel
def _level_products(
    codes: Array,
    rows: Array,
    weights: Array,
    positions: Array,
    dense: Array,
    places: Array,
    pairs: Array,
    sums: Array,
) -> None:
    """Add up weighted counts of pairs of levels, and weighted sums of `dense[places]` by level.

    `positions` is (2, width): each level's row in `pairs` and `sums`, and its column in `pairs`.
    A level that has none has -1.
    """
    for i in range(len(rows)):
        row, weight = U(rows[i]), weights[i]
        for k in range(U(codes.shape[1])):
            a = positions[0, codes[row, k]]
            if a >= 0:
                for other in range(U(codes.shape[1])):
                    b = positions[1, codes[row, other]]
                    if b >= 0:
                        pairs[U(a), U(b)] += weight
                for j in range(U(len(places))):
                    sums[U(a), j] += weight * dense[U(places[j]), i]


@kernel
def _list_levels(
    codes: Array, rows: Array, factor: Array, following: Array, listed: Array, values: Array
) -> None:
    """Write each level's rows and values from `following[level]` on, which moves along."""
    for i in range(len(rows)):
        for level in codes[rows[i]]:
            if level >= 0:
                listed[following[level]], values[following[level]] = i, factor[level]
                following[level] += 1
