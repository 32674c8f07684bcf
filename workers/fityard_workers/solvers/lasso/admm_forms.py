"""The two forms in which ADMM holds a least-squares problem: Gram matrices, or the rows themselves.

The first problem is over all rows, and then there is one for each tested fold. Coefficients are
(problems, penalties, columns), for the penalised columns. Every operand of a batched product is in
C order, because CuPy would copy any other each time.
"""

from typing import Protocol

import numpy as np

from fityard.data.arrays import Array, row_spans
from fityard.features.rows import dense_rows
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.admm.systems import Eigenbasis, RowSpace, System, times
from fityard_workers.solvers.linear.device_products import PIECE_CELLS, require_admm_memory
from fityard_workers.solvers.linear.grams import reduce_rows
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling, scaling_from_moments


class Form(Protocol):
    """What ADMM asks of the data. All products are weighted means over a problem's rows."""

    scaling: Scaling
    xty: DeviceArray  # (problems, 1, columns)
    yty: DeviceArray  # (problems, 1)
    whole_xty: Array  # (columns,): that of the first problem, on the host
    lengths: Array  # (columns + 1,): the root mean square of each column and of y, or 1 for 0
    system: System  # for the columns divided by their lengths

    def times_gram(self, w: DeviceArray) -> DeviceArray:
        """Return X'X w for each problem, in the shape of `w`."""

    def fold_errors(self, w: DeviceArray) -> DeviceArray:
        """Return the mean squared errors, (folds, penalties), of the folds' own `w`."""


def _lengths(squares: Array) -> Array:
    lengths: Array = np.sqrt(np.where(squares > 0, squares, 1.0))
    return lengths


class GramForm:
    """A columns × columns matrix for each problem. The rows are read once, and not kept."""

    def __init__(self, device: Device, data: Regression, penalties: int, threads: Threads) -> None:
        xp = device.xp
        require_admm_memory(device, data, penalties)
        # On the host, BLAS has the threads.
        grams = reduce_rows(device, data, None if device.is_host else threads)
        train, test, self.scaling = grams.train, grams.test, grams.scaling
        self._gram, self.xty = train[:, :-1, :-1].copy(), train[:, -1:, :-1].copy()
        self.yty = xp.maximum(train[:, -1, -1:], 0)
        self._test = test[:, :-1, :-1].copy(), test[:, -1:, :-1].copy(), test[:, -1, -1:].copy()
        squares, whole_xty = device.to_host(xp.stack([train[0].diagonal(), train[0, -1]]))
        self.whole_xty, self.lengths = whole_xty[:-1], _lengths(squares)
        del grams, train, test  # the factorisation needs their memory
        unit = xp.asarray(1 / self.lengths[:-1])
        self.system: System = Eigenbasis.for_identity(xp, self._gram * unit * unit[:, None])

    def times_gram(self, w: DeviceArray) -> DeviceArray:
        return w @ self._gram

    def fold_errors(self, w: DeviceArray) -> DeviceArray:
        gram, xty, yty = self._test
        return yty + ((w @ gram - 2 * xty) * w).sum(axis=-1)


def _shares(data: Regression) -> tuple[Array, Array]:
    """Return each row's share of the weight in training, (problems, rows), and in testing."""
    rows = data.rows
    weight = np.ones(len(rows)) if data.relative_weight is None else data.relative_weight[rows]
    part = np.empty(len(rows), np.int64)
    for number, fold in enumerate(data.folds):
        part[np.searchsorted(rows, fold)] = number
    tested = np.array(data.tested, np.int64)[:, None]
    trains = part < tested if data.forward else part != tested
    train, test = np.vstack([weight, trains * weight]), (part == tested) * weight
    return train / train.sum(axis=1, keepdims=True), test / test.sum(axis=1, keepdims=True)


@np.errstate(over="ignore", invalid="ignore")
def _penalised_rows(data: Regression, share: Array) -> tuple[Array, Array, Scaling]:
    """Return the penalised columns, (rows, columns), the centred y, and their scaling."""
    origin = data.origin()
    X, y = np.empty((len(share), data.width)), data.y[data.rows] - origin[-1]
    for span in row_spans(len(X), max(PIECE_CELLS // data.width, 1)):
        np.subtract(dense_rows(data.X, data.rows[span]), origin[:-1], out=X[span])
    offset = np.append(np.einsum("i,ij->j", share, X), share @ y)
    squares = np.append(np.einsum("i,ij,ij->j", share, X, X), share @ y**2)
    scaling = scaling_from_moments(data, origin, offset, squares)
    centre = offset if data.intercept else -origin
    X -= centre[:-1]
    X *= scaling.factor
    return X, y - centre[-1], scaling


class RowForm:
    """One dense copy of the rows serves all problems, and nothing is columns × columns.

    A problem's own matrix is C X, where C centres the rows on its mean and multiplies each by the
    root of its share, which is 0 for a row that it does not train on.
    """

    def __init__(self, device: Device, data: Regression, penalties: int) -> None:
        xp, rows, width, problems = device.xp, len(data.rows), data.width, 1 + len(data.tested)
        cells = rows * width + (3 * problems + 6) * rows**2 + 12 * problems * penalties * width
        what = f"{rows} rows of {width} features, {len(data.folds)} folds and {penalties} penalties"
        device.require_memory(8 * cells, what)
        train, test = _shares(data)
        X, y, self.scaling = _penalised_rows(data, train[0])
        self.whole_xty = (train[0] * y) @ X
        squares = np.append(np.einsum("i,ij,ij->j", train[0], X, X), train[0] @ y**2)
        self.lengths = _lengths(squares)
        X /= self.lengths[:-1]
        self._X, self._y, self._lengths = map(xp.asarray, (X, y, self.lengths[:-1]))
        self._train, self._test = xp.asarray(train[:, None]), xp.asarray(test[:, None])
        self._intercept = data.intercept

        centred = self._centred(self._y, self._train)
        self.xty = times(centred * self._train, self._X) * self._lengths
        self.yty = (centred**2 * self._train).sum(axis=-1)
        self.system: System = RowSpace(xp, self._X, self._train[:, 0], data.intercept)

    def _centred(self, values: DeviceArray, shares: DeviceArray) -> DeviceArray:
        if not self._intercept:
            return values
        return values - (values * shares).sum(axis=-1, keepdims=True)

    def _fitted(self, w: DeviceArray) -> DeviceArray:
        return times(w * self._lengths, self._X.T)

    def times_gram(self, w: DeviceArray) -> DeviceArray:
        weighted = self._centred(self._fitted(w), self._train) * self._train
        return times(weighted, self._X) * self._lengths

    def fold_errors(self, w: DeviceArray) -> DeviceArray:
        residuals = self._centred(self._y - self._fitted(w), self._train[1:])
        return (residuals**2 * self._test).sum(axis=-1)
