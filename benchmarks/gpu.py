"""Cross-validation of a large Lasso on a real GPU, beside our CPU path and scikit-learn.

It needs only numpy, scipy, numba, cupy and scikit-learn, and so calls the solvers directly. Each
side runs once on a small problem as a warm-up, and is then timed once.
"""

import argparse
import os
import sys

import numpy as np
from sklearn.linear_model import LassoCV

from benchmarks.generators.regression import make_regression
from benchmarks.timing import timed
from fityard_workers.backends import cuda
from fityard_workers.backends.device import Device
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso import admm, descent
from fityard_workers.solvers.lasso.path import Method, Path, Request
from fityard_workers.solvers.linear import device_products
from fityard_workers.solvers.linear.regression import Regression, deal_folds


def _finish(steps: Method) -> Path:
    *_, (path, _) = steps
    assert path.converged.all()
    return path


def compare(device: Device, rows: int, features: int) -> list[str]:
    """Time every side once, and return the lines of the report."""
    X, y, _ = make_regression(rows, features)
    folds, cores = deal_folds(np.arange(rows), 5, 0), os.cpu_count() or 1

    def transfer() -> None:
        size = device_products.DEVICE_SLAB_BYTES // X[0].nbytes
        for first in range(0, rows, size):
            slab = device.xp.asarray(X[first : first + size])
        device.to_host(slab[0])

    def on_cpu() -> Path:
        with Threads(cores) as threads:
            return _finish(descent.PathDescent(Regression(X, y, folds), Request(), threads))

    def on_device(dtype: str) -> Path:
        return _finish(admm.PathAdmm(device, Regression(X, y, folds, dtype=dtype), Request()))

    cpu, path = timed(on_cpu)
    splits = [(np.setdiff1d(np.arange(rows), fold), fold) for fold in folds]
    model = LassoCV(
        alphas=path.alphas, cv=splits, precompute=True, tol=5e-7, max_iter=10**5, n_jobs=-1
    )
    standardised = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    peer = timed(model.fit, standardised, y).seconds
    np.testing.assert_allclose(model.mse_path_.mean(axis=1), path.cv_mse, rtol=1e-3)
    crossing = timed(transfer).seconds
    lines = [
        f"{rows:,}×{features:,}, {cores} cores: our CPU path {cpu:.2f} s, scikit-learn {peer:.1f} s"
    ]
    for dtype in ("float64", "float32"):
        seconds, result = timed(on_device, dtype)
        np.testing.assert_allclose(result.cv_mse, path.cv_mse, rtol=1e-3)
        lines.append(
            f"{dtype}: {seconds:.2f} s, of which the transfer alone takes {crossing:.2f} s; "
            f"{cpu / seconds:.1f}× our CPU path (target 3×), "
            f"{peer / seconds:.1f}× scikit-learn (target 30×)"
        )
    return lines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    quick = parser.parse_args().quick
    if reason := cuda.obstacle():
        sys.exit(f"There is no GPU to measure: {reason}.")
    with cuda.gpu() as gpu:
        print(gpu.xp.cuda.runtime.getDeviceProperties(0)["name"].decode())
        compare(gpu, 10_000, 1000)  # the warm-up
        print(*compare(gpu, 100_000 if quick else 1_000_000, 1000), sep="\n")
