"""The cross-validated path of the generalized Lasso, against cvxpy on the same folds."""

import cvxpy
import numpy as np
import pytest

from fityard.algorithms.generalized_lasso import Params
from fityard.algorithms.registry import ALGORITHMS
from fityard.features.examples import INDEPENDENT, Dependence
from fityard_workers.engine.fit import fit, resources_for
from fityard_workers.solvers.generalized_lasso.solver import PathSolver
from fityard_workers.solvers.lasso.solver import folds_of
from fityard_workers.training.solver import Task
from tests.support.lasso_cases import AWKWARD, uneven_weights
from tests.unit.test_lasso_snapshots import training_set

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 12))
Y = X @ np.repeat([0, 2, -1], 4) + RANDOM.normal(size=60) + 5
WEIGHT = uneven_weights(60)
DEPENDENCES = {
    "none": INDEPENDENT,
    "group": Dependence(groups=np.arange(60, dtype=np.uint64) % 7),
    "time": Dependence(times=np.arange(60.0)),
}


def fitted(data, **params):
    with resources_for("cpu", threads=1) as resources:
        params = {"alpha": None, "n_alphas": 4, "cv": 3} | params
        return fit(ALGORITHMS["generalized_lasso"], params, data, resources)


def oracle(rows, alpha, order, sparsity):
    """Return cvxpy's coefficients and intercept for these rows."""
    w, b = cvxpy.Variable(12), cvxpy.Variable()
    loss = WEIGHT[rows] @ cvxpy.square(Y[rows] - X[rows] @ w - b) / (2 * WEIGHT[rows].sum())
    penalty = alpha * cvxpy.norm1(cvxpy.diff(w, order + 1)) + sparsity * cvxpy.norm1(w)
    tight = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
    cvxpy.Problem(cvxpy.Minimize(loss + penalty)).solve(cvxpy.CLARABEL, **tight)
    return w.value, b.value


def test_each_step_reports_its_own_alpha():
    with resources_for("cpu", threads=1) as resources:
        task = Task(training_set(X, Y, 12), 0, "cpu", resources.threads)
        solver = PathSolver(Params(alpha=None, n_alphas=4), task)
        alphas = [step.metrics["alpha"] for step in solver.script()]
    assert alphas == [*solver.model().path.alphas, solver.model().alpha]


@pytest.mark.parametrize("order", [0, 1])
def test_a_spectrum_of_smooth_curves_converges_soon(order):
    random, grid = np.random.default_rng(1), np.linspace(0, 1, 40)
    peaks = np.exp(-(((grid - np.linspace(0, 1, 8)[:, None]) / 0.3) ** 2))
    spectra = random.normal(size=(80, 8)) @ peaks + 10 * random.normal(size=(80, 1))
    y = spectra @ np.sin(9 * grid) + 0.1 * random.normal(size=80)
    params = {"penalty": {"order": order}, "max_iter": 500, "n_alphas": 6, "cv": 2}
    result = fitted(training_set(spectra, y, 40), **params)
    assert result.stop_reason == "converged"
    w, b = cvxpy.Variable(40), cvxpy.Variable()
    penalty = result.model.alpha * cvxpy.norm1(cvxpy.diff(w, order + 1))
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(y - spectra @ w - b) / 160 + penalty))
    assert result.metrics["objective"] == pytest.approx(problem.solve(cvxpy.CLARABEL), rel=1e-6)


@pytest.mark.parametrize(
    ("dependence", "order", "sparsity"), [("none", 0, 0.05), ("group", 1, 0.0), ("time", 0, 0.0)]
)
def test_the_errors_and_the_choice_are_cvxpys(dependence, order, sparsity):
    data = training_set(X, Y, 12, WEIGHT, DEPENDENCES[dependence])
    model = fitted(data, penalty={"order": order}, sparsity=sparsity).model
    folds = folds_of(data, 3, seed=0)
    if dependence == "time":
        pairs = [(np.concatenate(folds[:k]), folds[k]) for k in (1, 2, 3)]
    else:
        pairs = [(np.setdiff1d(np.arange(60), fold), fold) for fold in folds]
    if dependence == "group":
        assert not any(set(train % 7) & set(test % 7) for train, test in pairs)

    def error(alpha, train, test):
        w, b = oracle(train, alpha, order, sparsity)
        return np.average((Y[test] - X[test] @ w - b) ** 2, weights=WEIGHT[test])

    errors = [np.mean([error(alpha, *pair) for pair in pairs]) for alpha in model.path.alphas]
    np.testing.assert_allclose(model.path.cv_mse, errors, rtol=1e-5)
    assert model.alpha == model.path.alphas[np.argmin(errors)]
    w, b = oracle(np.arange(60), model.alpha, order, sparsity)
    np.testing.assert_allclose([*model.coef, model.intercept], [*w, b], atol=1e-5)


def test_the_path_starts_where_the_last_difference_vanishes():
    result = fitted(training_set(X, Y, 12), n_alphas=2, alpha_min_ratio=0.99)
    first, second = np.ptp(result.model.path.coef_path, axis=1)
    assert first < 1e-9 < second
    assert [warning.code for warning in result.warnings] == ["alpha_at_edge"]


def test_one_group_gives_no_folds_and_says_so():
    result = fitted(training_set(X, Y, 12, dependence=Dependence(groups=np.zeros(60, np.uint64))))
    assert [warning.code for warning in result.warnings] == ["no_cross_validation"]
    assert result.model.alpha == result.model.path.alphas[-1]


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_columns_converge(case):
    columns, y = AWKWARD[case]
    assert fitted(training_set(columns, y, columns.shape[1]), cv=2).stop_reason == "converged"
