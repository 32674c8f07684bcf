"""The Lasso for classes and counts, against cvxpy and scikit-learn."""

from dataclasses import replace
from functools import cache

import cvxpy
import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logsumexp
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import log_loss

from fityard.algorithms.registry import ALGORITHMS
from fityard.data.table import Table
from fityard.evaluation.splits import split_rows
from fityard.features.examples import Dependence, Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard.features.selection import Selection
from fityard_workers.backends.threads import Threads
from fityard_workers.engine.fit import fit, resources_for
from fityard_workers.solvers.lasso import design, newton
from fityard_workers.solvers.lasso.family_path import FamilyPath
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.lasso.screen import Screen
from fityard_workers.solvers.lasso.solver import folds_of
from fityard_workers.solvers.linear.losses import loss_of
from fityard_workers.solvers.linear.regression import Regression
from tests.support.lasso_cases import sparse
from tests.support.mixed_tables import blocks_of, matrix_of, mixed_frame
from tests.unit.test_lasso_snapshots import assert_goes_on_exactly, recorded  # noqa: F401

CLASSES = {"binomial": 2, "multinomial": 3, "poisson": 0}
PATH = {"n_alphas": 6, "alpha_min_ratio": 0.03, "cv": 3}


def sample(family, rows=90, width=6):
    random = np.random.default_rng(rows)
    X = random.normal(1, 2, (rows, width)) * (random.random((rows, width)) < 0.6)
    if family == "poisson":
        y = random.poisson(np.exp(0.3 * X[:, 0] - 0.2 * X[:, 1])).astype(float)
    else:
        classes = CLASSES.get(family, 2)
        y = (X[:, :classes] + 2 * random.gumbel(size=(rows, classes))).argmax(axis=1)
    return X, y, random.uniform(0.2, 3, rows)


def training_set(family, X, y, weight=None, form=np.asarray, **fields):
    encoder, classes = IdEncoder(np.arange(X.shape[1], dtype=np.uint64)), CLASSES.get(family, 0)
    train = Examples(form(X), y.astype(np.int32 if classes else float), np.arange(len(y)), weight)
    return TrainingSet(encoder, train, None, np.arange(classes), **fields)


def fitted(family, data, threads=1, **params):
    with resources_for("cpu", threads=threads) as resources:
        return fit(ALGORITHMS["lasso"], params | {"family": family}, data, resources)


def spread_of(X, weight):
    return np.sqrt(np.cov(X.T, aweights=weight, ddof=0).diagonal())


def objective_of(model, X, y, weight, l1_ratio=1.0, offset=0.0):
    scores = X @ model["coef"].T + model["intercept"] + offset
    if scores.ndim == 2:
        losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    else:
        losses = (np.logaddexp(0, scores) if "classes" in model else np.exp(scores)) - y * scores
    w = model["coef"] * spread_of(X, weight)
    penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * (w**2).sum() / 2
    return np.average(losses, weights=weight) + model["alpha"] * penalty


def least_objective(family, X, y, weight, alpha, l1_ratio=1.0, intercept=True, offset=0.0):
    outputs = 3 if family == "multinomial" else 1
    w, b = cvxpy.Variable((X.shape[1], outputs)), cvxpy.Variable((1, outputs))
    scores = X / spread_of(X, weight) @ w + np.full((len(y), 1), float(intercept)) @ b
    if family == "multinomial":
        own = cvxpy.sum(cvxpy.multiply(np.eye(3)[y], scores), axis=1)
        losses = cvxpy.log_sum_exp(scores, axis=1) - own
    else:
        score, partition = scores[:, 0] + offset, {"poisson": cvxpy.exp, "binomial": cvxpy.logistic}
        losses = partition[family](score) - cvxpy.multiply(y, score)
    penalty = l1_ratio * cvxpy.sum(cvxpy.abs(w)) + (1 - l1_ratio) * cvxpy.sum_squares(w) / 2
    problem = cvxpy.Problem(cvxpy.Minimize(weight / weight.sum() @ losses + alpha * penalty))
    return problem.solve(solver="CLARABEL", canon_backend="SCIPY")


@cache
def solved_outside(family, shape, l1_ratio, intercept):
    return least_objective(family, *sample(family, *shape), 0.02, l1_ratio, intercept)


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize("form", [np.asarray, sparse])
@pytest.mark.parametrize("hessian_size", [1000, 0])
@pytest.mark.parametrize(
    ("shape", "l1_ratio", "intercept"),
    [((90, 6), 1.0, True), ((30, 50), 1.0, True), ((90, 6), 0.4, False)],
)
def test_the_objective_is_that_of_cvxpy(
    family, form, hessian_size, shape, l1_ratio, intercept, monkeypatch
):
    monkeypatch.setattr(newton, "MOST_HESSIAN_SIZE", hessian_size)
    X, y, weight = sample(family, *shape)
    data = training_set(family, X, y, weight, form)
    result = fitted(family, data, alpha=0.02, l1_ratio=l1_ratio, fit_intercept=intercept)
    ours = objective_of(result.model.arrays(), X, y, weight, l1_ratio)
    assert result.stop_reason == "converged"
    assert ours == pytest.approx(result.metrics["objective"], abs=1e-12)
    assert ours == pytest.approx(solved_outside(family, shape, l1_ratio, intercept), abs=1e-6)


