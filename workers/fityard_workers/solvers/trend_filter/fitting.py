"""Preparing a signal for the methods, fitting the trivial cases, and undoing the preparation."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.polynomial.legendre import legvander

from fityard.data.arrays import Array
from fityard_workers.solvers.trend_filter import fused, interior_point
from fityard_workers.solvers.trend_filter.certificate import EPSILON, largest_useful_lam
from fityard_workers.solvers.trend_filter.method import Iterate, Method
from fityard_workers.solvers.trend_filter.simd import depth_of


def direct_method(order: int) -> Method:
    """Return the CPU's method for an order."""
    return interior_point.solve if order else fused.solve


class Signal:
    """A signal without its polynomial trend, scaled to a size of about 1.

    `y` runs from the first value that is present to the last. It is the residual of a polynomial
    fit, divided by `scale`, with 0 at a gap. `weights` is true where a value is present. The
    penalty is zero for a polynomial, so removing one changes nothing but the rounding.
    """

    def __init__(self, values: Array, order: int) -> None:
        """`values` is (rows,), with NaN for a gap. It must hold at least one number."""
        present = ~np.isnan(values)
        self.order = order
        self._first = int(present.argmax())  # missing rows at the start
        self._after = 0 if present[-1] else int(present[::-1].argmax())  # and at the end
        span = slice(self._first, len(values) - self._after)
        self.weights = present[span]
        self.count = int(np.count_nonzero(self.weights))
        self._values = values[span]
        gaps = np.flatnonzero(~self.weights)

        self._offset = float(self._values[0])
        self.y = np.subtract(self._values, self._offset, dtype=np.float64)
        self.y[gaps] = 0.0
        spread = size = _largest(self.y)
        self._trend: Array | float = 0.0
        if order:
            self._remove_polynomial(len(values), span)
            size = _largest(self.y)
            if size <= EPSILON * (abs(self._offset) + 16 * spread):
                self.y[:] = 0.0  # a polynomial, but for rounding
        else:
            self._trend = float(self.y.sum()) / self.count
            self.y -= self._trend
            self.y[gaps] = 0.0
        # A power of two, so that scaling is exact.
        self.scale = math.ldexp(1.0, max(math.frexp(size)[1] - 1, -1000))
        self.y *= 1 / self.scale
        self.largest_lam = largest_useful_lam(self.y, depth_of(order)) * self.scale

    def _remove_polynomial(self, rows: int, span: slice) -> None:
        places = (np.arange(rows) - self._first) * (2 / len(self.y)) - 1
        basis = legvander(places, min(self.order, self.count - 1))
        seen = basis[span] * self.weights[:, None]
        inverse = np.linalg.pinv(seen)
        for _ in range(2):  # the second pass takes out the rounding of the first
            coefficients = inverse @ self.y
            self.y -= seen @ coefficients
            self._trend = self._trend + basis @ coefficients
        if self.count <= self.order + 1:
            self.y[:] = 0.0

    def fit(self, method: Method, lam: float, tol: float, max_iter: int) -> Iterator[Iterate]:
        """Yield the iterates for `lam`, which is in the user's units.

        Their x is divided by `scale`, and their objective and gap by its square.
        """
        if lam >= self.largest_lam:
            # The dual that solves Dᵀv = y is within ±lam, and leaves no gap.
            objective = 0.5 * float(self.y @ self.y)
            yield Iterate(np.zeros(len(self.y)), objective, 0.0, np.empty(0, np.int64), True)
        elif lam / self.scale == 0.0:
            yield self._interpolation()
        else:
            yield from method(self.y, self.weights, self.order, lam / self.scale, tol, max_iter)

    def _interpolation(self) -> Iterate:
        """Return the fit for lam = 0, which passes through every value."""
        seen = np.flatnonzero(self.weights)
        if self.order:
            x = np.interp(np.arange(len(self.y)), seen, self.y[seen])
        else:
            x = self.y[seen[np.cumsum(self.weights) - 1]]
        rounding = 2**self.order * 8 * EPSILON * _largest(self._values[seen]) / self.scale
        bends = np.abs(np.diff(x, self.order + 1)) > (rounding if self.order else 0.0)
        return Iterate(x, 0.0, 0.0, np.flatnonzero(bends), True)

    def fitted(self, iterate: Iterate) -> Array:
        """Return a value for every row. The first and last pieces go on over gaps at the ends."""
        x = iterate.x
        if self._first or self._after:
            before = _continued(x[::-1], self.order, self._first)[::-1]
            x = np.concatenate([before, x, _continued(x, self.order, self._after)])
        x = x * self.scale
        x += self._trend
        x += self._offset
        return x

    def knot_rows(self, iterate: Iterate) -> Array:
        """Return the middle row of each difference that is not zero, or the later of two."""
        return iterate.knots + (self._first + self.order // 2 + 1)


def _largest(values: Array) -> float:
    return float(max(values.max(), -values.min()))


def _continued(x: Array, order: int, rows: int) -> Array:
    """Extend the polynomial through the last order + 1 values of x by `rows` more."""
    tail, more = x[-order - 1 :], np.zeros(rows)
    for level in reversed(range(len(tail))):
        more = np.diff(tail, level)[-1] + np.cumsum(more)
    return more
