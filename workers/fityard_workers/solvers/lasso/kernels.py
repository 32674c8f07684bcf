"""Passes of coordinate descent, which change `w`, of shape (columns,), in place.

    w[j] = soft_threshold(curvature[j] w[j] + correlation[j], l1) / (curvature[j] + l2)

Here `curvature` is the diagonal of X'X / n, and `correlation` is X'(y - Xw) / n. `history` is
(passes + 1, columns): a sweep does one pass for each row after the first, and records `w` there.
Source: Friedman, Hastie and Tibshirani, "Regularization Paths for Generalized Linear Models via
Coordinate Descent" (2010), section 2.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel

U = np.uint64


@inline
def coordinate_minimum(
    old: float, correlation: float, curvature: float, l1: float, l2: float
) -> float:
    """Return the best value of one coefficient while the others stay as they are."""
    target = curvature * old + correlation
    excess = abs(target) - l1
    if excess > 0 and curvature > 0:
        return float(np.sign(target) * excess / (curvature + l2))
    return 0.0


@kernel
def sweep_gram(
    gram: Array, w: Array, correlation: Array, l1: float, l2: float, history: Array
) -> None:
    """Descend with `gram` = X'X / n, (columns, columns), and keep `correlation` up to date."""
    for epoch in range(1, len(history)):
        for j in range(len(w)):
            new = coordinate_minimum(w[j], correlation[j], gram[j, j], l1, l2)
            if new != w[j]:
                change, row = new - w[j], gram[j]
                w[j] = new
                for i in range(U(len(w))):
                    correlation[i] -= change * row[i]
            history[epoch, j] = new


@kernel
def sweep_sparse(
    starts: Array,
    rows: Array,
    values: Array,
    chosen: Array,
    train: Array,
    means: Array,
    curvatures: Array,
    residual: Array,
    count: float,
    w: Array,
    l1: float,
    l2: float,
    history: Array,
) -> None:
    """Descend on the `chosen` sparse columns, and update `residual`, of shape (rows,).

    `starts`, `rows` and `values` are all columns, uncentred, in CSC form. `means` and `curvatures`
    are (all columns,). `train` has each row's weight, or 0 if it is left out, and `count` is their
    sum. `residual` has been multiplied by `train`.

    `residual` starts centred. Centring it after each change would touch every row, so its sum is
    tracked instead.
    """
    total = 0.0
    for epoch in range(1, len(history)):
        for a, j in enumerate(chosen):
            product = 0.0
            for k in range(U(starts[j]), U(starts[j + 1])):
                product += values[k] * residual[rows[k]]
            correlation = (product - means[j] * total) / count
            new = coordinate_minimum(w[a], correlation, curvatures[j], l1, l2)
            if new != w[a]:
                change = new - w[a]
                w[a] = new
                total -= change * means[j] * count
                for k in range(U(starts[j]), U(starts[j + 1])):
                    residual[rows[k]] -= change * values[k] * train[rows[k]]
            history[epoch, a] = new


@kernel
def entries(matrix: Array, left: Array, right: Array) -> Array:
    """Copy the rows `left` and the columns `right` of a matrix."""
    block = np.empty((len(left), len(right)))
    for a, i in enumerate(left):
        for b, j in enumerate(right):
            block[a, b] = matrix[U(i), U(j)]
    return block


def submatrix(matrix: Array, chosen: Array) -> Array:
    """Copy the `chosen` rows and columns of a square matrix."""
    return entries(matrix, chosen, chosen)


@kernel
def schur_complement(matrix: Array, chosen: Array, left: Array, right: Array) -> Array:
    """Return `submatrix` less left' right. Those two are (a few rows, len(chosen))."""
    block = np.empty((len(chosen), len(chosen)))
    for a, i in enumerate(chosen):
        row = block[a]
        for b in range(U(len(chosen))):
            row[b] = matrix[U(i), U(chosen[b])]
        for k in range(len(left)):
            times = left[k, a]
            for b in range(U(len(chosen))):
                row[b] -= times * right[k, b]
    return block


@kernel
def certify_one(
    w: Array, correlation: Array, xty: Array, yty: float, l1: float, l2: float
) -> tuple[float, float]:
    """Return what `certificate.certify` does, for one `w`, at a tenth of its cost."""
    fitted = along_w = norm = 0.0
    steepest = l1
    for j in range(len(w)):
        downhill = correlation[j] - l2 * w[j]
        fitted += xty[j] * w[j]
        along_w += downhill * w[j]
        norm += abs(w[j])
        steepest = max(steepest, abs(downhill))
    ry = yty - fitted
    rr = np.maximum(ry - along_w, 0.0)
    shrink = l1 / steepest
    objective = rr / 2 + l1 * norm
    return objective, np.maximum(objective - shrink * ry + shrink**2 * rr / 2, 0.0)


@kernel
def violation(w: Array, correlation: Array, l1: float, l2: float) -> float:
    """Return by how much the worst coefficient misses its optimality condition."""
    worst = 0.0
    for j in range(len(w)):
        downhill = correlation[j] - l2 * w[j]
        worst = max(worst, abs(downhill - l1 * np.sign(w[j])) if w[j] else abs(downhill) - l1)
    return worst
