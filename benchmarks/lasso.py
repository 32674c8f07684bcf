"""The Lasso path and its cross-validation, all to a duality gap of 1e-6 of the objective at 0.

The rows beside adelie, celer and skglm are on one thread each: see `benchmarks.paths`. In the other
rows both sides have all cores.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import StandardScaler

from benchmarks.generators.regression import SHAPES, make_regression, make_sparse_regression
from benchmarks.harness import (
    Row,
    at_most,
    cached,
    memory_within,
    peak_growth,
    service,
    speedup,
    training,
    upload,
)
from benchmarks.paths import TOL, Comparison, Problem
from benchmarks.timing import Run, take_turns, timed
from fityard_workers.solvers.linear.regression import deal_folds
from tests.support.processes import Serve
from tests.support.samples import arrays_of

ALPHAS, FOLDS, REPEATS = 100, 5, 3
SPARSE_SHAPE, SPARSE_ALPHAS, SPARSE_MIN_RATIO = (100_000, 1_000_000), 20, 0.05
SLOW_REPEATS, LIMIT = 2, 15  # for the rows whose peers take many seconds, and when they are cut off


def _job(serve: Serve, dataset: dict[str, Any], folds: int) -> Run:
    params = {"cv": folds, "n_alphas": ALPHAS, "tol": TOL}
    run = training(serve, "lasso", dataset, params=params, validation=0)
    assert run.result["stop_reason"] == "converged"
    return run


def _tall(serve: Serve, rows: int, features: int) -> Iterator[Row]:
    what = f"tall {rows:,}×{features:,}"
    X, y, _ = make_regression(rows, features)
    dataset = upload(serve, cached(f"dense-{rows}-{features}.npz", partial(np.savez, X=X, y=y)))
    path, cross_validation = (partial(_job, serve, dataset, folds) for folds in (0, FOLDS))
    peak, _ = peak_growth(serve.engines()[0], cross_validation, mapped=False)
    yield memory_within(f"{what}, memory", peak, "X", X.nbytes, 1.3)

    # NumPy passes this product to `syrk` without a copy, and it is the same BLAS that we call.
    ours, blas = take_turns(2 * REPEATS, path, partial(timed, np.matmul, X.T, X))
    yield at_most(f"{what}, path", ours.seconds, "BLAS `syrk`", blas.seconds, 1.2)

    X, y = np.asfortranarray(StandardScaler().fit_transform(X)), y - y.mean()
    alphas = Problem("gaussian", X, y, ALPHAS, 0.001).alphas()
    numbers = np.arange(rows)
    folds = [(np.setdiff1d(numbers, fold), fold) for fold in deal_folds(numbers, FOLDS, 0)]
    # Its tolerance is a share of y'y / n, which is twice the objective at 0.
    stopping = {"tol": TOL / 2, "max_iter": 100_000}
    peer = LassoCV(alphas=alphas, cv=folds, precompute=True, n_jobs=-1, **stopping)
    # We check for NaN at the upload, outside our time, so the peer is spared that check too.
    with sklearn.config_context(assume_finite=True):
        ours, theirs = take_turns(
            REPEATS, cross_validation, lambda: timed(sklearn.clone(peer).fit, X, y)
        )
    export = arrays_of(serve.api.export(ours.result))
    errors, peer_errors = export["cv_mse"], theirs.result.mse_path_.mean(axis=1)
    np.testing.assert_allclose(export["alphas"], alphas, rtol=1e-9)
    np.testing.assert_allclose(errors, peer_errors, rtol=1e-3)
    quality = f"least CV error {errors.min():.6g}; the peer {peer_errors.min():.6g}"
    times = ours.seconds, "scikit-learn", theirs.seconds
    yield speedup(f"{what}, {FOLDS}-fold CV", *times, 10, quality)


def _dense(rows: int, features: int) -> Problem:
    X, y, _ = make_regression(rows, features)
    X = StandardScaler().fit_transform(X)
    return Problem("gaussian", X, y, ALPHAS, 0.01 if features > rows else 0.001)


def _wide(serve: Serve, folder: Path, rows: int, features: int) -> Iterator[Row]:
    what = f"wide {rows:,}×{features:,}, path"
    comparison = Comparison(serve, folder, _dense(rows, features), REPEATS, LIMIT)
    yield comparison.at_equal_objective(what, "adelie", 2)
    yield comparison.beside_adelie_default(what, 1)


def _square(serve: Serve, folder: Path, rows: int, features: int) -> Iterator[Row]:
    what = f"square {rows:,}×{features:,}"
    comparison = Comparison(serve, folder, _dense(rows, features), SLOW_REPEATS, LIMIT)
    yield comparison.at_equal_objective(f"{what}, path", "adelie", None)
    yield comparison.beside_adelie_default(f"{what}, path", 1.5)
    sides = (partial(_job, serve, comparison.dataset, folds) for folds in (FOLDS, 0))
    with_folds, alone = take_turns(REPEATS, *sides)
    yield at_most(f"{what}, {FOLDS}-fold CV", with_folds.seconds, "our path", alone.seconds, 4)


def _sparse(serve: Serve, folder: Path, rows: int, features: int) -> Iterator[Row]:
    X, y = make_sparse_regression(rows, features)
    problem = Problem("gaussian", X, y, SPARSE_ALPHAS, SPARSE_MIN_RATIO)
    comparison = Comparison(serve, folder, problem, SLOW_REPEATS, LIMIT)
    for peer in ("celer", "skglm", "adelie"):
        yield comparison.at_equal_objective(f"sparse {rows:,}×{features:,}, path", peer, 1)


def run(quick: bool) -> Iterator[Row]:
    def sized(shape: tuple[int, int], quick_share: int = 5) -> list[int]:
        return [size // quick_share if quick else size for size in shape]

    with service() as serve, tempfile.TemporaryDirectory() as folder:
        yield from _tall(serve, *sized(SHAPES["tall"]))  # first, so that the engine is fresh
        yield from _wide(serve, Path(folder), *sized(SHAPES["wide"]))
        yield from _square(serve, Path(folder), *sized(SHAPES["square"]))
        yield from _sparse(serve, Path(folder), *sized(SPARSE_SHAPE, 50))
