"""Orders 0 and 1 without gaps by the shared ADMM, on NumPy or CuPy.

ADMM finds where the knots are, and the polish then solves for them exactly.
"""

from collections.abc import Iterator

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.device import Device
from fityard_workers.solvers.admm.batch import Batch, Splitting
from fityard_workers.solvers.admm.systems import Cosines
from fityard_workers.solvers.linear.penalties import differences
from fityard_workers.solvers.trend_filter.certificate import certify
from fityard_workers.solvers.trend_filter.method import Iterate
from fityard_workers.solvers.trend_filter.polish import Point, TrendProblem, polish
from fityard_workers.solvers.trend_filter.smoother import Smoother

MOST_ROUNDS_A_POLISH = 8
BYTES_A_POINT = 400


def solve(
    device: Device,
    dtype: str,
    y: Array,
    weights: Array,
    order: int,
    lam: float,
    tol: float,
    max_iter: int,
) -> Iterator[Iterate]:
    """Yield an iterate after each polish. The arguments from `y` on are a `method.Method`'s."""
    assert order <= 1 and weights.all()  # checked at submission
    xp, size = device.xp, len(y)
    device.require_memory(BYTES_A_POINT * size, f"A signal of {size} points")
    D = differences(size, order)
    splitting = Splitting(
        Cosines(xp, size, order), xp.asarray(y[None]), D, np.ones(D.shape[0]), (1e-8, 1e10)
    )
    batch = Batch(device, splitting, np.array([lam]), np.zeros(1), np.array([lam]), dtype)
    problem = TrendProblem(y, weights, order, lam)
    smoother = Smoother(y, weights, order)
    rounds = 1
    while True:
        for _ in range(rounds):
            if batch.iterations < max_iter:
                batch.advance(max_iter)
        rounds = min(rounds + 1, MOST_ROUNDS_A_POLISH)
        seen = device.to_host(xp.concatenate([batch.x, batch.state.z, batch.dual], axis=-1))
        x, z, v = np.split(seen[0, 0].astype(np.float64), [size, size + D.shape[0]])
        near = Point(x, v.clip(-lam, lam), D @ x)
        fit, _ = polish(problem, smoother, near, np.sign(z).astype(np.int8))
        if fit.gap <= tol * fit.objective:
            yield fit._replace(converged=True)
            return
        rough = Iterate(x, *certify(*problem, *near), np.flatnonzero(z), False)
        yield fit if fit.gap < rough.gap else rough
        if batch.iterations >= max_iter:
            return
