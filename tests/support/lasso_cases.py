"""Awkward regressions, and scikit-learn's verdict on a solution. Needs no more than that."""

import warnings

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet, ElasticNetCV

from fityard.data.matrix import SparseRows
from fityard_workers.solvers.linear.regression import Regression, deal_folds


def plain(rows=60, features=8, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    X[:, 1:] += 0.7 * X[:, :-1]
    return X + 1, X[:, :3] @ [2, -1, 1.5] + 4 + noise * random.normal(size=rows)


def _with_column(make):
    X, y = plain()
    return np.c_[X, make(X, y)], y


AWKWARD = {
    "plain": plain(),
    "constant": _with_column(lambda X, y: np.full(len(y), 0.1)),
    "duplicate": _with_column(lambda X, y: X[:, 0]),
    "tiny scale": _with_column(lambda X, y: 1e-9 * (y + X[:, 7])),
    "large offset": _with_column(lambda X, y: 1e9 + (y + X[:, 7]).round()),
    "rare indicator": _with_column(lambda X, y: np.arange(len(y)) == 5),
    "wide": plain(rows=15, features=40),
    "noise-free": plain(noise=0),
    "constant target": (plain()[0], np.full(60, 0.3)),
}


def sparse(X):
    matrix = csr_array(X)
    return SparseRows(matrix.indptr, matrix.indices, matrix.data, X.shape[1])


def regression(X, y, folds=0, **options):
    return Regression(X, y, deal_folds(np.arange(len(y)), folds, 0), **options)


def uneven_weights(rows, seed=0):
    return np.random.default_rng([seed, 5]).lognormal(size=rows)


def last(steps):
    *_, final = steps
    return final


def penalised(X, y, standardize=True, intercept=True):
    """Return the penalised columns, each one's scale, and y."""
    spread = (X - X[0]).std(axis=0)
    scale = np.where(spread > 0, spread, 1) if standardize else np.ones(X.shape[1])
    if intercept:
        X, y = X - X[0] - (X - X[0]).mean(axis=0), y - y[0] - (y - y[0]).mean()
    return X / scale, scale, y


def oracle(Z, y, alpha, l1_ratio=1.0, intercept=False):
    with warnings.catch_warnings(action="ignore"):
        model = ElasticNet(
            alpha, l1_ratio=l1_ratio, fit_intercept=intercept, tol=1e-13, max_iter=10**5
        )
        return model.fit(Z, y)


def assert_optimal(path, X, y, l1_ratio=1.0, tol=1e-6, **options):
    """Every alpha's objective, from the coefficients in original units, is scikit-learn's."""
    assert path.converged.all()
    Z, scale, centred = penalised(X, y, **options)
    bound = tol * np.mean(centred**2) / 2 + 1e-25

    def objective(w, alpha):
        penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * w @ w / 2
        return np.mean((centred - Z @ w) ** 2) / 2 + alpha * penalty

    for at, alpha in enumerate(path.alphas):
        coef, intercept = path.scaling.original(path.w[at])
        ours = objective(coef * scale, alpha)
        assert ours <= objective(oracle(Z, centred, alpha, l1_ratio).coef_, alpha) + bound
        assert abs(path.objectives[at] - ours) <= bound
        assert path.gaps[at] <= bound
        if options.get("intercept", True):
            assert abs(np.mean(y - X @ coef - intercept)) < 1e-5


def assert_cross_validated(path, data, X, y):
    Z, _, _ = penalised(X, y)
    for alpha, ours in zip(path.alphas, path.cv_mse, strict=True):
        errors = []
        for fold in data.folds:
            model = oracle(np.delete(Z, fold, 0), np.delete(y, fold), alpha, intercept=True)
            errors.append(np.mean((model.predict(Z[fold]) - y[fold]) ** 2))
        np.testing.assert_allclose(ours, np.mean(errors), rtol=1e-4)
    assert path.chosen == path.cv_mse.argmin()


def assert_like_lasso_cv(path, X, y, splits, weight=None, l1_ratio=1.0):
    """scikit-learn, on standardised columns and the same (train, test) splits, finds this path."""
    mean = np.average(X, axis=0, weights=weight)
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weight))
    Z, ratio = (X - mean) / spread, path.alphas[-1] / path.alphas[0]
    theirs = ElasticNetCV(
        l1_ratio=l1_ratio, alphas=len(path.alphas), eps=ratio, cv=splits, tol=1e-12, max_iter=10**5
    ).fit(Z, y, sample_weight=weight)
    np.testing.assert_allclose(path.alphas, theirs.alphas_, rtol=1e-9)
    np.testing.assert_allclose(path.cv_mse, theirs.mse_path_.mean(axis=1), rtol=1e-4)
    coef, intercept = path.scaling.original(path.w[path.chosen])
    np.testing.assert_allclose(X @ coef + intercept, theirs.predict(Z), atol=1e-4)


def splits_of(data):
    """The rows that train and that test in each fold, worked out without the solver."""
    folds = data.folds
    if data.forward:
        return [(np.concatenate(folds[:at]), folds[at]) for at in range(1, len(folds))]
    return [(np.setdiff1d(np.concatenate(folds), fold), fold) for fold in folds]