@pytest.mark.parametrize("family", CLASSES)
def test_the_gap_bounds_the_distance_of_a_rough_fit(family):
    data = training_set(family, *sample(family))
    metrics = fitted(family, data, alpha=0.02, tol=0.05).metrics
    excess = metrics["objective"] - solved_outside(family, (90, 6), 1.0, True)
    assert -1e-7 < excess <= metrics["duality_gap"] + 1e-7
    assert fitted(family, data, alpha=0.02, max_iter=1).stop_reason == "iteration_limit"


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize("shape", [(200, 40), (40, 120)])
@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_the_gap_bounds_the_distance_all_along_a_path(family, shape, tol, monkeypatch):
    monkeypatch.setattr(design, "LEAST_SCREENED", 100)
    X, y, weight = sample(family, *shape)
    data = Regression(X, y, [np.arange(len(y))], weight=weight)
    loss, offset = loss_of(family, y, 3), 0.3 * np.cos(np.arange(len(y)))

    def path(tol):
        request = Request(n_alphas=20, alpha_min_ratio=0.02, l1_ratio=0.9, tol=tol)
        return list(FamilyPath(data, loss, offset, request, Threads(1)))[-1][0]

    rough, exact = path(tol), path(1e-11)
    assert rough.converged.all()
    assert exact.converged.all()
    assert (rough.objectives - exact.objectives <= rough.gaps + 1e-12).all()
    if tol == 1e-6:
        least = least_objective(family, X, y, weight, exact.alphas[-1], 0.9, offset=offset)
        assert rough.objectives[-1] == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize("hessian_size", [1000, 0])
