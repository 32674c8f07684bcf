"""trend_filter beside the fastest C routine for order 0, and cvxpy with Clarabel for order 1.

Our times run from the raw signal to the fitted one, and include the certificate. Clarabel's is
its own solve time, without what cvxpy spends on stating the problem.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial

import cvxpy as cp
import numpy as np
from TVDCondat2013 import tvd_2013

from benchmarks.harness import Row, duration, speedup
from benchmarks.timing import Run, take_turns, timed
from fityard.data.arrays import Array
from fityard_workers.solvers.trend_filter.fitting import Signal, direct_method

TOL = 1e-6


def square_wave(points: int) -> Array:
    wave = np.sign(np.sin(np.linspace(0.1, 20, points)))
    return wave + 0.3 * np.random.default_rng(0).normal(size=points)


def ours(y: Array, order: int, lam: float) -> Array:
    signal = Signal(y, order)
    [last] = deque(signal.fit(direct_method(order), lam, TOL, 200), maxlen=1)
    assert last.converged
    return signal.fitted(last)


def clarabel(y: Array, lam: float) -> Run:
    """Minimise |y - x|² / 2 + lam |D²x|₁. The result is x."""
    x = cp.Variable(len(y))
    problem = cp.Problem(cp.Minimize(0.5 * cp.sum_squares(y - x) + lam * cp.norm1(cp.diff(x, 2))))
    problem.solve(solver=cp.CLARABEL, tol_gap_rel=TOL, tol_gap_abs=TOL, tol_feas=TOL)
    return Run(problem.solver_stats.solve_time, x.value)


def order_0(what: str, y: Array, lam: float, repeats: int, target: float | None) -> Row:
    sides = partial(timed, ours, y, 0, lam), partial(timed, tvd_2013, y, lam)
    (mine, x), (theirs, expected) = take_turns(repeats, *sides)
    np.testing.assert_allclose(x, expected, atol=1e-8)
    goal, met = (f"within {target:g}×", mine <= target * theirs) if target else ("", None)
    peer, result = f"TVDCondat2013 {duration(theirs)}", f"{mine / theirs:.3g}× its time"
    return Row(
        f"order 0, {len(y):,} points, {what}",
        duration(mine),
        peer,
        result,
        goal,
        met,
        "the same fit within 1e-8",
    )


def order_1(points: int, lam: float, repeats: int) -> Row:
    y = square_wave(points)
    sides = partial(timed, ours, y, 1, lam), partial(clarabel, y, lam)
    (mine, x), (theirs, expected) = take_turns(repeats, *sides)

    def objective(x: Array) -> float:
        return 0.5 * np.sum((y - x) ** 2) + lam * np.abs(np.diff(x, 2)).sum()

    assert objective(x) <= objective(expected) * (1 + TOL)
    return speedup(
        f"order 1, {points:,} points, lam {lam:g}",
        mine,
        "Clarabel",
        theirs,
        8,
        f"objective {objective(x) / objective(expected) - 1:+.0e}",
    )


def run(quick: bool) -> Iterator[Row]:
    points = 100_000 if quick else 1_000_000
    for lam in (0.5, 10.0, 300.0):
        yield order_0(f"lam {lam:g}", square_wave(points), lam, repeats=15, target=1.5)
    # The peer takes many seconds on this one, so it runs once. A short curve warms both sides up.
    short, curve = (np.sin(np.linspace(0, 20, count)) for count in (30_000, points))
    order_0("", short, 10.0, repeats=1, target=None)
    yield order_0("noise-free curve", curve, 10.0, repeats=1, target=None)
    yield order_1(1080, 10.0, repeats=10)
    yield order_1(points // 10, 1000.0, repeats=3)
