import numpy as np
import pytest

from fityard_workers.backends.device import HOST
from fityard_workers.solvers.lasso import admm
from fityard_workers.solvers.lasso.path import Path, Request
from fityard_workers.solvers.linear import device_products
from fityard_workers.solvers.linear.regression import Regression
from tests.support.lasso_cases import (
    AWKWARD,
    assert_cross_validated,
    assert_like_lasso_cv,
    assert_optimal,
    last,
    plain,
    regression,
    sparse,
    splits_of,
    uneven_weights,
)

SHORT = {"n_alphas": 5, "alpha_min_ratio": 0.01}


def fit(device, data, **request):
    return last(admm.PathAdmm(device, data, Request(**request)))[0]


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
    monkeypatch.setattr(device_products, "DEVICE_SLAB_BYTES", 8 * 8 * 7)
    X, y = plain()
    data = regression(design(X), y, folds=4)
    assert_cross_validated(fit(device, data, tol=1e-11, **SHORT), data, X, y)


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize("design", [np.asarray, sparse])
def test_weights_and_uneven_folds_over_many_slabs(device, design, forward, monkeypatch):
    monkeypatch.setattr(device_products, "DEVICE_SLAB_BYTES", 8 * 8 * 7)
    (X, y), weight = plain(), uneven_weights(60)
    data = Regression(
        design(X), y, np.split(np.arange(60), [15, 40]), weight=weight, forward=forward
    )
    assert_like_lasso_cv(fit(device, data, tol=1e-12, **SHORT), X, y, splits_of(data), weight)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_float32_takes_weights_in_any_unit(device, unit):
    (X, y), weight = plain(), uneven_weights(60)
    exact = fit(device, regression(X, y, weight=weight), alpha=0.05)
    rounded = fit(device, regression(X, y, weight=weight * unit, dtype="float32"), alpha=0.05)
    np.testing.assert_allclose(rounded.w, exact.w, atol=1e-4)


def test_the_host_goes_on_from_a_snapshot_of_the_device(device):
    X, y = AWKWARD["wide"]
    data, request = regression(X, y, folds=2), Request(**SHORT)
    first, second = admm.PathAdmm(device, data, request), admm.PathAdmm(HOST, data, request)
    first.step()
    second.restore(Path.restored(first.path.state()), first.state())
    assert_optimal(last(second)[0], X, y)


def test_a_start_at_the_optimum_needs_one_round(device):
    X, y = AWKWARD["wide"]
    data, request = regression(X, y), Request(alpha=0.01)
    warm = admm.PathAdmm(device, data, request)
    warm.start_from(fit(device, data, alpha=0.01, tol=1e-10).w[0])
    assert len(list(warm)) == 1 < len(list(admm.PathAdmm(device, data, request)))
    assert_optimal(warm.path, X, y)


def test_a_large_alpha_gives_exact_zeros(device):
    path = fit(device, regression(*plain()), alpha=50.0)
    assert path.converged.all()
    assert not path.w.any()


def test_running_out_of_iterations_is_no_convergence(device):
    assert not fit(device, regression(*plain()), alpha=0.01, max_iter=2).converged.any()
