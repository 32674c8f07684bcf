import numpy as np
import pytest

from fityard_workers.solvers.lasso import admm
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.linear import grams
from tests.support.lasso_cases import (
    AWKWARD,
    assert_cross_validated,
    assert_optimal,
    last,
    plain,
    regression,
    sparse,
)

SHORT = {"n_alphas": 5, "alpha_min_ratio": 0.01}


def fit(device, data, **request):
    return last(admm.solve(device, data, Request(**request)))[0]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_columns(device, case, standardize):
    X, y = AWKWARD[case]
    path = fit(device, regression(X, y, folds=2, standardize=standardize), **SHORT)
    assert_optimal(path, X, y, standardize=standardize)


@pytest.mark.parametrize("case", ["plain", "large offset", "tiny scale", "wide"])
def test_float32_does_not_drift(device, case):
    X, y = AWKWARD[case]
    assert_optimal(fit(device, regression(X, y, dtype="float32"), **SHORT), X, y, tol=2e-6)


@pytest.mark.parametrize("options", [{}, {"standardize": False, "intercept": False}])
def test_the_elastic_net(device, options):
    X, y = plain()
    X = X * np.geomspace(0.1, 10, 8)
    path = fit(device, regression(X, y, **options), l1_ratio=0.3, **SHORT)
    assert_optimal(path, X, y, 0.3, **options)


@pytest.mark.parametrize("design", [np.asarray, sparse])
def test_cross_validation_over_many_slabs(device, design, monkeypatch):
    monkeypatch.setattr(grams, "DEVICE_SLAB_BYTES", 8 * 8 * 7)
    X, y = plain()
    data = regression(design(X), y, folds=4)
    assert_cross_validated(fit(device, data, tol=1e-11, **SHORT), data, X, y)


def test_a_large_alpha_gives_exact_zeros(device):
    path = fit(device, regression(*plain()), alpha=50.0)
    assert path.converged.all()
    assert not path.w.any()


def test_running_out_of_iterations_is_no_convergence(device):
    assert not fit(device, regression(*plain()), alpha=0.01, max_iter=2).converged.any()
