"""Order 0, exactly and in linear time.

A scan for the taut string is fastest on noisy data, but quadratic on a smooth ramp. Once it has
spent its allowance, dynamic programming takes over, which is linear on any data.

Sources: Condat, "A direct algorithm for 1D total variation denoising" (2013); Johnson, "A dynamic
programming algorithm for the fused lasso and L0-segmentation" (2013).
"""

from collections.abc import Iterator

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard_workers.solvers.trend_filter.certificate import EPSILON
from fityard_workers.solvers.trend_filter.method import Iterate

VISITS_A_POINT = 12
LONG_PIECE = 100


def solve(
    y: Array, weights: Array, order: int, lam: float, tol: float, max_iter: int
) -> Iterator[Iterate]:
    """Yield the one exact iterate of a `method.Method`. The level before a gap holds across it."""
    observed = y if weights.all() else y[weights]
    n = len(observed)
    x = np.empty(n)
    # Noise-free data meets a bound exactly, and rounding must not make a knot of that.
    rounding = min(64 * EPSILON, 1e-9 * lam)
    if not _taut_string(observed, lam, rounding, VISITS_A_POINT * n, x):
        # Only the pages that the queue reaches are ever touched.
        _dynamic_programming(observed, lam, rounding, x, np.empty(n), np.empty((2 * n + 2, 3)))
    objective, gap = _certify(observed, lam, x)
    if observed is not y:
        x = x[np.cumsum(weights) - 1]
    yield Iterate(x, objective, gap, np.flatnonzero(x[1:] != x[:-1]), gap <= tol * objective)


@kernel
def _taut_string(y: Array, lam: float, rounding: float, allowance: int, x: Array) -> bool:
    """Write the fit to `x`. Return False if that takes more visits than `allowance`.

    A piece grows while some level keeps the running sum of its residuals within ±lam. The levels
    that do so lie from `low` to `high`. When none is left, the piece ends at the point that set the
    bound which was crossed.
    """
    one, last = np.uint64(1), np.uint64(len(y) - 1)
    start, carried, level = np.uint64(0), 0.0, np.inf
    while start <= last:
        base, total, length = y[start], carried, 0.0
        low, high = -np.inf, np.inf
        low_at = high_at = t = start
        while True:
            total += y[t] - base
            length += 1.0
            if length > LONG_PIECE:
                # By now the bounds seldom move, and a predictable branch is cheaper than dividing.
                while t < last and high * length - lam < total < low * length + lam:
                    t += one
                    total += y[t] - base
                    length += 1.0
            margin, share = (lam if t < last else 0.0), 1.0 / length
            floor, ceiling = (total - margin) * share, (total + margin) * share
            if floor > high or ceiling < low or t == last:
                break
            low_at, high_at = (t if floor >= low else low_at), (t if ceiling <= high else high_at)
            low, high = max(low, floor), min(high, ceiling)
            t += one
        allowance -= int(length)
        if allowance < 0:
            return False
        if floor > high:
            found, end, carried = base + high, high_at, -lam
        elif ceiling < low:
            found, end, carried = base + low, low_at, lam
        else:
            found, end = base + floor, last
        if abs(found - level) > rounding:
            level = found
        while start <= end:
            x[start] = level
            start += one
    return True


@kernel
def _dynamic_programming(
    y: Array, lam: float, rounding: float, x: Array, upper: Array, queue: Array
) -> None:
    """Write the fit to `x`. `upper`, (n,), and `queue`, (2n + 2, 3), are scratch.

    The least cost of y[:t + 1], as a function of x[t], has a piecewise linear derivative. `queue`
    holds its breakpoints: the place, and the change of slope and of intercept there. Each step
    clips the derivative to ±lam, and the two places of the cut bound x[t] given x[t + 1].
    """
    n, one = len(y), np.uint64(1)  # unsigned positions skip the test for a negative index
    first, last = np.uint64(n), np.uint64(n + 1)
    x[0], upper[0] = y[0] - lam, y[0] + lam
    queue[first, 0], queue[first, 1], queue[first, 2] = x[0], 1.0, lam - y[0]
    queue[last, 0], queue[last, 1], queue[last, 2] = upper[0], -1.0, lam + y[0]
    for t in range(1, n):
        # The last value is where the derivative is 0, not -lam.
        rise = 1.0
        left = -y[t] if t < n - 1 else -y[t] - lam
        while first <= last and rise * queue[first, 0] + left < 0.0:
            rise += queue[first, 1]
            left += queue[first, 2]
            first += one
        fall, right = -1.0, y[t]
        while first <= last and fall * queue[last, 0] + right < 0.0:
            fall += queue[last, 1]
            right += queue[last, 2]
            last -= one
        first -= one
        last += one
        low, high = -left / rise, -right / fall
        queue[first, 0], queue[first, 1], queue[first, 2] = low, rise, left
        queue[last, 0], queue[last, 1], queue[last, 2] = high, fall, right
        x[t], upper[t] = low, high

    level = x[n - 1]
    for t in range(n - 2, -1, -1):
        if level < x[t] - rounding:
            level = x[t]
        elif level > upper[t] + rounding:
            level = upper[t]
        x[t] = level


@kernel
def _certify(y: Array, lam: float, x: Array) -> tuple[float, float]:
    """Return the objective and the gap, for the dual that the running sum of residuals gives."""
    loss = penalty = mismatch = v = 0.0
    for t in range(len(y) - 1):
        residual, jump = y[t] - x[t], x[t + 1] - x[t]
        loss += residual**2
        v -= residual
        wanted = v
        if jump != 0.0 or abs(v) > lam:
            v = np.copysign(lam, jump if jump != 0.0 else v)
            penalty += abs(jump)
            mismatch += (wanted - v) ** 2
    residual = y[-1] - x[-1]
    return 0.5 * (loss + residual**2) + lam * penalty, 0.5 * (mismatch + (residual - v) ** 2)
