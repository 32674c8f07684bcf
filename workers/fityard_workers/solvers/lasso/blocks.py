"""The Lasso on a working set of columns: coordinate descent, with two ways to speed it up.

Anderson extrapolation needs only the last few passes (Bertrand and Massias, "Anderson acceleration
of coordinate descent", 2021). A Newton step needs the Gram block, and ends the descent once the
signs are right. Either gives a trial point, which is kept only if its objective is lower.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotrs

from fityard.data.arrays import Array
from fityard_workers.solvers.lasso import kernels
from fityard_workers.solvers.lasso.certificate import Penalty

EPOCHS = 5
COLUMNS_AN_EPOCH = 100  # factorising s columns costs about as much as s / 100 passes over them
JITTER = 1e-11  # lets duplicate columns be factorised


class Block(ABC):
    """The Lasso restricted to some columns. `xty` is X'y / n for those, and `yty` is y'y / n.

    `w` and `correlation` have one entry for each column of the block.
    """

    xty: Array
    yty: float

    @abstractmethod
    def correlation(self, w: Array) -> Array:
        """Return X'(y - Xw) / n, which is minus the gradient of the loss."""

    @abstractmethod
    def sweep(self, w: Array, correlation: Array, penalty: Penalty, history: Array) -> Array:
        """Do passes of coordinate descent on `w` in place, and return its new correlation.

        `history` is (passes + 1, columns). Row i is given the `w` after pass i.
        """

    def newton(self, w: Array, correlation: Array, penalty: Penalty) -> Array | None:
        """Return a trial point from a Newton step, or None if this block cannot take one."""
        return None

    @np.errstate(all="ignore")  # a trial point with NaN fails the test of its gain
    def descend(self, w: Array, penalty: Penalty, tol: float, budget: int) -> tuple[Array, int]:
        """Descend until the duality gap is at most `tol`, or for `budget` passes.

        Returns the solution and the number of passes that were used.
        """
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
                trial = self.newton(w, correlation, penalty)
                last_newton = used
            if trial is None:
                trial = _extrapolate(history)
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
    """Return the affine combination of the iterates whose combined step is shortest."""
    steps = history[1:] - history[:-1]
    weights = dposv(steps @ steps.T, np.ones(len(steps)))[1]
    return np.asarray(weights @ history[1:] / weights.sum())


class GramBlock(Block):
    """A block that holds its Gram matrix X'X / n, so that a pass reads no rows."""

    def __init__(self, gram: Array, xty: Array, yty: float) -> None:
        self._gram, self.xty, self.yty = gram, xty, yty

    def correlation(self, w: Array) -> Array:
        return np.asarray(self.xty - self._gram @ w)

    def sweep(self, w: Array, correlation: Array, penalty: Penalty, history: Array) -> Array:
        kernels.sweep_gram(self._gram, w, correlation, *penalty, history)
        return correlation

    def newton(self, w: Array, correlation: Array, penalty: Penalty) -> Array | None:
        """Walk towards the minimum of the quadratic that the objective is for w's signs.

        A coefficient that reaches zero on the way is pinned there, by a rank-one update of the
        inverse Hessian, and the walk goes on with the others.
        """
        support = np.flatnonzero(w)
        if not len(support):
            return None
        hessian, v = kernels.submatrix(self._gram, support), w[support]
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + JITTER) + penalty.l2)
        factor, failed = dpotrf(hessian.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            return None
        downhill = correlation[support] - penalty.l1 * np.sign(v) - penalty.l2 * v
        step = dpotrs(factor, downhill, lower=True)[0]
        pins = np.empty((0, len(support)))  # the rank-one updates so far
        while (overshoot := -step / np.where(v == 0, np.inf, v)).max() > 1:
            j = overshoot.argmax()
            v = np.where(v == 0, 0, v + step / overshoot[j])
            step = step * (1 - 1 / overshoot[j])
            column = dpotrs(factor, np.arange(len(support)) == j, lower=True)[0] - pins[:, j] @ pins
            v[j] = 0.0
            step = step - column * step[j] / column[j]
            pins = np.vstack([pins, column / np.sqrt(column[j])])
        result = np.zeros(len(w))
        result[support] = np.where(v == 0, 0, v + step)
        return result
