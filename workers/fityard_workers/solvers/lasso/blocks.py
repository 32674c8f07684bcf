"""The Lasso on a working set of columns: coordinate descent, with two ways to leap ahead.

Anderson extrapolation (Bertrand and Massias 2021) needs only the last passes. A Newton step needs
the Gram block, and ends the descent once the signs are right. A leap counts only if it descends.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotrs
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard_workers.solvers.lasso import kernels
from fityard_workers.solvers.lasso.certificate import Penalty

EPOCHS = 5
COLUMNS_AN_EPOCH = 100  # factorising s columns costs about as much as s / 100 passes over them
JITTER = 1e-11  # lets duplicate columns be factorised


class Block(ABC):
    xty: Array
    yty: float

    @abstractmethod
    def correlation(self, w: Array) -> Array: ...

    @abstractmethod
    def sweep(self, w: Array, correlation: Array, penalty: Penalty, history: Array) -> Array:
        """Descend in place, and return the new correlation."""

    def newton(self, w: Array, correlation: Array, penalty: Penalty) -> Array | None:
        return None

    @np.errstate(all="ignore")  # a leap to NaN fails the test of its gain
    def descend(self, w: Array, penalty: Penalty, tol: float, budget: int) -> tuple[Array, int]:
        """Return w with a duality gap of at most `tol`, or as far as `budget` passes get."""
        correlation, used, last_newton = self.correlation(w), 0, 0
        while used < budget:
            history = np.empty((min(EPOCHS, budget - used) + 1, len(w)))
            history[0] = w
            correlation = self.sweep(w, correlation, penalty, history)
            used += len(history) - 1
            if self._gap(w, correlation, penalty) <= tol:
                break
            trial = None
            unsettled = np.count_nonzero(np.sign(history[-2]) != np.sign(w))
            if (used - last_newton) * COLUMNS_AN_EPOCH >= len(w) * (1 + unsettled):
                trial, last_newton = self.newton(w, correlation, penalty), used
            trial = _extrapolate(history) if trial is None else trial
            trial_correlation = self.correlation(trial)
            gain = (trial - w) @ (correlation + trial_correlation - penalty.l2 * (trial + w)) / 2
            if gain > penalty.l1 * (np.abs(trial) - np.abs(w)).sum():
                w, correlation = trial, trial_correlation
                if last_newton == used and self._gap(w, correlation, penalty) <= tol:
                    break
        return w, used

    def _gap(self, w: Array, correlation: Array, penalty: Penalty) -> float:
        return kernels.certify_one(w, correlation, self.xty, self.yty, *penalty)[1]


def _extrapolate(history: Array) -> Array:
    steps = history[1:] - history[:-1]
    weights = dposv(steps @ steps.T, np.ones(len(steps)))[1]
    return np.asarray(weights @ history[1:] / weights.sum())


class GramBlock(Block):
    def __init__(self, gram: Array, xty: Array, yty: float) -> None:
        self._gram, self.xty, self.yty = gram, xty, yty

    def correlation(self, w: Array) -> Array:
        return np.asarray(self.xty - self._gram @ w)

    def sweep(self, w: Array, correlation: Array, penalty: Penalty, history: Array) -> Array:
        kernels.sweep_gram(self._gram, w, correlation, *penalty, history)
        return correlation

    def newton(self, w: Array, correlation: Array, penalty: Penalty) -> Array | None:
        """With the signs fixed the objective is quadratic: walk to its minimum. A coefficient that
        reaches zero on the way is pinned there by a rank-one update of the inverse."""
        on = np.flatnonzero(w)
        if not len(on):
            return None
        hessian, v = kernels.submatrix(self._gram, on), w[on]
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + JITTER) + penalty.l2)
        factor, failed = dpotrf(hessian.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            return None
        pull = correlation[on] - penalty.l1 * np.sign(v) - penalty.l2 * v
        step, pins = dpotrs(factor, pull, lower=True)[0], np.empty((0, len(on)))
        while (overshoot := -step / np.where(v == 0, np.inf, v)).max() > 1:
            j = overshoot.argmax()
            v, step = np.where(v == 0, 0, v + step / overshoot[j]), step * (1 - 1 / overshoot[j])
            column = dpotrs(factor, np.arange(len(on)) == j, lower=True)[0] - pins[:, j] @ pins
            v[j], step = 0.0, step - column * step[j] / column[j]
            pins = np.vstack([pins, column / np.sqrt(column[j])])
        result = np.zeros(len(w))
        result[on] = np.where(v == 0, 0, v + step)
        return result


class SparseBlock(Block):
    """For a working set too large for its Gram block. `y` is centred, and 0 outside `train`."""

    def __init__(self, columns: csr_array, means: Array, y: Array, train: Array) -> None:
        self._columns, self._means, self._y, self._train = columns, means, y, train
        self._count = int(train.sum())
        self._curvatures = columns.power(2).sum(axis=1) / self._count - means**2
        self.xty, self.yty = columns @ y / self._count, float(y @ y) / self._count

    def _residual(self, w: Array) -> Array:
        return np.asarray(self._y - w @ self._columns + self._train * (w @ self._means))

    def correlation(self, w: Array) -> Array:
        return np.asarray(self._columns @ self._residual(w) / self._count)

    def sweep(self, w: Array, correlation: Array, penalty: Penalty, history: Array) -> Array:
        stored = self._columns.indptr, self._columns.indices, self._columns.data
        fixed = self._means, self._curvatures
        kernels.sweep_sparse(*stored, *fixed, self._residual(w), self._count, w, *penalty, history)
        return self.correlation(w)
