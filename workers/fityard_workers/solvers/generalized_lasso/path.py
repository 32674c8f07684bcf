"""A path of falling alphas, solved on all rows and in each fold of a cross-validation.

Every fit starts from its own solution at the alpha before, and keeps its factorisation.
"""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from fityard.algorithms.generalized_lasso import Params
from fityard.data.arrays import Array
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.device import Device
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.generalized_lasso import admm, polish
from fityard_workers.solvers.linear import penalties
from fityard_workers.solvers.linear.grams import fold_errors
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

Result = TypeVar("Result")
PARALLEL_COLUMNS = 250  # with fewer, the time is Python's, and threads only contend for it


def largest_alpha(moments: Array, D: csr_array) -> float:
    """Return an alpha at which Dw = 0, if there is no other penalty. `moments` is [X y]'[X y] / n.

    That holds once some u with ‖u‖∞ ≤ alpha has D'u = X'r / n, where r is the residual of the best
    fit with Dw = 0. The shortest such u is taken, and it is the only one if D's rows are
    independent (Tibshirani and Taylor 2011, section 5).
    """
    gram, xty = moments[:-1, :-1], moments[-1, :-1]
    w, _ = polish.candidates(gram, xty, D, np.zeros(len(xty)))
    return float(np.abs(polish.dual_correction(D, xty - gram @ w)).max()) or 1.0


@dataclass
class Path:
    """The solutions so far. Each list has an entry for each of the `alphas` that is solved."""

    alphas: Array  # falling
    fits: list[admm.Iterate]  # on all training rows
    cv_mse: list[float]  # empty without folds
    converged: bool = True  # at every alpha, in every fold

    @property
    def chosen(self) -> int:
        """The entry with the least cross-validated error, or without folds the last solved."""
        return int(np.argmin(self.cv_mse)) if self.cv_mse else len(self.fits) - 1

    def metrics(self, at: int) -> dict[str, float]:
        """Return the metrics of entry `at`."""
        metrics = self.fits[at].metrics() | {"alpha": float(self.alphas[at])}
        return metrics | {"cv_mse": self.cv_mse[at]} if self.cv_mse else metrics

    def state(self) -> dict[str, Any]:
        """Return the path as a snapshot holds it."""
        fits = self.fits
        return {
            "alphas": self.alphas,
            "scaling": vars(fits[0].scaling),  # which all the fits share
            "w": np.array([fit.w for fit in fits]),
            "measures": [[fit.objective, fit.primal_residual, fit.dual_residual] for fit in fits],
            "cv_mse": list(self.cv_mse),
            "converged": self.converged,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """Rebuild a path from what `state` returned."""
        scaling, pairs = (
            Scaling(**state["scaling"]),
            zip(state["w"], state["measures"], strict=True),
        )
        fits = [admm.Iterate(w, scaling, *measures) for w, measures in pairs]
        return cls(state["alphas"], fits, list(state["cv_mse"]), state["converged"])


class PathFits:
    """Fills `path` an alpha at a time. D is (rows, columns), and has no row of zeros."""

    def __init__(
        self, device: Device, data: Regression, D: csr_array, params: Params, threads: Threads
    ) -> None:
        self._device, self._D, self._sparsity = device, D, params.sparsity
        self._grams = grams = admm.reduced(device, data, D, threads)
        self._side_by_side = device.is_host and len(data.folds) > 1
        wide = self._side_by_side and data.width >= PARALLEL_COLUMNS
        self._threads = threads if wide else Threads(1)
        [first] = self._map(partial(largest_alpha, D=D), [device.to_host(grams.train[0])])
        self.path = Path(first * np.geomspace(1, params.alpha_min_ratio, params.n_alphas), [], [])
        M, weights = penalties.stacked(D, first, params.sparsity)
        limits = params.tol, params.max_iter, params.dtype

        def prepare(fit: int) -> admm.Rounds:
            problem = grams.train[fit], grams.scaling, M, weights
            return admm.Rounds(device, *problem, *limits, exact_zeros=fit == 0)

        self._rounds = self._map(prepare, range(len(grams.train)))

    def _map(self, function: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        """With folds, the threads share out the fits, as BLAS gains little from them on one."""
        with blas_threads(1) if self._side_by_side else nullcontext():
            return self._threads.map(function, items)

    @property
    def finished(self) -> bool:
        return len(self.path.fits) == len(self.path.alphas)

    def step(self, check: Callable[[], None]) -> None:
        """Solve the next alpha. `check` is called after each round, and raises to cancel."""
        path, device = self.path, self._device
        _, weights = penalties.stacked(self._D, path.alphas[len(path.fits)], self._sparsity)

        def solve(rounds: admm.Rounds) -> admm.Iterate:
            rounds.reweigh(weights)
            for iterate in rounds:  # noqa: B007 (the last is the solution)
                check()
            return iterate

        whole, *folds = self._map(solve, self._rounds)
        path.converged &= all(fit.within(self._rounds[0].tol) for fit in (whole, *folds))
        path.fits.append(whole)
        if folds:
            w = device.xp.asarray(np.array([fit.w for fit in folds])[:, None])
            path.cv_mse.append(max(float(device.to_host(fold_errors(self._grams, w)).mean()), 0.0))

    def state(self) -> list[dict[str, Any]]:
        """Return all that later steps depend on, beside the data and `path`."""
        return [rounds.state() for rounds in self._rounds]

    def restore(self, path: Path, state: list[dict[str, Any]]) -> None:
        """Go on from `path` and from what `state` returned with it."""
        self.path = path
        for rounds, saved in zip(self._rounds, state, strict=True):
            rounds.restore(saved)
