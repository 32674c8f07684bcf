"""Coordinate descent, in each of the forms that it holds a problem in."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import random_array

from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso import column_problems, problems
from fityard_workers.solvers.lasso.certificate import Penalty, certify
from fityard_workers.solvers.lasso.descent import PathDescent
from fityard_workers.solvers.lasso.kernels import certify_one
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.linear.regression import Regression
from tests.support.lasso_cases import (
    AWKWARD,
    assert_cross_validated,
    assert_optimal,
    last,
    plain,
    regression,
    sparse,
)

SHORT = {"n_alphas": 6, "alpha_min_ratio": 0.01}


@pytest.fixture(params=["grams", "sparse grams", "columns", "sparse columns", "sparse passes"])
def held(request, monkeypatch):
    """Turns a dense X into the design for one form."""
    monkeypatch.setattr(problems, "prefers_grams", lambda data: "grams" in request.param)
    if request.param == "sparse passes":
        monkeypatch.setattr(column_problems, "MAX_SPARSE_BLOCK", 0)
    return sparse if "sparse" in request.param else np.asarray


def fit(data, threads=1, **request):
    with Threads(threads) as pool:
        return last(PathDescent(data, Request(**request), pool))[0]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_columns(held, case, standardize):
    X, y = AWKWARD[case]
    path = fit(regression(held(X), y, folds=3, standardize=standardize), **SHORT)
    assert_optimal(path, X, y, standardize=standardize)
    assert not path.w[0].any()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0.01, 0.5, 1.0])
def test_the_elastic_net(held, l1_ratio, intercept):
    X, y = AWKWARD["constant"]
    path = fit(regression(held(X), y, intercept=intercept), l1_ratio=l1_ratio, **SHORT)
    assert_optimal(path, X, y, l1_ratio, intercept=intercept)


def test_cross_validation_equals_refitting_each_fold(held):
    X, y = plain()
    X[X < 1] = 0
    data = regression(held(X), y, folds=4)
    assert_cross_validated(fit(data, tol=1e-12, **SHORT), data, X, y)


def test_rows_that_are_held_out_play_no_part(held):
    X, y = plain(rows=5000)
    rows = np.flatnonzero(np.arange(len(y)) % 7)[3:]
    dirty = np.where(np.isin(np.arange(len(y)), rows)[:, None], X, 1e6)
    assert_optimal(fit(Regression(held(dirty), y, [rows]), alpha=0.05), X[rows], y[rows])


@pytest.mark.parametrize(
    ("x", "alpha", "coef", "intercept"),
    [
        ([[1, 0.1], [2, 0.1], [3, 0.1]], 0.1, [2.35, 0], -1.7),
        ([[1e-9], [2e-9], [3e-9]], 1e-10, [2.35e9], -1.7),
        ([[1e9 + 1], [1e9 + 2], [1e9 + 3]], 0.1, [2.35], -2.35e9 - 1.7),
        ([[1], [2], [3]], 100.0, [0], 3),
    ],
)
def test_values_worked_by_hand(held, x, alpha, coef, intercept):
    data = regression(held(np.array(x, float)), np.array([1.0, 2, 6]), standardize=False)
    path = fit(data, alpha=alpha)
    ours = path.scaling.original(path.w[0])
    np.testing.assert_allclose(np.append(*ours), [*coef, intercept], rtol=1e-9)


def test_a_column_that_varies_only_by_rounding_is_constant(held):
    X, y = plain()
    X[:, 7] = np.where(y > y.mean(), 0.1 + 0.2, 0.3)
    assert not fit(regression(held(X), y), **SHORT).w[:, 7].any()


def test_a_start_saves_rounds_and_leaves_the_optimum(held):
    X, y = plain(rows=30, features=80)
    data, request = regression(held(X), y), Request(alpha=0.01)

    def rounds(start):
        method = PathDescent(data, request, Threads(1))
        method.start_from(start)
        count = len(list(method))
        assert_optimal(method.path, X, y)
        return count

    cold = rounds(np.zeros(80))
    assert rounds(fit(data, alpha=0.011).w[0]) < cold
    assert rounds(np.full(80, 1e200)) == cold


def test_running_out_of_passes_is_no_convergence():
    path = fit(regression(*plain(rows=15, features=40)), alpha=0.001, max_iter=2)
    assert not path.converged[0]
    assert path.gaps[0] > 1e-4


def test_a_large_sparse_problem_stays_sparse_and_ignores_threads():
    random = np.random.default_rng(0)
    X = random_array((3000, 200_000), density=1e-4, format="csr", rng=random)
    data = regression(sparse(X), X @ random.normal(size=X.shape[1]), folds=2)
    one, two = (fit(data, threads, n_alphas=4, alpha_min_ratio=0.2, tol=1e-4) for threads in (1, 2))
    assert one.converged.all()
    assert np.count_nonzero(one.w[-1]) > column_problems.MAX_SPARSE_BLOCK
    assert (one.w.tobytes(), one.cv_mse.tobytes()) == (two.w.tobytes(), two.cv_mse.tobytes())


@settings(max_examples=40)
@given(
    st.integers(2, 30), st.integers(1, 30), st.integers(0, 99), st.floats(0.02, 2), st.booleans()
)
def test_small_whole_numbers_with_all_their_ties(rows, features, seed, alpha, intercept):
    random = np.random.default_rng(seed)
    X, y = random.integers(-1, 2, (rows, features)) * 1.0, random.integers(0, 5, rows) * 1.0
    assert_optimal(
        fit(regression(X, y, intercept=intercept), alpha=alpha), X, y, intercept=intercept
    )


@given(st.integers(0, 1000), st.floats(0, 2))
def test_the_compiled_certificate_is_the_array_one(seed, l2):
    w, slope, xty = np.random.default_rng(seed).normal(size=(3, 9))
    expected = certify(np, w, slope, xty, 30.0, Penalty(0.7, l2))
    np.testing.assert_allclose(certify_one(w, slope, xty, 30.0, 0.7, l2), expected, rtol=1e-12)
