"""The duality gap of a penalised generalized linear model.

Any residual θ, shrunk until |X'θ| ≤ l1, is a dual point. With the fit's own residual, the gap falls
only as fast as the gradient does. The residual that a Newton step *expected* meets the optimality
conditions already, so its gap falls with the square, and one step an alpha is mostly enough.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel, summing_kernel
from fityard_workers.solvers.linear.losses import Fit

U = np.uint64


class Dual(NamedTuple):
    """A residual θ, (outputs, rows), and X'θ with the rows' weights for some coefficients.

    `distance` bounds the Kullback-Leibler divergence of y - θ from the fitted means.
    """

    residual: Array
    downhill: Array
    distance: float = 0.0


def curved(variance: Array, coupling: Array | None, change: Array) -> Array:
    """Multiply a `change` of the scores, (outputs, rows), by each row's Hessian in a `Fit`."""
    if coupling is None:
        return np.asarray(variance * change)
    return np.asarray(coupling * (change - (coupling * change).sum(axis=0)))


def distance(fit: Fit, residual: Array, shares: Array) -> float:
    """Return χ² between `residual` and that of `fit`, which bounds their divergence.

    It is infinite if they are so far apart that y - `residual` might be no mean of the family.
    """
    spread = fit.variance if fit.coupling is None else fit.coupling
    return _chi_squared(residual, fit.residual, spread, shares)


@summing_kernel
def _chi_squared(first: Array, second: Array, spread: Array, shares: Array) -> float:
    total, outside = 0.0, 0
    for k in range(len(first)):
        for i in range(U(len(shares))):
            apart = abs(first[k, i] - second[k, i]) if shares[i] > 0 else 0.0
            outside += not apart <= spread[k, i]
            total += shares[i] * apart * (apart / max(spread[k, i], 1e-300))
    return np.inf if outside else total


@kernel
def penalty_gap(
    w: Array, downhill: Array, free: Array, intercept: bool, l1: float, l2: float
) -> tuple[float, float]:
    """Return the coefficients' part of the gap, and the share of θ that shrinking takes away.

    `free` marks the intercepts. Their part is their gradient, which holds while they are within 1
    of their optimum.
    """
    norm = along = squares = constants = 0.0
    steepest = l1
    for j in range(len(w)):
        if free[j]:
            constants += abs(downhill[j]) if intercept else 0.0
            continue
        slope = downhill[j] - l2 * w[j]
        steepest = max(steepest, abs(slope))
        if w[j] != 0:
            norm, along, squares = norm + abs(w[j]), along + w[j] * slope, squares + w[j] ** 2
    lost = 1 - l1 / steepest
    return l1 * norm - (1 - lost) * along + lost**2 * l2 * squares / 2 + constants, lost
