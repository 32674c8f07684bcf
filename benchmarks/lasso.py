"""The Lasso path and its cross-validation, all to a duality gap of 1e-6 of the objective at 0.

This is solver against solver. The peers get standardised columns in Fortran order, prepared before
their clock starts. Our solver standardises as it goes, within its time.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sklearn
from celer import celer_path
from sklearn.linear_model import LassoCV, lasso_path
from sklearn.preprocessing import StandardScaler

from benchmarks.generators.regression import SHAPES, make_regression
from benchmarks.harness import (
    Row,
    cached,
    memory_within,
    peak_growth,
    service,
    speedup,
    training,
    upload,
)
from benchmarks.timing import Run, take_turns, timed
from fityard.data.arrays import Array
from fityard_workers.solvers.linear.regression import deal_folds
from tests.support.processes import Serve
from tests.support.samples import arrays_of

TOL, ALPHAS, FOLDS = 1e-6, 100, 5
# Both peers scale their tolerance by y'y / n, which is twice the objective at 0.
PEER: dict[str, Any] = {"tol": TOL / 2, "max_iter": 100_000}


class Plan(NamedTuple):
    """The timed runs that each side gets on one shape, and the speed-ups that are its targets."""

    repeats: int
    path_target: float
    cv_target: float | None  # None leaves cross-validation out


PLANS = {"tall": Plan(3, 4, 10), "wide": Plan(3, 4, None), "square": Plan(1, 1, 1)}


class Comparison:
    """One generated regression, uploaded for us and standardised for the peer."""

    def __init__(self, serve: Serve, rows: int, features: int) -> None:
        X, y, _ = make_regression(rows, features)
        file = cached(f"dense-{rows}-{features}.npz", partial(np.savez, X=X, y=y))
        self._serve = serve
        self._dataset = upload(serve, file)
        self._wide = features > rows
        self.X = np.asfortranarray(StandardScaler().fit_transform(X))
        self._y = y - y.mean()
        largest = np.abs(self._y @ self.X).max() / rows
        self._alphas = largest * np.geomspace(1, 0.01 if self._wide else 0.001, ALPHAS)

    def ours(self, folds: int) -> Run:
        params = {"cv": folds, "n_alphas": ALPHAS, "tol": TOL}
        return training(self._serve, "lasso", self._dataset, params=params, validation=0)

    def _export(self, job: dict[str, Any]) -> dict[str, Array]:
        """Return a job's arrays, having checked that it solved the peer's problem."""
        assert job["stop_reason"] == "converged"
        export = arrays_of(self._serve.api.export(job))
        np.testing.assert_allclose(export["alphas"], self._alphas, rtol=1e-9)
        return export

    def _peer_path(self) -> Array:
        """Return the peer's coefficients, (alphas, features)."""
        X, y, alphas = self.X, self._y, self._alphas
        if self._wide:
            return celer_path(X, y, "lasso", alphas=alphas, **PEER)[1].T
        return lasso_path(X, y, alphas=alphas, precompute=True, copy_X=False, **PEER)[1].T

    def _objectives(self, coefficients: Array) -> Array:
        """Return |y - Xw|² / 2n + alpha |w|₁ for each row w of (alphas, features)."""
        losses = np.mean((self._y - coefficients @ self.X.T) ** 2, axis=1) / 2
        return losses + self._alphas * np.abs(coefficients).sum(axis=1)

    def path(self, what: str, repeats: int, target: float) -> Row:
        ours, theirs = take_turns(repeats, partial(self.ours, 0), partial(timed, self._peer_path))
        export = self._export(ours.result)
        our_objectives = self._objectives(export["coef_path"] * export["feature_std"])
        at_zero = np.mean(self._y**2) / 2
        excess = np.max(our_objectives - self._objectives(theirs.result)) / at_zero
        assert excess <= TOL
        quality = f"objective at most {max(excess, 0):.0e} above"
        peer = "celer" if self._wide else "scikit-learn"
        return speedup(what, ours.seconds, peer, theirs.seconds, target, quality)

    def cross_validation(self, what: str, repeats: int, target: float) -> Row:
        rows = np.arange(len(self.X))
        folds = [(np.setdiff1d(rows, fold), fold) for fold in deal_folds(rows, FOLDS, 0)]

        def peer() -> Run:
            model = LassoCV(alphas=self._alphas, cv=folds, precompute=True, n_jobs=-1, **PEER)
            return timed(model.fit, self.X, self._y)

        ours, theirs = take_turns(repeats, partial(self.ours, FOLDS), peer)
        errors = self._export(ours.result)["cv_mse"]
        peer_errors = theirs.result.mse_path_.mean(axis=1)
        np.testing.assert_allclose(errors, peer_errors, rtol=1e-3)
        quality = f"least CV error {errors.min():.6g}; the peer {peer_errors.min():.6g}"
        return speedup(what, ours.seconds, "scikit-learn", theirs.seconds, target, quality)


def _timed_rows(comparison: Comparison, what: str, plan: Plan) -> list[Row]:
    # We check for NaN at the upload, outside our time, so the peer is spared that check too.
    with sklearn.config_context(assume_finite=True):
        rows = [comparison.path(f"{what}, path", plan.repeats, plan.path_target)]
        if plan.cv_target is not None:
            name = f"{what}, {FOLDS}-fold CV"
            rows.append(comparison.cross_validation(name, plan.repeats, plan.cv_target))
    return rows


def run(quick: bool) -> Iterator[Row]:
    with service() as serve:
        for shape, plan in PLANS.items():
            rows, features = (size // (5 if quick else 1) for size in SHAPES[shape])
            what = f"{shape} {rows:,}×{features:,}"
            comparison = Comparison(serve, rows, features)
            if shape == "tall":  # the first job, so that the engine is fresh
                job = partial(comparison.ours, FOLDS)
                peak, _ = peak_growth(serve.engines()[0], job, mapped=False)
                yield memory_within(f"{what}, memory", peak, "X", comparison.X.nbytes, 1.3)
            if plan.repeats == 1:
                _timed_rows(Comparison(serve, rows // 10, features // 10), "warm-up", plan)
            yield from _timed_rows(comparison, what, plan)
