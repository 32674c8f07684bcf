"""Orders 1 to 3: a primal-dual interior-point method, then a polish that makes the knots exact.

Source: Kim, Koh, Boyd and Gorinevsky, "l1 trend filtering" (2009), here with Mehrotra's
predictor and corrector.
"""

from collections.abc import Iterator

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.solvers.trend_filter import kernels
from fityard_workers.solvers.trend_filter.certificate import certify
from fityard_workers.solvers.trend_filter.method import Iterate
from fityard_workers.solvers.trend_filter.polish import Point, TrendProblem, polish
from fityard_workers.solvers.trend_filter.smoother import Smoother

TO_BOUNDARY = 0.95
POLISH_FROM = 1e-9  # the relative gap at which nearly all knots stand out, even among thousands
EXHAUSTED = 1e-17  # complementarity, relative to the objective, that rounding hides


class CentralPath:
    """The interior point, with the slacks and multipliers that `kernels` describes.

    `signs` is its guess of the sign of each entry of Dx, with 0 where there is no knot.
    """

    def __init__(self, problem: TrendProblem, smoother: Smoother) -> None:
        y, _, order, lam = problem
        self._smoother = smoother
        size = len(y) - order - 1
        self.point = Point(np.zeros(len(y)), np.zeros(size), np.zeros(size))
        self.signs = np.zeros(size, np.int8)
        power = float(np.mean(y * y))
        self._z = np.full((2, size), min(power / lam, power**0.5))
        self._slack = np.full((2, size), lam)
        self._aim = np.empty((2, size))
        self._q, self._c = np.empty((2, size))

    @property
    def complementarity(self) -> float:
        """The sum of slack times multiplier, which is zero at the optimum."""
        return float(np.einsum("ij,ij", self._z, self._slack))

    def step(self) -> None:
        """Do one predictor and one corrector step, which share a factorisation."""
        z, slack, aim, newton = self._z, self._slack, self._aim, self._smoother
        kernels.predictor(z, slack, self._q, self._c)
        newton.linearise(self.point.x, self.point.v, self._q)
        newton.solve(self._c)
        mu = kernels.centring(z, slack, newton.dv)
        kernels.corrector(z, slack, newton.dv, mu, aim, self._c)
        newton.solve(self._c)
        step = min(1.0, TO_BOUNDARY * kernels.longest_step(z, slack, newton.dv, aim))
        kernels.advance(z, slack, aim, newton.dv, step, self.signs)
        for values, change in zip(self.point, (newton.dx, newton.dv, newton.du), strict=True):
            kernels.add_scaled(values, change, step)


def solve(
    y: Array, weights: Array, order: int, lam: float, tol: float, max_iter: int
) -> Iterator[Iterate]:
    """Yield an iterate after each step, as `method.Method` describes.

    It goes on past `tol` until the knots are exact, or until rounding allows no more.
    """
    problem, smoother = TrendProblem(y, weights, order, lam), Smoother(y, weights, order)
    path = CentralPath(problem, smoother)
    best: Iterate | None = None  # the interior point with the least gap
    sparse: Iterate | None = None  # the best polished fit, whose Dx is zero between knots
    for left in reversed(range(max_iter)):
        path.step()
        objective, gap = certify(*problem, *path.point)
        if best is not None and not np.isfinite(gap):
            break
        knots = np.flatnonzero(path.signs != 0)  # NumPy searches booleans far faster than integers
        current = Iterate(path.point.x, objective, gap, knots, False)
        if best is None or gap < best.gap:
            best = current._replace(x=current.x.copy())
        remaining = path.complementarity / objective
        if remaining <= POLISH_FROM or (not left and gap <= tol * objective):
            polished, exact = polish(problem, smoother, path.point, path.signs)
            if sparse is None or polished.gap < sparse.gap:
                sparse = polished
            if exact and polished.gap <= tol * polished.objective:
                sparse = polished
                break
        if not left or remaining <= EXHAUSTED:
            break
        yield current
    assert best is not None
    if sparse is not None and sparse.gap <= max(tol * sparse.objective, 10 * best.gap):
        only_best_converged = best.gap <= tol * best.objective < sparse.gap
        if not only_best_converged:
            best = sparse
    yield best._replace(converged=best.gap <= tol * best.objective)
