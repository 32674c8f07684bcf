"""The solver of `trend_filter`. A step is one trial of lam, or one iteration of the last fit."""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from fityard.algorithms.trend_filter import Params, Trend
from fityard.errors import BadInput
from fityard.schemas.jobs import StopReason
from fityard_workers.solvers.trend_filter import admm, selection
from fityard_workers.solvers.trend_filter.fitting import Signal, direct_method
from fityard_workers.solvers.trend_filter.method import Iterate, Method
from fityard_workers.solvers.trend_filter.selection import Trial
from fityard_workers.training.solver import Observation, Solver, Task

DIRECT_MAX_ITER, ADMM_MAX_ITER = 200, 100_000
USUAL_ITERATIONS = 20
SEARCH_TOL = 1e-6
LARGEST_VALUE = 1e140  # its square, summed over any number of rows, is finite


def method_for(params: Params, task: Task) -> tuple[Method, int]:
    """Return the method of the final fit, and its default `max_iter`."""
    if params.solver == "admm" or task.backend == "cuda":
        return partial(admm.solve, task.device, params.dtype), ADMM_MAX_ITER
    return direct_method(params.order), DIRECT_MAX_ITER


def _last(iterates: Iterator[Iterate]) -> Iterate:
    """Run a method to its end, without keeping the earlier iterates."""
    return deque(iterates, maxlen=1)[0]


class TrendFilterSolver(Solver):
    unit = "iteration"

    def __init__(self, params: Params, task: Task) -> None:
        y = task.data.train.y
        if max(np.fmax.reduce(y), -np.fmin.reduce(y)) > LARGEST_VALUE:
            row = int(np.nanargmax(np.abs(y)))
            raise BadInput(
                "value_too_large",
                f"Row {row + 1} of the signal is {y[row]:g}, and the objective would overflow. "
                f"Scale the signal to below {LARGEST_VALUE:g}.",
            )
        self._params, self._signal = params, Signal(y, params.order)
        self._method, default = method_for(params, task)
        self._max_iter = params.max_iter or default
        self._trials, self._done = self._run(), 0
        self._next: Trial | None = None
        self.total = min(USUAL_ITERATIONS, self._max_iter) if params.order else 1
        if params.lam is None:
            self.total += selection.USUAL_TRIALS

    def _run(self) -> Iterator[Trial]:
        lam = self._params.lam
        if lam is None:
            lam = yield from selection.search(self._signal, self._trial_fit)
        for iterate in self._signal.fit(self._method, lam, self._params.tol, self._max_iter):
            yield Trial(lam, iterate)

    def _trial_fit(self, lam: float) -> Iterate:
        """Fit for the search, which counts knots and so needs a direct method."""
        method = direct_method(self._signal.order)
        return _last(self._signal.fit(method, lam, SEARCH_TOL, DIRECT_MAX_ITER))

    def step(self) -> Observation:
        # Only by looking ahead can a step know that it is the last.
        self._current = self._next or next(self._trials)
        lam, fit = self._current
        self._next = next(self._trials, None)
        self._done += 1
        reason: StopReason | None = None
        if self._next is None:
            reason = "converged" if fit.converged else "iteration_limit"
        self.total = self._done if reason else max(self.total, self._done + 1)
        units = self._signal.scale**2
        metrics = {
            "objective": fit.objective * units,
            "duality_gap": fit.gap * units if math.isfinite(fit.gap) else None,
            "knots": len(fit.knots),
            "lam": lam,
        }
        return Observation(metrics, reason)

    def model(self) -> Trend:
        lam, fit = self._current
        signal = self._signal
        return Trend(signal.fitted(fit), signal.knot_rows(fit), signal.order, lam)


def warm_up() -> None:
    """Run the kernels for orders 0 and 1. Those for the others load on first use."""
    for order in (0, 1):
        signal = Signal(np.array([0.0, 1.0, 4.0, 2.0, 0.0, 1.0]), order)
        _last(signal.fit(direct_method(order), 0.1, SEARCH_TOL, DIRECT_MAX_ITER))
