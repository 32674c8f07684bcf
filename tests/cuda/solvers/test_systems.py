import numpy as np
import pytest

from fityard_workers.solvers.admm.systems import Cosines


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("length", [3, 4, 37])
def test_cosines_solve_the_banded_system(device, length, order):
    xp, rhs = device.xp, np.random.default_rng(0).normal(size=length)
    D = np.diff(np.eye(length), order + 1, axis=0)
    for rho in (0.01, 300.0):
        solve = Cosines(xp, length, order).at(xp.full((1, 1), rho))
        x = device.to_host(solve(xp.asarray(rhs[None, None])))
        np.testing.assert_allclose(x[0, 0], np.linalg.solve(np.eye(length) + rho * D.T @ D, rhs))
