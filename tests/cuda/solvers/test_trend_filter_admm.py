from functools import partial

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from fityard_workers.solvers.trend_filter import admm
from fityard_workers.solvers.trend_filter.fitting import Signal
from tests.support.lasso_cases import last

WAVE = 1e6 + np.arange(150) // 25 % 2 + 0.2 * np.random.default_rng(0).normal(size=150)


def fit(device, order, lam, dtype="float64", max_iter=20_000):
    signal = Signal(WAVE, order)
    result = last(signal.fit(partial(admm.solve, device, dtype), lam, 1e-6, max_iter))
    return result, signal.fitted(result)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("lam", [0.05, 3.0])
@pytest.mark.parametrize("order", [0, 1])
def test_the_fit_is_that_of_scipys_dual_solution(device, order, lam, dtype):
    result, fitted = fit(device, order, lam, dtype)
    D, y = np.diff(np.eye(len(WAVE)), order + 1, axis=0), WAVE - 1e6
    expected = y - lsq_linear(D.T, y, (-lam, lam), method="bvls", max_iter=10**4).x @ D
    assert result.converged
    np.testing.assert_allclose(fitted - 1e6, expected, atol=1e-6)
    np.testing.assert_array_equal(result.knots, np.flatnonzero(np.abs(D @ expected) > 1e-8))


def test_running_out_of_iterations_is_no_convergence(device):
    assert not fit(device, 1, 3.0, max_iter=1)[0].converged
