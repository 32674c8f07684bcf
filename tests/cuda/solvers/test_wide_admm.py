"""The Lasso's ADMM on wide data, where it factorises a rows × rows matrix."""

import numpy as np
import pytest

from fityard_workers.solvers.lasso import admm
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.linear.regression import Regression
from tests.cuda.solvers.test_lasso_admm import fit
from tests.support.lasso_cases import (
    AWKWARD,
    assert_like_lasso_cv,
    assert_optimal,
    plain,
    regression,
    sparse,
    splits_of,
    uneven_weights,
)

SHORT = {"n_alphas": 3, "alpha_min_ratio": 0.05}


@pytest.fixture
def always_rows(monkeypatch):
    monkeypatch.setattr(admm, "admm_keeps_rows", lambda *_: True)


def test_more_than_8192_features(device, monkeypatch):
    if type(device.xp).__name__ == "StrictCupy":
        pytest.skip("the stand-in takes minutes for so many threads")
    monkeypatch.delattr(admm, "GramForm")
    X, y = plain(rows=12, features=8200)
    assert_optimal(fit(device, regression(X, y), alpha=1.5, tol=1e-4), X, y, tol=1e-4)


@pytest.mark.parametrize("case", ["constant", "large offset", "tiny scale", "constant target"])
def test_awkward_columns(device, always_rows, case):
    X, y = AWKWARD[case]
    assert_optimal(fit(device, regression(X, y), **SHORT), X, y)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_elastic_net_without_an_intercept(device, always_rows, dtype):
    (X, y), options = AWKWARD["wide"], {"standardize": False, "intercept": False}
    path = fit(device, regression(X, y, dtype=dtype, **options), l1_ratio=0.3, **SHORT)
    assert_optimal(path, X, y, 0.3, **options)


@pytest.mark.parametrize(("design", "forward"), [(np.asarray, False), (sparse, True)])
def test_weights_and_uneven_folds(device, always_rows, design, forward):
    (X, y), weight = plain(rows=30, features=40), uneven_weights(30)
    folds = np.split(np.arange(2, 30), [12, 20])
    data = Regression(design(X), y, folds, weight=weight, forward=forward)
    splits = [(train - 2, test - 2) for train, test in splits_of(data)]
    assert_like_lasso_cv(fit(device, data, tol=1e-12, **SHORT), X[2:], y[2:], splits, weight[2:])


def test_a_start_at_the_optimum_needs_one_round(device, always_rows):
    data = regression(*AWKWARD["wide"])
    warm = admm.PathAdmm(device, data, Request(alpha=0.1))
    warm.start_from(fit(device, data, alpha=0.1, tol=1e-10).w[0])
    assert len(list(warm)) == 1
