"""Choosing how to hold the Lasso problems of a regression: first on all rows, then a fold's.

Tall data is reduced to Gram matrices, or to counts if it is a table with many levels. Wide data
stays as columns.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.gram_sizes import counts_fit, grams_fit
from fityard.data.matrix import SparseRows
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.device import HOST
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso.blocks import Block, GramBlock
from fityard_workers.solvers.lasso.column_problems import column_problems
from fityard_workers.solvers.lasso.dense_columns import add_dense, dot_dense
from fityard_workers.solvers.lasso.kernels import entries, submatrix
from fityard_workers.solvers.lasso.problem import DirectProblem, LassoProblem
from fityard_workers.solvers.lasso.table_problem import table_problems
from fityard_workers.solvers.linear.grams import reduce_rows
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

NARROW = 1000
DENSE_SPEED = 200  # BLAS does about this many products in the time of one sparse step


class GramProblem(DirectProblem):
    """A problem held as one `train` and one `test` matrix of `linear.grams.Grams`."""

    def __init__(self, train: Array, test: Array | None) -> None:
        self._train = train
        self._test = None if test is None else np.ascontiguousarray(test)
        self.xty, self.yty = train[-1, :-1].copy(), max(float(train[-1, -1]), 0.0)

    def correlation(self, w: Array) -> Array:
        support, correlation = np.flatnonzero(w != 0), self.xty.copy()
        add_dense(self._train, support, -w[support], correlation)
        return correlation

    def correlation_of(self, chosen: Array, support: Array, w: Array) -> Array:
        whole = np.zeros((1, len(self.xty)))
        whole[0, support] = w
        return np.asarray(self.xty[chosen] - dot_dense(self._train, chosen, whole, 0)[0])

    def products(self, left: Array, right: Array) -> Array:
        return entries(self._train, left, right)

    def block(self, chosen: Array) -> Block:
        return GramBlock(submatrix(self._train, chosen), self.xty[chosen], self.yty)

    def error(self, w: Array) -> float:
        assert self._test is not None
        with_y = np.append(w, -1)
        support = np.flatnonzero(with_y)
        products = dot_dense(self._test, support, with_y[None], 0)[0]
        return max(float(products @ with_y[support]), 0.0)


def prefers_grams(data: Regression) -> bool:
    """Tell whether Gram matrices fit in memory and are likely to beat the columns."""
    width = data.width
    if not grams_fit(len(data.rows), width, len(data.folds)):
        return False
    if not isinstance(data.X, SparseRows):
        return True
    passes = 1000  # about what a path takes
    return width * width < DENSE_SPEED * passes * data.X.entries / len(data.X)


def problems_of(data: Regression, threads: Threads) -> tuple[list[LassoProblem], Scaling]:
    """Return the problem on all rows, then one for each fold, and the scaling they share."""
    X = data.X
    if isinstance(X, Blocks) and not data.lopsided:
        numbers, weighted = X.numbers.shape[1], data.weight is not None
        if counts_fit(len(data.rows), numbers, X.width - numbers, len(data.folds), weighted):
            return table_problems(X, data, threads)
    if data.on_cluster is None and not prefers_grams(data):
        return column_problems(data, threads)
    # Copying a narrow block costs as much as multiplying it, and BLAS's threads cannot share the
    # copying. So narrow blocks go to our threads, and wide ones to those of BLAS.
    narrow = data.width <= NARROW or not isinstance(X, np.ndarray)
    with blas_threads(1 if narrow else threads.count):
        grams = reduce_rows(HOST, data, threads if narrow else None)
    tests = [None, *grams.test]
    return [GramProblem(*pair) for pair in zip(grams.train, tests, strict=True)], grams.scaling
