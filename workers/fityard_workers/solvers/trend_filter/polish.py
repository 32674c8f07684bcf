"""From a point near the optimum to the piecewise polynomial with just its knots."""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.solvers.trend_filter.certificate import certify
from fityard_workers.solvers.trend_filter.method import Iterate
from fityard_workers.solvers.trend_filter.smoother import Smoother

ROUNDS = 4
FREE = 1e12  # the q of a knot. It is finite since knots in a gap may be more than the data can fix.
ROUNDING = 1e-12
NEGLIGIBLE = 1e-9  # the size of a knot, beside the largest


class TrendProblem(NamedTuple):
    """The arguments that define one fit, as `method.Method` describes them."""

    y: Array
    weights: Array
    order: int
    lam: float


class Point(NamedTuple):
    """A primal `x`, (n,), and a dual `v`, (n − order − 1,)."""

    x: Array
    v: Array
    dx: Array  # Dx, kept apart from x, whose rounding would swamp it


def polish(
    problem: TrendProblem, smoother: Smoother, near: Point, signs: Array
) -> tuple[Iterate, bool]:
    """Solve for the knots that `signs` guesses, and correct the guess a few times.

    Returns the best fit, and whether it meets the conditions of optimality.
    """
    lam = problem.lam
    # Any convex bridge over a gap costs what its chord does, and the chord has the fewest knots.
    allowed = problem.weights[1:-1] if problem.order == 1 else np.ones(len(signs), bool)
    signs = signs * allowed
    fits, violations = [], len(signs) + 1
    for _ in range(ROUNDS):
        knots = np.flatnonzero(signs != 0)
        (x, v, dx), dv = _on_knots(smoother, near, knots, lam * signs[knots], FREE / min(lam, 1.0))
        objective, gap = certify(*problem, x, v, dx, dv)
        v += dv
        sizes = dx[knots] * signs[knots]
        wrong = knots[sizes <= NEGLIGIBLE * sizes.max(initial=0.0)]
        missed = _peaks(np.abs(v) * allowed, lam * (1 + ROUNDING))
        if not len(wrong) and len(missed):
            # On noise-free data v runs along its bound, and rounding carries it over.
            gap = min(gap, certify(*problem, x, near.v, dx).gap)
        fits.append(Iterate(x, objective, gap, knots, False))
        if not len(wrong) and (not len(missed) or gap <= ROUNDING * objective):
            return fits[-1], True
        before = violations
        violations = len(wrong) + len(missed)
        if violations > before:
            break
        signs[missed] = np.sign(v[missed]) if gap > ROUNDING * objective else 0
        signs[wrong] = 0
    return min(fits, key=lambda fit: fit.gap), False


def _on_knots(
    smoother: Smoother, near: Point, knots: Array, bounds: Array, free: float
) -> tuple[Point, Array]:
    """Minimise with Dx = 0 away from `knots`, and v held at `bounds` on them.

    The change of v is returned beside it, since their sum would be rounded.
    """
    v, q, c = near.v.copy(), np.zeros(len(near.v)), -near.dx
    v[knots] = bounds
    q[knots] = free
    c[knots] = 0.0
    smoother.linearise(near.x, v, q)
    smoother.solve(c)
    smoother.dv[knots] = 0.0
    return Point(near.x + smoother.dx, v, near.dx + smoother.du), smoother.dv


def _peaks(size: Array, limit: float) -> Array:
    """Return the positions of the local maxima of `size` that exceed `limit`."""
    over = np.flatnonzero(size > limit)
    before, after = size[np.maximum(over - 1, 0)], size[np.minimum(over + 1, len(size) - 1)]
    return over[(size[over] >= before) & (size[over] >= after)]
