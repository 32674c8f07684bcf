"""The objective of a fit, and its duality gap, which bounds the distance from the minimum."""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel
from fityard_workers.solvers.trend_filter.simd import Depth, depth_of, stack_vector

EPSILON = float(np.finfo(np.float64).eps)


class Certificate(NamedTuple):
    objective: float
    gap: float


def certify(
    y: Array,
    weights: Array,
    order: int,
    lam: float,
    x: Array,
    v: Array,
    dx: Array | None = None,
    dv: Array | None = None,
) -> Certificate:
    """Bound a primal `x` by a dual `v`. At the optimum y − x = Dᵀv, and v = lam·sign(Dx) at knots.

        gap = ½‖y − x − Dᵀv‖² + Σ (lam·|Dx| − v·Dx)

    A `v` outside ±lam is scaled into it. At a missing value Dᵀv must be 0. What it has there beyond
    rounding is charged as if x were wrong by the whole range of x and y.

    Pass `dx` only if `x` was built from it. A large lam then does not magnify the rounding of `x`.
    With `dv` the dual is v + dv, unrounded, for a lam so large that v alone cannot resolve y − x.
    """
    dx = np.diff(x, order + 1) if dx is None else dx
    dv = np.empty(0) if dv is None else dv
    return Certificate(*_certify(y, weights, lam, x, v, dx, dv, depth_of(order)))


@inline
def transposed_difference(earlier: Array, value: float, depth: int) -> float:
    """Return the next entry of Dᵀv, when called with each v in turn and then zeros.

    `earlier` carries the last value of each of the `depth` stages. Taking one difference after
    another rounds far less than a sum with binomial weights.
    """
    for i in range(depth):
        earlier[i], value = value, earlier[i] - value
    return value


@kernel
def _certify(
    y: Array, weights: Array, lam: float, x: Array, v: Array, dx: Array, dv: Array, depth: Depth
) -> tuple[float, float]:
    """Return the objective and the gap of `certify`. An empty `dv` stands for zeros."""
    largest = lam
    for t in range(len(v)):
        largest = max(largest, abs(v[t] + (dv[t] if len(dv) else 0.0)))
    shrink = lam / largest
    rounding = 2.0 ** len(depth) * 4 * EPSILON * largest
    earlier, earlier_fine = stack_vector(), stack_vector()
    loss = penalty = mismatch = slack = stray = 0.0
    for t in range(len(y)):
        dual, fine = (v[t] if t < len(v) else 0.0), (dv[t] if t < len(dv) else 0.0)
        if t < len(v):
            penalty += abs(dx[t])
            slack += lam * abs(dx[t]) - shrink * (dual + fine) * dx[t]
        transposed = transposed_difference(earlier, dual, len(depth))
        transposed = shrink * (transposed + transposed_difference(earlier_fine, fine, len(depth)))
        if weights[t]:
            loss += (y[t] - x[t]) ** 2
            mismatch += (y[t] - x[t] - transposed) ** 2
        else:
            stray += max(abs(transposed) - rounding, 0.0)
    if stray > 0.0:
        low = high = y[0]
        for t in range(len(y)):
            low, high = min(low, x[t], y[t]), max(high, x[t], y[t])
        stray *= high - low
    return 0.5 * loss + lam * penalty, 0.5 * mismatch + max(slack, 0.0) + stray


@kernel
def largest_useful_lam(y: Array, depth: Depth) -> float:
    """Return the least lam that leaves no knot, which is max |v| where Dᵀv = y.

    `y` must be orthogonal to the polynomials of the order.
    """
    sums, largest = stack_vector(), 0.0
    for t in range(len(y) - len(depth)):
        value = y[t]
        for i in range(len(depth)):
            sums[i] += value
            value = sums[i]
        largest = max(largest, abs(value))
    return largest
