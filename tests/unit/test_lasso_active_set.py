"""The active-set method, its Cholesky factor, and the screen of wide dense columns."""

import numpy as np
import pytest

from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso import column_problems
from fityard_workers.solvers.lasso.active_set import ActiveSet
from fityard_workers.solvers.lasso.cholesky import append_rows, cells, remove_row, solve_lower
from fityard_workers.solvers.lasso.descent import PathDescent
from fityard_workers.solvers.lasso.path import Request
from tests.support.lasso_cases import assert_optimal, last, plain, regression


def fit(data, **request):
    return last(PathDescent(data, Request(**request), Threads(1)))[0]


@pytest.mark.parametrize("gone", [0, 5, 13])
def test_an_updated_factor_equals_a_fresh_one(gone):
    random = np.random.default_rng(0)
    X, b = random.normal(size=(30, 14)), random.normal(size=14)
    gram, factor = X.T @ X, np.empty(cells(14))
    for size, stop in [(0, 9), (9, 14)]:
        new = gram[size:stop, :stop].copy()
        solve_lower(factor, 0, size, new)
        append_rows(factor, size, new)
    solved = b.copy()
    solve_lower(factor, 0, 14, solved[None])
    remove_row(factor, 14, gone, solved)

    kept = np.arange(14) != gone
    fresh = np.linalg.cholesky(gram[kept][:, kept])
    np.testing.assert_allclose(factor[: cells(13)], fresh[np.tril_indices(13)], atol=1e-12)
    np.testing.assert_allclose(solved[:13], np.linalg.solve(fresh, b[kept]), atol=1e-12)


@pytest.mark.parametrize("asked", [{"alpha": 1e-4}, {"n_alphas": 8, "alpha_min_ratio": 1e-4}])
def test_a_support_as_large_as_the_rows_with_every_column_twice(asked):
    X, y = plain(rows=25, features=150)
    X = np.hstack([X, -X])
    assert_optimal(fit(regression(X, y), max_iter=500, **asked), X, y)


def test_coordinate_descent_takes_over_from_stalled_steps(monkeypatch):
    monkeypatch.setattr(ActiveSet, "descend", lambda self, chosen, w, *rest: (w, 1))
    X, y = plain()
    assert_optimal(fit(regression(X, y), n_alphas=5), X, y)


def test_the_screen_misses_no_column_even_between_close_alphas(monkeypatch):
    monkeypatch.setattr(column_problems, "LEAST_SCREENED", 100)
    X, y = plain(rows=40, features=300)
    X[0] *= 30  # an outlier makes the rounding of every column coarse
    assert_optimal(fit(regression(X, y), n_alphas=200, alpha_min_ratio=0.05), X, y)


def test_a_screened_path_goes_on_exactly_from_its_state(monkeypatch):
    monkeypatch.setattr(column_problems, "LEAST_SCREENED", 100)
    data, request = regression(*plain(rows=40, features=300), folds=2), Request(n_alphas=12)
    first, second = (PathDescent(data, request, Threads(1)) for _ in range(2))
    for _ in range(6):
        first.step()
    second.restore(first.path.restored(first.path.state()), first.state())
    assert last(first)[0].w.tobytes() == last(second)[0].w.tobytes()
