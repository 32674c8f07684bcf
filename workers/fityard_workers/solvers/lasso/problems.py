"""The Lasso problems of a regression, for coordinate descent: first on all rows, then a fold's.

Tall data is reduced to Gram matrices. Wide or large sparse data stays as columns, which all folds
share, and only a working set's block of the Gram matrix is ever formed.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows
from fityard.features.rows import sparse_rows
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.device import HOST
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso.blocks import Block, GramBlock, SparseBlock
from fityard_workers.solvers.lasso.kernels import combine, submatrix
from fityard_workers.solvers.linear.grams import grams_bytes, reduce_rows
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

MAX_GRAM_BYTES = 2 << 30
MAX_SPARSE_BLOCK = 1000
NARROW = 1000
PIECE_CELLS = 1 << 20
DENSE_SPEED = 200  # BLAS does about this many products in the time of one sparse step


class LassoProblem(ABC):
    """The data of one Lasso fit. `xty` is X'y / n, (columns,), and `yty` is y'y / n."""

    xty: Array
    yty: float

    @abstractmethod
    def correlation(self, w: Array) -> Array:
        """Return X'(y - Xw) / n over the training rows, of shape (columns,)."""

    @abstractmethod
    def block(self, chosen: Array) -> Block:
        """Return the problem restricted to the ascending columns `chosen`."""

    @abstractmethod
    def error(self, w: Array) -> float:
        """Return a fold's mean squared error on the rows that it leaves out."""


class GramProblem(LassoProblem):
    """A problem held as one `train` and one `test` matrix of `linear.grams.Grams`."""

    def __init__(self, train: Array, test: Array | None) -> None:
        self._train = train
        self._test = None if test is None else np.ascontiguousarray(test)
        self.xty, self.yty = train[-1, :-1], float(train[-1, -1])

    def correlation(self, w: Array) -> Array:
        return np.asarray(self.xty - combine(self._train, w)[:-1])

    def block(self, chosen: Array) -> Block:
        return GramBlock(submatrix(self._train, chosen), self.xty[chosen], self.yty)

    def error(self, w: Array) -> float:
        assert self._test is not None
        with_y = np.append(w, -1)
        return max(float(combine(self._test, with_y) @ with_y), 0.0)


