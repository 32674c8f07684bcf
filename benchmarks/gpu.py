"""Cross-validation of a large Lasso on a real GPU, beside our CPU path, scikit-learn and cuML.

It needs only numpy, scipy, numba, cupy and scikit-learn, and so calls the solvers directly. Every
side starts from rows in the host's memory, and has the same alphas and folds. Each runs once on a
small problem as a warm-up, and is then timed once. The exit status is 1 if a goal is missed.
"""

import argparse
import sys
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LassoCV

from benchmarks.generators.regression import make_regression
from benchmarks.timing import timed
from fityard.data.arrays import Array
from fityard.machine import usable_cores
from fityard_workers.backends import cuda
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.device import Device
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso import admm, descent
from fityard_workers.solvers.lasso.path import Method, Path, Request
from fityard_workers.solvers.linear.device_products import device_products
from fityard_workers.solvers.linear.regression import Regression, deal_folds

GOALS = {"our CPU path": 3.0, "scikit-learn": 30.0}  # on an H100
PEER_TOL = Request.tol / 2  # scikit-learn's is a share of |y|², and ours of |y|² / 2


class Report(NamedTuple):
    """What to print, and whether float64 met both goals."""

    lines: list[str]
    met: bool


def _finish(steps: Method) -> Path:
    *_, (path, _) = steps
    assert path.converged.all()
    return path


def _objective(X: Array, y: Array, w: Array, alpha: float) -> float:
    return float(np.var(y - X @ w) / 2 + alpha * np.abs(w).sum())


def _beside_cuml(device: Device, threads: Threads, X: Array, y: Array, alpha: float) -> str:
    """cuML has no path and no cross-validation, so both sides fit one alpha to the same rows."""
    if find_spec("cuml") is None:
        return "cuML is not installed."
    from cuml.linear_model import Lasso

    def ours() -> Array:
        data = Regression(X, y, [np.arange(len(y))], standardize=False)
        return _finish(admm.PathAdmm(device, data, Request(alpha), threads)).w[0]

    def theirs() -> Array:
        model = Lasso(alpha=alpha, tol=PEER_TOL, max_iter=10**5, output_type="numpy")
        return np.ravel(model.fit(X, y).coef_)

    own, peer = timed(ours), timed(theirs)
    return (
        f"one alpha: {own.seconds:.2f} s to the objective {_objective(X, y, own.result, alpha):.8g}"
        f"; cuML {peer.seconds:.2f} s to {_objective(X, y, peer.result, alpha):.8g}; "
        f"{peer.seconds / own.seconds:.1f}× cuML"
    )


def compare(device: Device, threads: Threads, rows: int, features: int) -> Report:
    """Time every side once, and check that all found the same cross-validation errors."""
    X, y, _ = make_regression(rows, features)
    folds = deal_folds(np.arange(rows), 5, 0)

    def on_cpu() -> Path:
        return _finish(descent.PathDescent(Regression(X, y, folds), Request(), threads))

    def on_device(dtype: str) -> Path:
        data = Regression(X, y, folds, dtype=dtype)
        return _finish(admm.PathAdmm(device, data, Request(), threads))

    def products(dtype: str) -> None:
        data = Regression(X, y, folds, dtype=dtype)
        device.to_host(device_products(device, data, data.origin(), threads)[0, 0])

    cpu, path = timed(on_cpu)
    splits = [(np.setdiff1d(np.arange(rows), fold), fold) for fold in folds]
    model = LassoCV(
        alphas=path.alphas, cv=splits, precompute=True, tol=PEER_TOL, max_iter=10**5, n_jobs=-1
    )
    standardised = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    others = {"our CPU path": cpu, "scikit-learn": timed(model.fit, standardised, y).seconds}
    np.testing.assert_allclose(model.mse_path_.mean(axis=1), path.cv_mse, rtol=1e-3)
    lines = [f"{rows:,}×{features:,}, 100 alphas, 5 folds, {threads.count} cores"]
    lines += [f"{name}: {seconds:.2f} s" for name, seconds in others.items()]
    met = True
    for dtype in ("float64", "float32"):
        seconds, result = timed(on_device, dtype)
        np.testing.assert_allclose(result.cv_mse, path.cv_mse, rtol=1e-3)
        reading = timed(products, dtype).seconds
        lines.append(f"{dtype}: {seconds:.2f} s; the Gram matrices alone take {reading:.2f} s")
        for name, goal in GOALS.items():
            gain = others[name] / seconds
            if dtype == "float64":  # the precision of the other sides
                met &= gain >= goal
                verdict = "met" if gain >= goal else "missed"
                lines.append(f"  {gain:.1f}× {name}; the goal of {goal:.0f}× is {verdict}")
            else:
                lines.append(f"  {gain:.1f}× {name} in float64")
    lines.append(_beside_cuml(device, threads, standardised, y, float(path.alphas[path.chosen])))
    return Report(lines, met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows, which may miss")
    quick = parser.parse_args().quick
    if reason := cuda.obstacle():
        sys.exit(f"There is no GPU to measure: {reason}.")
    cores = usable_cores()
    with cuda.gpu() as gpu, blas_threads(cores), Threads(cores) as pool:
        speeds = (f"{cuda.gflops(gpu, t):,.0f} GFLOPS in {t}" for t in ("float64", "float32"))
        print(cuda.card_name(gpu), *speeds, sep=", ")
        compare(gpu, pool, 10_000, 1000)  # the warm-up
        report = compare(gpu, pool, 100_000 if quick else 1_000_000, 1000)
    print(*report.lines, sep="\n")
    sys.exit(0 if report.met or quick else 1)
