"""The scaled columns of a generalized linear model, which all its folds share.

The last column is all ones, for the intercept. Coefficients are flat: with `width` columns, output
k has those from k · width on. Large columns are scratch arrays, so they may be larger than memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fityard.data.arrays import Array, scratch_array
from fityard.data.sparse import SparseRows
from fityard_workers.solvers.lasso.column_kernels import add_columns, dot_columns
from fityard_workers.solvers.lasso.dense_columns import (
    add_dense,
    dense_products,
    dot_dense,
    fill_columns,
)
from fityard_workers.solvers.lasso.screen import LEAST_SCREENED, Screen
from fityard_workers.solvers.lasso.sparse_columns import SparseColumns, pieces_of, scaled_columns
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

RESIDENT_CELLS = 1 << 24  # fewer are kept in memory, as mapping a file costs a tenth of a path

Compressed = tuple[Array, Array | None, Array]  # as `column_kernels` takes them


class Design(ABC):
    """A subclass holds the columns in one form, and gives the products of one output."""

    scaling: Scaling
    entries: int  # the values that a pass over all columns reads

    def __init__(self, data: Regression, outputs: int) -> None:
        self.rows, self.width, self.outputs = len(data.rows), data.width + 1, outputs

    @property
    @abstractmethod
    def arrays(self) -> Compressed:
        """The columns one by one, for coordinate descent on the rows."""

    @abstractmethod
    def add(self, columns: Array, w: Array, vector: Array) -> None:
        """Add X[:, columns] w to the (rows,) `vector`."""

    @abstractmethod
    def dot(self, columns: Array, vector: Array) -> Array:
        """Return X[:, columns]' times the (rows,) `vector`."""

    @abstractmethod
    def products(self, left: Array, right: Array, weights: Array) -> Array:
        """Return X[:, left]' diag(weights) X[:, right]. The (rows,) weights are 0 or more."""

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
            self.add(columns, w[span], scores[k])
        return scores

    def correlate(self, chosen: Array, residual: Array) -> Array:
        """Return X'residual for the coefficients `chosen`. `residual` is (outputs, rows)."""
        products = np.empty(len(chosen))
        for k, span, columns in self.by_output(chosen):
            products[span] = self.dot(columns, residual[k])
        return products

    def correlate_all(self, residual: Array, known: Array, values: Array, level: float) -> Array:
        """Return X'residual for all coefficients, given its `values` for those that are `known`.

        An entry whose size is within `level` may be rough.
        """
        others = np.delete(np.arange(self.outputs * self.width), known)
        products = np.empty(self.outputs * self.width)
        products[known], products[others] = values, self.correlate(others, residual)
        return products


def dense_with_ones(X: Array, data: Regression, weight: Array | None) -> tuple[Array, Scaling]:
    """Return the scaled columns of `X` and then the ones, as (columns + 1, rows)."""
    shape = X.shape[1] + 1, len(data.rows)
    resident = shape[0] * shape[1] <= RESIDENT_CELLS
    columns = np.empty(shape) if resident else scratch_array(shape, np.float64)
    columns[-1] = 1
    return columns, fill_columns(columns[:-1], X, data, weight, 0.0)


class DenseDesign(Design):
    """The columns of a dense matrix. With an intercept, they are centred."""

    def __init__(self, X: Array, data: Regression, weight: Array | None, outputs: int) -> None:
        super().__init__(data, outputs)
        self._columns, self.scaling = dense_with_ones(X, data, weight)
        self._screen = Screen(self._columns) if data.width >= LEAST_SCREENED else None
        self._starts, self.entries = np.arange(self.width + 1) * self.rows, self._columns.size

    @property
    def arrays(self) -> Compressed:
        return self._starts, None, self._columns.reshape(-1)

    def add(self, columns: Array, w: Array, vector: Array) -> None:
        add_dense(self._columns, columns, w, vector)

    def dot(self, columns: Array, vector: Array) -> Array:
        return np.asarray(dot_dense(self._columns, columns, vector[None], 0)[0])

    def products(self, left: Array, right: Array, weights: Array) -> Array:
        return dense_products(self._columns, left, right, weights)

    def correlate_all(self, residual: Array, known: Array, values: Array, level: float) -> Array:
        if self._screen is None:
            return super().correlate_all(residual, known, values, level)
        products = np.concatenate([self._screen.correlate(own, level) for own in residual])
        products[known] = values
        return products


class SparseDesign(Design):
    """The columns of a sparse matrix, or of a table with text. They are not centred."""

    def __init__(self, X: SparseRows, data: Regression, outputs: int) -> None:
        super().__init__(data, outputs)
        (starts, rows, values), self.scaling = scaled_columns(X, data, 0.0)
        self._columns = SparseColumns(
            np.append(starts, starts[-1] + self.rows),
            _joined(rows, np.arange(self.rows, dtype=rows.dtype)),
            _joined(values, np.ones(self.rows)),
        )
        self.entries = len(self._columns.values)

    @property
    def arrays(self) -> Compressed:
        return self._columns

    def add(self, columns: Array, w: Array, vector: Array) -> None:
        add_columns(*self._columns, columns, w, vector)

    def dot(self, columns: Array, vector: Array) -> Array:
        return dot_columns(*self._columns, columns, vector)

    def products(self, left: Array, right: Array, weights: Array) -> Array:
        total = np.zeros((len(left), len(right)))
        both = left if np.array_equal(left, right) else np.append(left, right)
        for piece in pieces_of(self._columns, both, np.sqrt(weights)):
            total += (piece[: len(left)] @ piece[-len(right) :].T).toarray()
        return total


def _joined(first: Array, second: Array) -> Array:
    return np.concatenate([first, second], out=scratch_array(len(first) + len(second), first.dtype))
