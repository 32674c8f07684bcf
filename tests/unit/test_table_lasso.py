"""The Lasso on a table's blocks, against scikit-learn on the matrix of indicators."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso import problems
from fityard_workers.solvers.lasso.descent import PathDescent
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.linear import table_products
from fityard_workers.solvers.linear.regression import Regression
from tests.support.lasso_cases import assert_cross_validated, assert_optimal, last, regression
from tests.support.mixed_tables import blocks_of, matrix_of, mixed_frame, target_of

KINDS = [7, "n", 25, "n", 3]
SHORT = {"n_alphas": 6, "alpha_min_ratio": 0.01}


@pytest.fixture(params=["counts", "grams", "columns"])
def form(request, monkeypatch):
    monkeypatch.setattr(problems, "counts_fit", lambda *sizes: request.param == "counts")
    monkeypatch.setattr(problems, "prefers_grams", lambda data: request.param == "grams")


def case(columns, kinds=KINDS):
    matrix = matrix_of(columns, kinds)
    return blocks_of(columns, kinds), matrix, target_of(matrix)


def fit(data, threads=1, **request):
    with Threads(threads) as pool:
        return last(PathDescent(data, Request(**request), pool))[0]


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("l1_ratio", "intercept"), [(1.0, True), (1.0, False), (0.3, True)])
def test_the_path_is_optimal(form, gaps, standardize, l1_ratio, intercept):
    X, matrix, y = case(mixed_frame(KINDS, gaps=gaps))
    options = {"standardize": standardize, "intercept": intercept}
    path = fit(regression(X, y, folds=3, **options), l1_ratio=l1_ratio, **SHORT)
    assert_optimal(path, matrix, y, l1_ratio, **options)


def test_cross_validation_equals_refitting_each_fold(form):
    X, matrix, y = case(mixed_frame(KINDS))
    data = regression(X, y, folds=4)
    assert_cross_validated(fit(data, tol=1e-12, **SHORT), data, matrix, y)


def test_categories_that_go_together(form):
    """Towns lie in regions, and a second column repeats the towns."""
    kinds = [24, 4, 24, "n"]
    columns = mixed_frame(kinds, gaps=0)
    columns["c1"] = [f"r{int(town[1:]) % 4}" for town in columns["c0"]]
    columns["c2"] = columns["c0"]
    X, matrix, y = case(columns, kinds)
    assert_optimal(fit(regression(X, y, folds=3), **SHORT), matrix, y)


def test_a_large_offset_and_a_level_that_only_held_out_rows_have(form):
    columns = mixed_frame(KINDS, gaps=0)
    _, _, y = case(columns)
    columns["c1"] = [1e9 + round(value) for value in columns["c1"]]
    X, matrix, _ = case(columns)
    rows = np.flatnonzero(np.array(columns["c2"]) != "l003")
    assert_optimal(fit(Regression(X, y, [rows]), alpha=0.02), matrix[rows], y[rows])


def test_threads_and_slabs_do_not_change_the_path(form, monkeypatch):
    X, _, y = case(mixed_frame(KINDS, 5000))
    alone = fit(regression(X, y, folds=3), **SHORT)
    np.testing.assert_array_equal(fit(regression(X, y, folds=3), threads=2, **SHORT).w, alone.w)
    monkeypatch.setattr(table_products, "SLAB_CELLS", 1)
    np.testing.assert_allclose(fit(regression(X, y, folds=3), **SHORT).cv_mse, alone.cv_mse, 1e-5)


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["n", 3, 15]), max_size=3), st.integers(0, 99))
def test_any_table_with_many_levels(others, seed):
    kinds = [*others, 420]
    X, matrix, y = case(mixed_frame(kinds, 1300, seed), kinds)
    assert_optimal(fit(regression(X, y), alpha=0.03), matrix, y)
