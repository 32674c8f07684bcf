"""The banded system of a Newton step, solved as a Kalman smoother solves it.

    W dx + Dᵀ dv = r,    D dx = q·dv + c

Eliminating dx leaves DDᵀ + q, whose condition grows as a segment's length to the power
2·order + 2, and needs W to have no zeros. Here the state is a value of dx with its differences, so
a long segment is as well conditioned as a short one, and a gap or a q of 0 is no special case.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard_workers.solvers.trend_filter.certificate import transposed_difference
from fityard_workers.solvers.trend_filter.simd import Depth, depth_of, stack_matrix, stack_vector

NO_INFORMATION = 1e-60  # not 0, which the first rotations would divide by


class Smoother:
    """The factors and the solution of that system, for one signal of n points.

    Each `solve` overwrites `dx`, (n,), and `dv` and `du` = D dx. Those two, like `q` and `c`, are
    (n − order − 1,).
    """

    def __init__(self, y: Array, weights: Array, order: int) -> None:
        n = len(y)
        self._depth = depth_of(order)
        self._y, self._weights = y, weights
        self._gains, self._start = np.empty((n, order + 2)), np.empty((order + 1, order + 1))
        self._r, self.dx = np.empty(n), np.empty(n)
        self._q, self.dv, self.du = np.empty((3, n - order - 1))

    def linearise(self, x: Array, v: Array, q: Array) -> None:
        """Factorise for `q`, and take r = W(y − x) − Dᵀv."""
        self._q = q
        _residual(self._y, self._weights, x, v, self._r, self._depth)
        _factorise(self._weights, q, self._gains, self._start, self._depth)

    def solve(self, c: Array) -> None:
        """Solve for `c`, with the `q` and r of the last `linearise`."""
        factors = self._q, self._gains, self._start
        _solve(*factors, self._r, c, self.dx, self.dv, self.du, self._depth)


@kernel
def _residual(y: Array, weights: Array, x: Array, v: Array, r: Array, depth: Depth) -> None:
    """Write W(y − x) − Dᵀv to `r`, of shape (n,)."""
    earlier = stack_vector()
    for t in range(len(y)):
        transposed = transposed_difference(earlier, v[t] if t < len(v) else 0.0, len(depth))
        r[t] = (y[t] - x[t] if weights[t] else 0.0) - transposed


@kernel
def _factorise(weights: Array, q: Array, gains: Array, start: Array, depth: Depth) -> None:
    """Run the Riccati recursion backwards on LᵀdL, with L unit lower triangular.

    In that form `d` is only ever added to or scaled, so it cannot cancel or turn negative. It fills
    `gains`, (n, order + 2), with each point's feedback gains, and `start`, (order + 1, order + 1),
    with the factors at the first point.
    """
    m = len(depth)
    k = m - 1
    L, d, carry, row = stack_matrix(), stack_vector(), stack_vector(), stack_vector()
    for i in range(m):
        L[i, i], d[i] = 1.0, NO_INFORMATION
    for t in range(len(weights) - 1, -1, -1):
        # The highest difference may change here, so less is known about it.
        kept = 1.0 / (1.0 + (q[t] if t < len(q) else 0.0) * d[k])
        weight = d[k] * kept
        gains[t, m] = kept
        for j in range(m):
            gains[t, j] = weight * L[k, j]
            carry[j] = L[k, j] + (L[k, j - 1] if j else 0.0)
        # A step back widens each row by one entry. Rotations without roots restore the triangle.
        for back in range(k):
            i = k - 1 - back
            pivot = carry[i + 1]
            d[i + 1] = d[i] + weight * pivot * pivot
            inverse = 1.0 / d[i + 1]
            cosine, sine = d[i] * inverse, weight * pivot * inverse
            for j in range(k):
                if j <= i:
                    row[j] = L[i, j] + (L[i, j - 1] if j else 0.0)
                    L[i + 1, j] = cosine * row[j] + sine * carry[j]
                    carry[j] -= pivot * row[j]
            weight *= cosine
        d[0] = weight * carry[0] * carry[0] + (1.0 if weights[t] else NO_INFORMATION)
    for i in range(m):
        for j in range(m):
            start[i, j] = d[i] if i == j else L[i, j]


@kernel
def _solve(
    q: Array,
    gains: Array,
    start: Array,
    r: Array,
    c: Array,
    dx: Array,
    dv: Array,
    du: Array,
    depth: Depth,
) -> None:
    """Fill `dx`, `dv` and `du`: pass backwards, solve for the first state, and pass forwards."""
    m = len(depth)
    k = m - 1
    s = stack_vector()  # backwards the cost's linear term, forwards the state
    for t in range(len(r) - 1, -1, -1):
        if t < len(q):
            push = q[t] * s[k] + c[t]
            for j in range(k):
                s[j] -= gains[t, j] * push
            s[k] = dv[t] = gains[t, m] * s[k] - gains[t, k] * c[t]
        for j in range(k):
            s[k - j] += s[k - j - 1]
        s[0] += r[t]

    for back in range(m):
        for j in range(m):
            if j < k - back:
                s[j] -= start[k - back, j] * s[k - back]
    for i in range(m):
        s[i] /= start[i, i]
        for j in range(m):
            if j < i:
                s[i] -= start[i, j] * s[j]

    for t in range(len(r)):
        dx[t] = s[0]
        for j in range(k):
            s[j] += s[j + 1]
        if t < len(q):
            dual = dv[t]
            for j in range(m):
                dual -= gains[t, j] * s[j]
            change = q[t] * dual + c[t]
            dv[t], du[t] = dual, change
            s[k] += change
