"""Binomial and Poisson Lasso paths of 100 alphas beside adelie's, on one thread each.

This is solver against solver, as in `benchmarks.lasso`. adelie pins an old NumPy, so it runs in a
process of its own environment, and times itself. Its tolerance is not on the objective, so it gets
the loosest power of ten with which its objective is as low as ours, to within our own tolerance.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, xlogy

from benchmarks.generators.regression import make_regression
from benchmarks.harness import Row, duration, service, speedup, training, upload
from benchmarks.timing import Run, take_turns
from fityard.data.arrays import Array
from tests.support.processes import Serve
from tests.support.samples import arrays_of

HERE = Path(__file__).parent
ADELIE_PYTHON = HERE.parent / ".venv-adelie" / "bin" / "python"
SHAPES = {"tall": (20_000, 200), "wide": (500, 20_000)}
TOL, ALPHAS, REPEATS, TARGET = 1e-6, 100, 3, 2
ADELIE_DEFAULT = 1e-7
ADELIE_TOLS = [10.0**-k for k in range(5, 15)]


@contextmanager
def adelie_process() -> Iterator[subprocess.Popen[str]]:
    """Start `adelie_paths.py`, which ends when its input does."""
    if not ADELIE_PYTHON.exists():
        raise SystemExit(f"There is no {ADELIE_PYTHON}. Run this suite with `make bench`.")
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    command = [ADELIE_PYTHON, "-P", HERE / "adelie_paths.py"]
    pipe, environment = subprocess.PIPE, os.environ | one_thread
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as process:
        yield process


def generated(family: str, rows: int, features: int) -> tuple[Array, Array]:
    """Return correlated, standardised columns, and targets that follow a sparse model of them."""
    X, _, coef = make_regression(rows, features)
    signal, random = X @ coef, np.random.default_rng(1)
    signal /= signal.std()
    if family == "binomial":
        y = random.random(rows) < expit(2 * signal)
    else:
        y = random.poisson(np.exp(0.7 * signal))
    return (X - X.mean(axis=0)) / X.std(axis=0), y.astype(np.float64)


class Comparison:
    """One generated problem, uploaded for us and written to `folder` for adelie."""

    def __init__(
        self,
        serve: Serve,
        adelie: subprocess.Popen[str],
        folder: Path,
        family: str,
        shape: tuple[int, int],
    ) -> None:
        self._serve, self._adelie, self._family = serve, adelie, family
        self._problem, self._result = folder / "problem.npz", folder / "result.npz"
        X, y = self._X, self._y = generated(family, *shape)
        np.savez(self._problem, X=X, y=y)
        self._dataset = upload(serve, self._problem)
        largest = np.abs((y - y.mean()) @ X).max() / len(y)
        self._alphas = largest * np.geomspace(1, 0.01 if shape[1] > shape[0] else 0.001, ALPHAS)
        np.savez(self._problem, X=np.asfortranarray(X), y=y, alphas=self._alphas)

    def _ours(self) -> Run:
        params = {"family": self._family, "cv": 0, "n_alphas": ALPHAS, "tol": TOL}
        return training(self._serve, "lasso", self._dataset, params=params, validation=0, threads=1)

    def _theirs(self, tol: float) -> Run:
        """The result is the objective at each alpha."""
        requests, replies = self._adelie.stdin, self._adelie.stdout
        assert requests is not None
        assert replies is not None
        files = {"problem": str(self._problem), "result": str(self._result)}
        print(json.dumps({"family": self._family, "tol": tol} | files), file=requests, flush=True)
        seconds = float(replies.readline())
        with np.load(self._result) as path:
            return Run(seconds, self._objectives(path["coef"], path["intercept"]))

    def _objectives(self, coef: Array, intercept: Array) -> Array:
        """Return half the mean deviance and the penalty, for each row of (alphas, features)."""
        y, scores = self._y, coef @ self._X.T + intercept[:, None]
        if self._family == "binomial":
            losses = np.logaddexp(0, scores) - y * scores
        else:
            losses = np.exp(scores) - y * scores + xlogy(y, y) - y
        return losses.mean(axis=1) + self._alphas * np.abs(coef).sum(axis=1)

    def _our_objectives(self, job: dict[str, Any]) -> Array:
        """Return a job's objective at each alpha, having checked that it solved the same path."""
        assert job["stop_reason"] == "converged"
        export = arrays_of(self._serve.api.export(job))
        np.testing.assert_allclose(export["alphas"], self._alphas, rtol=1e-9)
        return self._objectives(export["coef_path"], export["intercept_path"])

    def rows(self, what: str) -> Iterator[Row]:
        """Yield the comparison at an equal objective, and that with adelie's default."""
        first = self._our_objectives(self._ours().result)  # it warms us up, as the search does them
        tol = next(tol for tol in ADELIE_TOLS if _excess(self._theirs(tol).result, first) <= TOL)
        sides = [partial(self._theirs, own) for own in (tol, ADELIE_DEFAULT)]
        ours, equal, default = take_turns(REPEATS, self._ours, *sides)
        objectives = self._our_objectives(ours.result)
        assert _excess(objectives, equal.result) <= TOL

        def quality(theirs: Run) -> str:
            above, below = _excess(objectives, theirs.result), _excess(theirs.result, objectives)
            return f"our objective from {below:.0e} below to {above:.0e} above"

        peer = f"adelie, `tol` {tol:.0e}:"
        yield speedup(what, ours.seconds, peer, equal.seconds, TARGET, quality(equal))
        times = duration(ours.seconds), f"adelie's default: {duration(default.seconds)}"
        ratio = default.seconds / ours.seconds
        yield Row(what, *times, f"{ratio:.2f}×", "", None, quality(default))


def _excess(objectives: Array, others: Array) -> float:
    """Return the most by which a path is above another, as a share of the objective at w = 0."""
    return max(float(np.max(objectives - others) / others[0]), 0.0)


def run(quick: bool) -> Iterator[Row]:
    with service() as serve, adelie_process() as adelie, tempfile.TemporaryDirectory() as folder:
        for family in ("binomial", "poisson"):
            for name, shape in SHAPES.items():
                rows, features = (size // (5 if quick else 1) for size in shape)
                comparison = Comparison(serve, adelie, Path(folder), family, (rows, features))
                yield from comparison.rows(f"`{family}`, {name} {rows:,}×{features:,}")
