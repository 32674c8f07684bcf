"""The Lasso path and its cross-validation, all to a duality gap of 1e-6 of the objective at 0."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from celer import celer_path
from sklearn.linear_model import LassoCV, lasso_path
from sklearn.preprocessing import StandardScaler

from benchmarks.generators.regression import SHAPES, make_regression
from benchmarks.harness import Row, best_of, cached, peak_growth, service, speedup, upload
from fityard.data.arrays import Array
from fityard_workers.solvers.lasso.scaling import deal_folds
from tests.support.processes import Serve
from tests.support.samples import arrays_of

# Both peers scale their tolerance by y'y / n, which is twice the objective at 0.
PEER: dict[str, Any] = {"tol": 5e-7, "max_iter": 100_000}
TARGETS = {"tall": (4, 10), "wide": (4, None), "square": (1, 1)}


def _standardised(X: Array) -> Array:
    return np.asfortranarray(StandardScaler().fit_transform(X))


def _peer_path(X: Array, y: Array, alphas: Array) -> Array:
    if X.shape[1] > len(X):
        return celer_path(X, y, "lasso", alphas=alphas, **PEER)[1].T
    return lasso_path(X, y, alphas=alphas, precompute=True, **PEER)[1].T


def _shape(serve: Serve, shape: str, quick: bool) -> Iterator[Row]:
    rows, features = (size // (3 if quick else 1) for size in SHAPES[shape])
    X, y, _ = make_regression(rows, features)
    dataset = upload(serve, cached(f"dense-{rows}-{features}.npz", partial(np.savez, X=X, y=y)))
    what, (path_target, cv_target) = f"{shape} {rows:,}×{features:,}", TARGETS[shape]
    repeats = 1 if shape == "square" else 3
    # Our time includes standardising, so the peers' does too. They get their favourite order.
    scaling, X = best_of(repeats, partial(_standardised, X))
    y = y - y.mean()

    def ours(cv: int) -> tuple[float, dict[str, Any]]:
        fields = {"params": {"cv": cv}, "validation": 0}
        jobs = [serve.api.train("lasso", dataset, **fields) for _ in range(repeats)]
        assert jobs[0]["stop_reason"] == "converged"
        return min(job["timings"]["train"] for job in jobs), arrays_of(serve.api.export(jobs[0]))

    if shape == "tall":
        peak = peak_growth(serve.engines()[0], partial(ours, 5), mapped=False)
        ratio, size = peak / X.nbytes, f"X {X.nbytes / 1e6:.0f} MB"
        yield Row(
            f"{what}, memory", f"{peak / 1e6:.0f} MB", size, f"{ratio:.2f}×", "1.3×", ratio < 1.3
        )

    seconds, export = ours(0)
    alphas = export["alphas"]
    theirs, path = best_of(repeats, partial(_peer_path, X, y, alphas))
    objectives = [
        np.mean((y - W @ X.T) ** 2, axis=1) / 2 + alphas * np.abs(W).sum(axis=1)
        for W in (export["coef_path"] * export["feature_std"], path)
    ]
    excess = np.max(objectives[0] - objectives[1]) / (np.mean(y**2) / 2)
    assert excess <= 1e-6
    quality = f"objective at most {max(excess, 0):.0e} above"
    peer = "celer" if shape == "wide" else "scikit-learn"
    yield speedup(f"{what}, path", seconds, peer, scaling + theirs, path_target, quality)
    yield speedup(
        f"{what}, path; the peer's columns standardised beforehand", seconds, peer, theirs, None
    )

    if cv_target:
        seconds, export = ours(5)
        everything = np.arange(rows)
        folds = [(np.setdiff1d(everything, fold), fold) for fold in deal_folds(everything, 5, 0)]
        model = LassoCV(alphas=alphas, cv=folds, precompute=True, n_jobs=-1, **PEER)
        theirs, _ = best_of(1, partial(model.fit, X, y))
        np.testing.assert_allclose(export["cv_mse"], model.mse_path_.mean(axis=1), rtol=1e-3)
        least = export["cv_mse"].min(), model.mse_path_.mean(axis=1).min()
        quality = "least CV error {:.6g}; the peer {:.6g}".format(*least)
        yield speedup(f"{what}, 5-fold CV", seconds, peer, scaling + theirs, cv_target, quality)


def run(quick: bool) -> Iterator[Row]:
    with service() as serve:
        for shape in TARGETS:
            yield from _shape(serve, shape, quick)
