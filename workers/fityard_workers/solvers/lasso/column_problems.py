"""The Lasso problems of wide data, held as columns that all folds share.

Only a working set's block of the Gram matrix is ever formed.
"""

from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, scratch_array, taken
from fityard.data.matrix import as_sparse
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso import kernels, sparse_columns
from fityard_workers.solvers.lasso.blocks import Block, GramBlock
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.dense_columns import add_dense, dot_dense, fill_columns
from fityard_workers.solvers.lasso.problem import DirectProblem, LassoProblem
from fityard_workers.solvers.lasso.screen import LEAST_SCREENED, Screen
from fityard_workers.solvers.lasso.sparse_columns import SparseColumns
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

MAX_SPARSE_BLOCK = 1000
PIECE_CELLS = 1 << 20


class Rows(NamedTuple):
    """How one problem sees the training rows. Each array is (rows,)."""

    y: Array
    weight: Array | None
    folds: Array  # each row's fold
    tested: int | None  # the fold that scores the problem; None for the problem on all rows
    forward: bool

    def training(self) -> Array:
        """Return which rows the problem trains on."""
        if self.tested is None:
            return np.ones(len(self.y), np.bool_)
        mask: Array = self.folds < self.tested if self.forward else self.folds != self.tested
        return mask


class ColumnProblem(LassoProblem):
    """`train` is (rows,): each row's weight, or 0 if it is left out. `count` is their sum.

    Without weights `train` is boolean, which takes an eighth of the memory.
    """

    def __init__(self, rows: Rows, intercept: bool) -> None:
        self._rows, y, mask = rows, rows.y, rows.training()
        if rows.weight is None:
            self.train, y_sum = mask, np.sum(y, where=mask)
        else:
            self.train = np.multiply(mask, rows.weight, out=scratch_array(len(y), np.float64))
            y_sum = y @ self.train
        self.count = float(self.train.sum())
        self.means = self._correlate(self.train.astype(np.float64))
        self._y_mean = float(y_sum) / self.count
        if not intercept:
            self.means[:], self._y_mean = 0, 0.0
        self._chosen, self._gram = np.array([-1]), np.zeros((1, 1))  # the last working set
        centred = y - self._y_mean
        weighted = centred * self.train
        self.xty, self.yty = self._correlate(weighted), float(weighted @ centred) / self.count

    @abstractmethod
    def _correlate(self, vector: Array) -> Array:
        """Return each column's product with the (rows,) `vector`, over `count`."""

    @abstractmethod
    def _subtract(self, chosen: Array, w: Array, vector: Array) -> None:
        """Take `w` times the `chosen` columns from `vector`."""

    @abstractmethod
    def _products(self, chosen: Array, new: Array) -> Array:
        """Return (len(new), len(chosen)): the weighted products of `chosen[new]` with `chosen`."""

    def residual(self, chosen: Array, w: Array) -> Array:
        """Return the residual of every row, (rows,), if only the `chosen` columns have `w`."""
        residual: Array = self._rows.y - (self._y_mean - w @ self.means[chosen])
        self._subtract(chosen, w, residual)
        return residual

    def weighted_residual(self, chosen: Array, w: Array) -> Array:
        """Return `residual` times `train`."""
        residual = self.residual(chosen, w)
        residual *= self.train
        return residual

    def correlation(self, w: Array) -> Array:
        support = np.flatnonzero(w != 0)
        return self._correlate(self.weighted_residual(support, w[support]))

    def block(self, chosen: Array) -> Block:
        # One working set is much like the last, so only the newcomers' products are formed.
        place = np.searchsorted(self._chosen, chosen).clip(max=len(self._chosen) - 1)
        new = np.flatnonzero(self._chosen[place] != chosen)
        gram, means = kernels.submatrix(self._gram, place), self.means[chosen]
        if len(new):
            gram[new] = self._products(chosen, new) / self.count - np.outer(means[new], means)
            gram[:, new] = gram[new].T
        self._chosen, self._gram = chosen, gram
        return GramBlock(gram, self.xty[chosen], self.yty)

    def error(self, w: Array) -> float:
        support, rows = np.flatnonzero(w != 0), self._rows
        test = rows.folds == rows.tested
        squares = self.residual(support, w[support])[test] ** 2
        return float(
            np.average(squares, weights=None if rows.weight is None else rows.weight[test])
        )

    def state(self) -> dict[str, Array]:
        return {"chosen": self._chosen, "gram": self._gram}

    def restore(self, state: dict[str, Array]) -> None:
        if "gram" in state:
            self._chosen, self._gram = state["chosen"], state["gram"]