@pytest.mark.parametrize(
    ("kinds", "options"),
    [
        ([7, "n", 25, "n", 1], {}),
        ([7, "n", 3], {"intercept": False}),
        ([7, 4], {"standardize": False}),
    ],
)
def test_a_table_in_blocks_gives_the_path_of_its_matrix(
    family, hessian_size, kinds, options, monkeypatch
):
    monkeypatch.setattr(newton, "MOST_HESSIAN_SIZE", hessian_size)
    columns = mixed_frame(kinds, 300, gaps=0 if 1 in kinds else 0.1)
    _, y, weight = sample(family, 300)
    folds = [np.arange(first, 300, 4) for first in range(3)]  # a quarter is held out
    loss = loss_of(family, y[np.sort(np.concatenate(folds))], 3)

    def path(X):
        data = Regression(X, y, folds, weight=weight, **options)
        request = Request(n_alphas=6, alpha_min_ratio=0.1, l1_ratio=0.5, tol=1e-9)
        return list(FamilyPath(data, loss, np.zeros(225), request, Threads(1)))[-1][0]

    blocks, matrix = path(blocks_of(columns, kinds)), path(matrix_of(columns, kinds))
    assert blocks.converged.all()
    np.testing.assert_allclose(blocks.scaling.spread, matrix.scaling.spread, atol=1e-12)
    np.testing.assert_allclose(blocks.objectives, matrix.objectives, atol=1e-8)
    if family == "multinomial":  # its intercepts can all shift together
        for one in (blocks, matrix):
            one.intercepts -= one.intercepts.mean(axis=1, keepdims=True)
    for name in ("w", "intercepts", "cv_mse"):
        np.testing.assert_allclose(getattr(blocks, name), getattr(matrix, name), atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_rounded_columns_hide_no_product_above_the_level(seed):
    random = np.random.default_rng(seed)
    columns = random.standard_t(1 + seed, (300, 70)) * 10.0 ** random.integers(-1, 2, (300, 1))
    columns[:3] *= np.array([[0.0], [1e-310], [1e150]])
    vector = random.normal(size=70) * 1e40 ** (seed - 2)
    exact = columns @ vector
    level = np.median(np.abs(exact))
    products, above = Screen(columns).correlate(vector, level), np.abs(exact) > level
    np.testing.assert_allclose(products[above], exact[above], rtol=1e-10)
    assert (np.abs(products[~above]) <= level).all()
    assert not np.allclose(products[~above] / level, exact[~above] / level)  # so some were spared


@pytest.mark.parametrize("kind", [None, "groups", "times"])
def test_the_folds_deviance_is_that_of_scikit_learn(kind):
    X, y, weight = sample("binomial")
    values = (np.arange(90) // 5).astype(np.uint64)
    dependence = Dependence(**{kind: values} if kind else {})
    data = training_set("binomial", X, y, weight, dependence=dependence)
    model = fitted("binomial", data, **PATH).model.arrays()
    scaled, folds, errors = X / spread_of(X, weight), folds_of(data, 3, 0), []
    for k in range(kind == "times", len(folds)):
        own = folds[k]
        rest = np.concatenate(folds[:k] + ([] if kind == "times" else folds[k + 1 :]))
        C = 1 / (model["alphas"][3] * weight[rest].sum())
        oracle = LogisticRegression(C=C, l1_ratio=1, solver="saga", tol=1e-9, max_iter=10_000)
        shares = oracle.fit(scaled[rest], y[rest], weight[rest]).predict_proba(scaled[own])
        errors.append(2 * log_loss(y[own], shares, sample_weight=weight[own]))
    assert model["cv_deviance"][3] == pytest.approx(np.mean(errors), abs=1e-4)
    assert model["alpha"] == model["alphas"][model["cv_deviance"].argmin()]
    assert not model["coef_path"][0].any()
    assert model["coef_path"][1].any()


@pytest.mark.parametrize("solver", ["cd", "admm"])
def test_the_rule_1se_takes_the_largest_alpha_within_a_standard_error(solver):
    X, y, _ = sample("poisson")
    data = training_set("gaussian", X, y)
    model = fitted("gaussian", data, rule="1se", solver=solver, n_alphas=20).model.arrays()
    scaled, errors = X / X.std(axis=0), np.empty((5, 20))
    for k, own in enumerate(folds_of(data, 5, 0)):
        for at, alpha in enumerate(model["alphas"]):
            oracle = Lasso(alpha, tol=1e-9).fit(np.delete(scaled, own, 0), np.delete(y, own))
            errors[k, at] = np.mean((oracle.predict(scaled[own]) - y[own]) ** 2)
    means, best = errors.mean(axis=0), errors.mean(axis=0).argmin()
    within = means <= means[best] + errors[:, best].std(ddof=1) / np.sqrt(5)
    assert model["alpha"] == model["alphas"][within].max() > model["alphas"][best]


def test_class_weights_act_as_row_weights_and_leave_the_probabilities_real():
    X, y, _ = sample("binomial", 2000)
    by_class = np.array([1.0, 6.0])
    data = training_set("binomial", X, y, class_weights=by_class)
    model = fitted("binomial", data, alpha=0.001).model
    twin = fitted("binomial", training_set("binomial", X, y, by_class[y]), alpha=0.001).model
    np.testing.assert_allclose(model.coef, twin.coef)
    assert model.predict_arrays(X).probabilities[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize("params", [PATH | {"alpha_min_ratio": 1e-4}, {"alpha": 1e-9}])
def test_separable_classes_end_with_a_warning(family, params):
    X, y, _ = sample(family)
    X[:, -1] = y
    result = fitted(family, training_set(family, X, y), **params)
    assert result.stop_reason == "converged"
    assert "separable_classes" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_a_fold_may_lack_a_class(family):
    X, y, _ = sample(family)
    y[y == 1] = 0
    y[0] = 1
    assert fitted(family, training_set(family, X, y), **PATH).stop_reason == "converged"


@pytest.mark.parametrize("unit", [1e12, 1e90])
def test_huge_counts_only_move_the_intercept_and_warn(unit):
    X, y, _ = sample("poisson")
    small, huge = (fitted("poisson", training_set("poisson", X, y * u), **PATH) for u in (1, unit))
    assert huge.stop_reason == "converged"
    assert "huge_counts" in [warning.code for warning in huge.warnings]
    np.testing.assert_allclose(huge.model.coef, small.model.coef, atol=1e-4)


@pytest.mark.parametrize(("offset", "warned"), [("years", True), ("log_years", False)])
def test_an_exposure_in_place_of_its_logarithm_gets_a_warning(offset, warned):
    X, y, weight = sample("poisson")
    cells = {"x": X[:, 0], "y": y, "years": 20 * weight, "log_years": np.log(20 * weight)}
    table = Table(pa.table(cells), dict.fromkeys(cells, "number"))
    selection, params = Selection("regression", "y"), {"offset": offset, "alpha": 0.1}
    split = split_rows(table, selection, None, seed=0)
    data = ALGORITHMS["lasso"].examples(params | {"family": "poisson"}, table, selection, split)
    codes = [warning.code for warning in fitted("poisson", data, **params).warnings]
    assert ("offset_not_logarithm" in codes) == warned


def test_constant_counts_give_the_intercept_alone():
    X, y, _ = sample("poisson")
    result = fitted("poisson", training_set("poisson", X, 0 * y + 3), **PATH)
    assert result.stop_reason == "converged"
    np.testing.assert_allclose(result.model.predict_arrays(X).values, 3)


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize("params", [PATH | {"rule": "1se"}, {"alpha": 0.01}])
def test_a_snapshot_goes_on_exactly(recorded, family, params):  # noqa: F811
    data = training_set(family, *sample(family, 50, 90))
    data = replace(data, train=replace(data.train, positive=1), threshold="best_f1")
    assert_goes_on_exactly(recorded, "lasso", params | {"family": family}, data)
