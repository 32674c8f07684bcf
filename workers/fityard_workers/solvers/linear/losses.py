"""The losses of generalized linear models. A further family is one more subclass of `Loss`.

Scores are the linear predictors, of shape (outputs, rows). `shares` is (rows,): the rows' weights,
which sum to 1. Every loss is half the deviance, so a perfect fit has the loss 0.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array

LARGEST_SCORE = 300.0  # its exponential can still be squared
TINY = 1e-12


class Fit(NamedTuple):
    """A loss at some scores, row by row and without weights."""

    losses: Array  # (rows,)
    residual: Array  # (outputs, rows): the target less its expectation, or minus the gradient
    variance: Array  # (outputs, rows): the diagonal of each row's Hessian
    # (outputs, rows). Off the diagonal, a row's Hessian is minus the product of two of these.
    coupling: Array | None = None

    def pearson(self, shares: Array) -> float:
        """Return Pearson's χ² as a weighted mean over the rows."""
        spread = self.variance if self.coupling is None else self.coupling
        return float((self.residual**2 / np.maximum(spread, 1e-300)).sum(axis=0) @ shares)


class Loss(ABC):
    """A family's negative log-likelihood for the targets of some rows, with its canonical link."""

    outputs = 1

    @abstractmethod
    def at(self, scores: Array) -> Fit:
        """Return the loss and its first two derivatives."""

    @abstractmethod
    def intercepts(self, shares: Array, offset: Array) -> Array:
        """Return (outputs,): the best constants to add to the (rows,) `offset`, or nearly so."""

    def saturated(self, shares: Array) -> float:
        """Return what the mean negative log-likelihood exceeds the mean loss by."""
        return 0.0


class Gaussian(Loss):
    """(y - score)² / 2."""

    def __init__(self, y: Array) -> None:
        self._y = y

    def at(self, scores: Array) -> Fit:
        residual = self._y - scores
        return Fit(residual[0] ** 2 / 2, residual, np.ones_like(residual))

    def intercepts(self, shares: Array, offset: Array) -> Array:
        return np.array([shares @ (self._y - offset)])


class Binomial(Loss):
    """log(1 + exp(score)) - y · score, where y is 0 or 1."""

    def __init__(self, y: Array) -> None:
        self._signs = 2.0 * y - 1

    def at(self, scores: Array) -> Fit:
        margins = scores[0] * self._signs
        odds = np.exp(-margins.clip(-LARGEST_SCORE, LARGEST_SCORE))  # against the actual class
        right = 1 / (1 + odds)
        wrong = odds * right
        losses = np.maximum(np.log1p(odds), -margins)
        return Fit(losses, (wrong * self._signs)[None], (wrong * right)[None])

    def intercepts(self, shares: Array, offset: Array) -> Array:
        ones, zeros = float(shares @ (self._signs > 0)), float(shares @ (self._signs < 0))
        return np.array([np.log(max(ones, TINY) / max(zeros, TINY)) - shares @ offset])


class Poisson(Loss):
    """exp(score) - y · score, where y is 0 or more. The term log y! is left out."""

    def __init__(self, y: Array) -> None:
        self._y, self._logs = y, np.log(np.where(y > 0, y, 1.0))

    def at(self, scores: Array) -> Fit:
        mean = np.exp(np.minimum(scores, LARGEST_SCORE))
        residual = self._y - mean
        return Fit(self._y * (self._logs - scores[0]) - residual[0], residual, mean)

    def intercepts(self, shares: Array, offset: Array) -> Array:
        top = offset[shares > 0].max()
        exposure = shares @ np.exp(np.minimum(offset - top, 0))
        return np.array([np.log((shares @ self._y or TINY) / exposure) - top])

    def saturated(self, shares: Array) -> float:
        return float(shares @ (self._y * (1 - self._logs)))


class Multinomial(Loss):
    """log Σ exp(scores) - scores[y], where y numbers one of `classes`."""

    def __init__(self, y: Array, classes: int) -> None:
        self.outputs, self._y = classes, y
        self._actual = y.astype(np.int64) * len(y) + np.arange(len(y))  # in flattened scores

    def at(self, scores: Array) -> Fit:
        below_best = scores - scores.max(axis=0)
        probabilities = np.exp(below_best)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        residual = -probabilities
        residual.reshape(-1)[self._actual] += 1
        losses = np.log(totals) - below_best.take(self._actual)
        return Fit(losses, residual, probabilities * (1 - probabilities), probabilities)

    def intercepts(self, shares: Array, offset: Array) -> Array:
        return np.log(np.maximum(np.bincount(self._y, shares, self.outputs), TINY))


def loss_of(family: str, y: Array, classes: int) -> Loss:
    """Return a family's loss for the (rows,) targets `y`."""
    if family == "multinomial":
        return Multinomial(y, classes)
    if family == "gaussian":
        return Gaussian(y)
    return Binomial(y) if family == "binomial" else Poisson(y)