class DenseProblem(ColumnProblem, DirectProblem):
    """`columns` is (columns, rows), and `screen` is their rounded copy, if they have one."""

    def __init__(
        self, columns: Array, screen: Screen | None, rows: Rows, intercept: bool, threads: Threads
    ) -> None:
        self._columns, self._screen, self._threads = columns, screen, threads
        super().__init__(rows, intercept)

    def _correlate(self, vector: Array) -> Array:
        vector = vector.astype(self._columns.dtype, copy=False)
        pieces = np.array_split(self._columns, 1 + self._columns.size // PIECE_CELLS)
        products = self._threads.map(lambda piece: piece @ vector, pieces)
        return np.asarray(np.concatenate(products) / self.count, np.float64)

    def _subtract(self, chosen: Array, w: Array, vector: Array) -> None:
        add_dense(self._columns, chosen, -w, vector)

    def _products(self, chosen: Array, new: Array) -> Array:
        columns = self._columns[chosen].astype(np.float64, copy=False)
        return np.asarray((columns[new] * self.train) @ columns.T)

    def products(self, left: Array, right: Array) -> Array:
        weighted = self._columns[left] * (self.train / self.count)
        products = dot_dense(self._columns, right, weighted, 0)
        return np.asarray(products - np.outer(self.means[left], self.means[right]))

    def correlation_of(self, chosen: Array, support: Array, w: Array) -> Array:
        residual = self.weighted_residual(support, w) / self.count
        return np.asarray(dot_dense(self._columns, chosen, residual[None], 0)[0])

    def screened_correlation(self, w: Array, level: float) -> Array:
        if self._screen is None:
            return self.correlation(w)
        support = np.flatnonzero(w != 0)
        residual = self.weighted_residual(support, w[support]) / self.count
        correlation = self._screen.correlate(residual, level)
        rough = support[np.abs(correlation[support]) < level]
        correlation[rough] = dot_dense(self._columns, rough, residual[None], 0)[0]
        return correlation


class SparseProblem(ColumnProblem):
    def __init__(self, columns: SparseColumns, rows: Rows, intercept: bool) -> None:
        self.columns, self._all = columns, np.arange(len(columns.starts) - 1)
        super().__init__(rows, intercept)

    def _correlate(self, vector: Array) -> Array:
        return sparse_columns.correlate(self.columns, self._all, vector) / self.count

    def _subtract(self, chosen: Array, w: Array, vector: Array) -> None:
        sparse_columns.subtract_columns(self.columns, chosen, w, vector)

    def _products(self, chosen: Array, new: Array) -> Array:
        products = np.zeros((len(new), len(chosen)))
        roots = self.train if self._rows.weight is None else np.sqrt(self.train)
        for piece in sparse_columns.pieces_of(self.columns, chosen, roots):
            products += (piece @ piece[new].T).toarray().T
        return products

    @cached_property
    def curvatures(self) -> Array:
        """The diagonal of the Gram matrix."""
        squares = sparse_columns.sum_squares(self.columns, self.train)
        return np.asarray(squares / self.count - self.means**2)

    def block(self, chosen: Array) -> Block:
        return (
            SparseBlock(self, chosen) if len(chosen) > MAX_SPARSE_BLOCK else super().block(chosen)
        )


class SparseBlock(Block):
    """A working set of sparse columns whose Gram matrix would be too large."""

    def __init__(self, problem: SparseProblem, chosen: Array) -> None:
        self._problem, self._chosen = problem, chosen
        self.xty, self.yty = problem.xty[chosen], problem.yty

    def _residual(self, w: Array) -> Array:
        return self._problem.weighted_residual(self._chosen, w)

    def correlation(self, w: Array) -> Array:
        products = sparse_columns.correlate(self._problem.columns, self._chosen, self._residual(w))
        return products / self._problem.count

    def sweep(self, w: Array, correlation: Array, penalty: Penalty, history: Array) -> Array:
        problem = self._problem
        fixed = *problem.columns, self._chosen, problem.train, problem.means, problem.curvatures
        kernels.sweep_sparse(*fixed, self._residual(w), problem.count, w, *penalty, history)
        return self.correlation(w)


def column_problems(data: Regression, threads: Threads) -> tuple[list[LassoProblem], Scaling]:
    """Return the problem on all rows, then one for each fold, and the scaling they share."""
    y = taken(data.y, data.rows)
    weight = None if data.relative_weight is None else taken(data.relative_weight, data.rows)
    y_mean = float(y[0] + np.average(y - y[0], weights=weight))  # exact if all are equal
    y -= y_mean if data.intercept else 0.0
    folds = fold_numbers(data)
    views = [Rows(y, weight, folds, tested, data.forward) for tested in (None, *data.tested)]
    if not isinstance(data.X, np.ndarray):
        sparse, scaling = sparse_columns.scaled_columns(as_sparse(data.X), data, y_mean)
        return [SparseProblem(sparse, rows, data.intercept) for rows in views], scaling
    dense = np.empty((data.width, len(data.rows)))
    scaling = fill_columns(dense, data.X, data, weight, y_mean)
    dense = dense.astype(data.dtype, copy=False)
    own = threads if len(data.folds) == 1 else Threads(1)  # folds have a thread each already
    screened = data.width >= LEAST_SCREENED and dense.dtype == np.float64
    screen = Screen(dense) if screened else None
    return [DenseProblem(dense, screen, rows, data.intercept, own) for rows in views], scaling


def fold_numbers(data: Regression) -> Array:
    """Return the fold of each training row."""
    numbers = np.zeros(len(data.rows), np.min_scalar_type(len(data.folds)))
    for number, fold in enumerate(data.folds[1:], 1):
        numbers[np.searchsorted(data.rows, fold)] = number
    return numbers