class ColumnProblem(LassoProblem):
    """A problem held as scaled columns, which the folds share.

    `columns` is (columns, rows), dense or sparse. `y` and `train` are (rows,), and `train` is 1 for
    a row that trains and 0 for one that is left out.
    """

    def __init__(
        self, columns: Array | csr_array, y: Array, train: Array, intercept: bool, threads: Threads
    ) -> None:
        self._threads = threads
        self._columns, self._train, self._count = columns, train, train.sum()
        if intercept:
            self._means = self._correlate(train)
            self._y = y - (y @ train) / self._count
        else:
            self._means = np.zeros(columns.shape[0])
            self._y = y.astype(np.float64)
        self._chosen, self._gram = np.array([-1]), np.zeros((1, 1))  # the last working set
        self.xty = self._correlate(self._y * train)
        self.yty = float(self._y**2 @ train / self._count)

    def _correlate(self, vector: Array) -> Array:
        columns, vector = self._columns, vector.astype(self._columns.dtype, copy=False)
        pieces = [columns]
        if isinstance(columns, np.ndarray):
            pieces = np.array_split(columns, 1 + columns.size // PIECE_CELLS)
        products = self._threads.map(lambda piece: piece @ vector, pieces)
        return np.asarray(np.concatenate(products) / self._count, np.float64)

    def _residual(self, w: Array) -> Array:
        support = np.flatnonzero(w)
        used = w[support]
        return np.asarray(self._y - used @ self._columns[support] + used @ self._means[support])

    def correlation(self, w: Array) -> Array:
        return self._correlate(self._residual(w) * self._train)

    def block(self, chosen: Array) -> Block:
        columns = self._columns[chosen].astype(np.float64, copy=False)
        means = self._means[chosen]
        if not isinstance(columns, np.ndarray):
            columns.data *= self._train[columns.indices]
            if len(chosen) > MAX_SPARSE_BLOCK:
                return SparseBlock(columns, means, self._y * self._train, self._train)
        # One working set is much like the last, so only the newcomers' products are formed.
        place = np.searchsorted(self._chosen, chosen).clip(max=len(self._chosen) - 1)
        new = np.flatnonzero(self._chosen[place] != chosen)
        if isinstance(columns, np.ndarray):
            products = (columns[new] * self._train) @ columns.T
        else:
            products = (columns[new] @ columns.T).toarray()
        gram = submatrix(self._gram, place)
        gram[new] = products / self._count - np.outer(means[new], means)
        gram[:, new] = gram[new].T
        self._chosen, self._gram = chosen, gram
        return GramBlock(gram, self.xty[chosen], self.yty)

    def error(self, w: Array) -> float:
        return float(np.mean(self._residual(w)[self._train == 0] ** 2))


def prefers_grams(data: Regression) -> bool:
    """Tell whether Gram matrices fit in memory and are likely to beat the columns."""
    rows, width = len(data.rows), data.width
    if width > max(rows, 200) or grams_bytes(width, len(data.folds)) > MAX_GRAM_BYTES:
        return False
    if not isinstance(data.X, SparseRows):
        return True
    passes = 1000  # about what a path takes
    return width * width < DENSE_SPEED * passes * len(data.X.indices) / len(data.X)


def problems_of(data: Regression, threads: Threads) -> tuple[list[LassoProblem], Scaling]:
    """Return the problem on all rows, then one for each fold, and the scaling they share."""
    if prefers_grams(data):
        # Copying a narrow block costs as much as multiplying it, and BLAS's threads cannot share
        # the copying. So narrow blocks go to our threads, and wide ones to those of BLAS.
        narrow = data.width <= NARROW
        with blas_threads(1 if narrow else threads.count):
            grams = reduce_rows(HOST, data, threads if narrow else None)
        tests = [None, *grams.test]
        return [GramProblem(*pair) for pair in zip(grams.train, tests, strict=True)], grams.scaling
    rows = data.rows
    scaled_columns = _sparse if isinstance(data.X, SparseRows) else _dense
    columns, scaling = scaled_columns(data, rows)
    columns = columns.astype(data.dtype, copy=False)
    y = data.y[rows] - scaling.y_centre
    left_out = [rows[:0]]  # the first problem leaves out no row
    if len(data.folds) > 1:
        left_out += data.folds
    masks = (np.isin(rows, fold, invert=True).astype(float) for fold in left_out)
    own = threads if len(left_out) == 1 else Threads(1)  # folds have a thread each already
    return [ColumnProblem(columns, y, mask, data.intercept, own) for mask in masks], scaling


def _mean(values: Array) -> float:
    return float(values[0] + np.mean(values - values[0]))  # exact if they are all equal


def _dense(data: Regression, rows: Array) -> tuple[Array, Scaling]:
    """Return the scaled columns of dense rows, (columns, rows), and their scaling."""
    assert not isinstance(data.X, SparseRows)
    columns, origin = np.empty((data.width, len(rows))), data.origin()[:-1]
    for first in range(0, len(rows), 32):  # a few rows at a time keep the transpose in cache
        columns[:, first : first + 32] = (data.X[rows[first : first + 32]] - origin).T
    offset = columns.mean(axis=1)
    variance = np.vecdot(columns, columns) / len(rows) - offset**2
    scaling = Scaling.of(data, origin + offset, variance, _mean(data.y[rows]))
    columns -= (offset if data.intercept else -origin)[:, None]
    columns *= scaling.factor[:, None]
    return columns, scaling


def _sparse(data: Regression, rows: Array) -> tuple[csr_array, Scaling]:
    """Like `_dense`, but the columns stay sparse, so `ColumnProblem` has to centre them."""
    assert isinstance(data.X, SparseRows)
    columns = sparse_rows(data.X, rows).T.tocsr().astype(np.float64)
    sizes, origin = np.diff(columns.indptr), np.zeros(data.width)
    # Only a column without gaps can have an offset that dwarfs its spread.
    full = sizes == len(rows)
    origin[full] = columns.data[columns.indptr[:-1][full]]
    columns.data -= origin.repeat(sizes)
    offset = columns.sum(axis=1) / len(rows)
    variance = columns.power(2).sum(axis=1) / len(rows) - offset**2
    scaling = Scaling.of(data, origin + offset, variance, _mean(data.y[rows]))
    if not data.intercept:
        columns.data += origin.repeat(sizes)
    columns.data *= scaling.factor.repeat(sizes)
    return columns, scaling
