"""Passes of coordinate descent (Friedman, Hastie and Tibshirani 2010), changing w in place.

Each does one pass for every row of `history` after the first, and records w there.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel

U = np.uint64


@inline
def _minimum(old: float, correlation: float, curvature: float, l1: float, l2: float) -> float:
    target = curvature * old + correlation
    excess = abs(target) - l1
    return float(np.sign(target) * excess / (curvature + l2)) if excess > 0 < curvature else 0.0


@kernel
def sweep_gram(
    gram: Array, w: Array, correlation: Array, l1: float, l2: float, history: Array
) -> None:
    """`correlation` = X'(y - Xw) / n is kept up to date."""
    for epoch in range(1, len(history)):
        for j in range(len(w)):
            new = _minimum(w[j], correlation[j], gram[j, j], l1, l2)
            if new != w[j]:
                change, row, w[j] = new - w[j], gram[j], new
                for i in range(U(len(w))):
                    correlation[i] -= change * row[i]
            history[epoch, j] = new


@kernel
def sweep_sparse(
    starts: Array,
    rows: Array,
    values: Array,
    means: Array,
    curvatures: Array,
    residual: Array,
    count: int,
    w: Array,
    l1: float,
    l2: float,
    history: Array,
) -> None:
    """Columns are stored uncentred, and without the rows that do not train.

    `residual` starts centred. Rather than shift it all after each change, its sum is tracked.
    """
    total = 0.0
    for epoch in range(1, len(history)):
        for j in range(len(w)):
            product = 0.0
            for k in range(U(starts[j]), U(starts[j + 1])):
                product += values[k] * residual[U(rows[k])]
            new = _minimum(w[j], (product - means[j] * total) / count, curvatures[j], l1, l2)
            if new != w[j]:
                change, w[j] = new - w[j], new
                total -= change * means[j] * count
                for k in range(U(starts[j]), U(starts[j + 1])):
                    residual[U(rows[k])] -= change * values[k]
            history[epoch, j] = new


@kernel
def submatrix(matrix: Array, chosen: Array) -> Array:
    block = np.empty((len(chosen), len(chosen)))
    for a, i in enumerate(chosen):
        for b, j in enumerate(chosen):
            block[a, b] = matrix[U(i), U(j)]
    return block


@kernel
def combine(matrix: Array, w: Array) -> Array:
    """Return w @ matrix[:len(w)], reading only the rows where w is not zero."""
    total = np.zeros(matrix.shape[1])
    for j in range(len(w)):
        if w[j] != 0:
            weight, row = w[j], matrix[j]
            for i in range(U(len(total))):
                total[i] += weight * row[i]
    return total


@kernel
def certify_one(
    w: Array, correlation: Array, xty: Array, yty: float, l1: float, l2: float
) -> tuple[float, float]:
    """`certificate.certify` for one w, at a tenth of the cost of its NumPy calls."""
    fitted = pulled = norm = 0.0
    steepest = l1
    for j in range(len(w)):
        pull = correlation[j] - l2 * w[j]
        fitted, pulled = fitted + xty[j] * w[j], pulled + pull * w[j]
        norm, steepest = norm + abs(w[j]), max(steepest, abs(pull))
    ry = yty - fitted
    rr, shrink = np.maximum(ry - pulled, 0.0), l1 / steepest
    objective = rr / 2 + l1 * norm
    return objective, np.maximum(objective - shrink * ry + shrink**2 * rr / 2, 0.0)
