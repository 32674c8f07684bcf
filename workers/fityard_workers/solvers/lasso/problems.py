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
from fityard_workers.solvers.lasso.kernels import combine, submatrix
from fityard_workers.solvers.lasso.problem import LassoProblem
from fityard_workers.solvers.lasso.table_problem import table_problems
from fityard_workers.solvers.linear.grams import reduce_rows
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

NARROW = 1000
DENSE_SPEED = 200  # BLAS does about this many products in the time of one sparse step


class GramProblem(LassoProblem):
    """A problem held as one `train` and one `test` matrix of `linear.grams.Grams`."""

    def __init__(self, train: Array, test: Array | None) -> None:
        self._train = train
        self._test = None if test is None else np.ascontiguousarray(test)
        self.xty, self.yty = train[-1, :-1], max(float(train[-1, -1]), 0.0)

    def correlation(self, w: Array) -> Array:
        return np.asarray(self.xty - combine(self._train, w)[:-1])

    def block(self, chosen: Array) -> Block:
        return GramBlock(submatrix(self._train, chosen), self.xty[chosen], self.yty)

    def error(self, w: Array) -> float:
        assert self._test is not None
        with_y = np.append(w, -1)
        return max(float(combine(self._test, with_y) @ with_y), 0.0)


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
