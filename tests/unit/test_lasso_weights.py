"""Weights, and folds by group or in time, in every form that the Lasso holds a problem in."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fityard.algorithms.registry import ALGORITHMS
from fityard.features.examples import Dependence, Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard_workers.backends.threads import Threads
from fityard_workers.engine.fit import fit, resources_for
from fityard_workers.solvers.lasso.descent import PathDescent
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.lasso.solver import folds_of
from fityard_workers.solvers.linear import grams
from fityard_workers.solvers.linear.regression import Regression, deal_folds
from tests.support.lasso_cases import (
    assert_like_lasso_cv,
    last,
    plain,
    regression,
    splits_of,
    uneven_weights,
)
from tests.support.lasso_forms import FORMS, held_as
from tests.support.mixed_tables import matrix_of, mixed_frame, target_of

KINDS, ROWS = [4, "n", 6, "n"], 200
COLUMNS = mixed_frame(KINDS, ROWS, gaps=0.15)
MATRIX = matrix_of(COLUMNS, KINDS)
Y = target_of(MATRIX)
EXACT = {"n_alphas": 5, "alpha_min_ratio": 0.01, "tol": 1e-12}


@pytest.fixture(params=FORMS)
def held(request, monkeypatch):
    return held_as(request.param, monkeypatch)


def path_of(data, **request):
    return last(PathDescent(data, Request(**EXACT | request), Threads(1)))[0]


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_path_and_its_errors_are_scikit_learns(held, weighted, forward, monkeypatch):
    monkeypatch.setattr(grams, "HOST_BLOCK_ROWS", 16)  # the first fold has the fewest blocks
    weight = uneven_weights(ROWS) if weighted else None
    parts = np.split(np.random.default_rng(0).permutation(ROWS), [40, 110, 160])
    folds = list(map(np.sort, parts))
    data = Regression(held(COLUMNS, KINDS), Y, folds, weight=weight, forward=forward)
    assert_like_lasso_cv(path_of(data, l1_ratio=0.9), MATRIX, Y, splits_of(data), weight, 0.9)


@pytest.mark.parametrize("options", [{}, {"standardize": False, "intercept": False}])
def test_a_weight_counts_as_that_many_rows(held, options):
    columns = mixed_frame(["n"], ROWS, gaps=0) | {"c1": COLUMNS["c0"], "c2": COLUMNS["c2"]}
    kinds, times = ["n", 4, 6], np.random.default_rng(0).integers(1, 4, ROWS)
    origin, folds = np.arange(ROWS).repeat(times), deal_folds(np.arange(ROWS), 3, 0)
    ours = path_of(Regression(held(columns, kinds), Y, folds, weight=1.0 * times, **options))
    longer = {name: [values[row] for row in origin] for name, values in columns.items()}
    folds = [np.flatnonzero(np.isin(origin, fold)) for fold in folds]
    repeated = path_of(Regression(held(longer, kinds), Y[origin], folds, **options))
    for name in ("alphas", "w", "objectives", "cv_mse"):
        np.testing.assert_allclose(getattr(ours, name), getattr(repeated, name), atol=1e-8, rtol=0)
    for name, value in vars(ours.scaling).items():
        np.testing.assert_allclose(value, getattr(repeated.scaling, name), atol=1e-8, rtol=0)


@pytest.mark.parametrize("seed", range(4))
def test_a_level_that_every_row_has_stays_constant(held, seed):
    columns, kinds = COLUMNS | {"c4": ["only"] * ROWS}, [*KINDS, 1]
    data = regression(held(columns, kinds), Y, folds=3, weight=uneven_weights(ROWS, seed))
    assert path_of(data, n_alphas=1).scaling.spread[-1] == 0


@pytest.mark.parametrize("forward", [False, True])
def test_one_fold_may_have_nearly_all_the_weight(held, forward):
    weight = uneven_weights(ROWS) * np.where(np.arange(ROWS) < 80, 1e18, 1)
    folds = np.split(np.arange(ROWS), [80, 140])
    data = Regression(held(COLUMNS, KINDS), Y, folds, weight=weight, forward=forward)
    assert_like_lasso_cv(path_of(data, l1_ratio=0.9), MATRIX, Y, splits_of(data), weight, 0.9)


@pytest.mark.parametrize("first", [1, 2, 7])
def test_the_earliest_rows_may_all_have_one_target(held, first):
    y = np.where(np.arange(ROWS) < first, 0.1, Y)
    folds = np.split(np.arange(ROWS), [first, 100])
    data = Regression(held(COLUMNS, KINDS), y, folds, weight=uneven_weights(ROWS), forward=True)
    assert path_of(data, tol=1e-6).converged.all()


def training_set(X, y, rows, dependence, weight=None):
    encoder, train = IdEncoder(np.arange(X.shape[1], dtype=np.uint64)), Examples(X, y, rows, weight)
    return TrainingSet(encoder, train, None, np.empty(0), dependence=dependence)


@settings(max_examples=50)
@given(st.lists(st.integers(0, 9), min_size=2, max_size=40), st.integers(2, 6), st.booleans())
def test_no_fold_parts_a_group_or_looks_back(values, cv, in_time):
    values = np.array(values, np.float64 if in_time else np.uint64)
    rows, X = np.arange(1, len(values)), np.zeros((len(values), 1))
    dependence = Dependence(times=values) if in_time else Dependence(groups=values)
    folds = folds_of(training_set(X, X[:, 0], rows, dependence), cv, seed=cv)
    assert sorted(np.concatenate(folds)) == rows.tolist()
    assert len(folds) == min(cv + in_time, len(set(values[rows])))
    for train, test in splits_of(Regression(X, X[:, 0], folds, forward=in_time)):
        assert not set(values[train]) & set(values[test])
        assert not in_time or values[train].max() < values[test].min()


def fitted(data, **params):
    with resources_for("cpu", threads=1) as resources:
        return fit(ALGORITHMS["lasso"], EXACT | {"cv": 3} | params, data, resources)


@pytest.mark.parametrize("solver", ["cd", "admm"])
@pytest.mark.parametrize("kind", ["groups", "times"])
def test_a_fit_takes_the_weights_and_the_dependence_of_its_rows(kind, solver):
    (X, y), weight = plain(), uneven_weights(60)
    period = np.random.default_rng(0).permutation(60) % (3 if kind == "groups" else 4)
    dependence = Dependence(**{kind: period.astype(np.uint64)})
    result = fitted(training_set(X, y, np.arange(60), dependence, weight), solver=solver)
    if kind == "groups":
        masks = [(period != group, period == group) for group in range(3)]
    else:
        masks = [(period < time, period == time) for time in (1, 2, 3)]
    splits = [tuple(map(np.flatnonzero, pair)) for pair in masks]
    assert_like_lasso_cv(result.run.solver._path, X, y, splits, weight)


@pytest.mark.parametrize("kind", ["groups", "times"])
def test_one_group_or_moment_leaves_no_folds_and_a_warning(kind):
    dependence = Dependence(**{kind: np.ones(60, np.uint64)})
    result = fitted(training_set(*plain(), np.arange(60), dependence))
    assert [warning.code for warning in result.warnings] == ["no_cross_validation"]
    assert result.model.alpha == result.model.path.alphas[-1]
    assert "cv_mse" not in result.metrics


def test_fewer_rows_than_folds_give_fewer_folds():
    result = fitted(training_set(*plain(), np.arange(4), Dependence()), cv=5, tol=1e-6)
    assert result.stop_reason == "converged"
    assert np.isfinite(result.model.path.cv_mse).all()
