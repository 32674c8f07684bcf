"""The path of a binomial, multinomial or Poisson Lasso. The folds advance together, on threads."""

import numpy as np

from fityard.data.arrays import Array, spilled, taken
from fityard.data.blocks import Blocks
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso.column_problems import Rows, fold_numbers
from fityard_workers.solvers.lasso.design import DenseDesign, Design, SparseDesign
from fityard_workers.solvers.lasso.newton import Newton, Problem
from fityard_workers.solvers.lasso.path import Method, Path, Request, State
from fityard_workers.solvers.lasso.table_design import TableDesign
from fityard_workers.solvers.linear.losses import Loss
from fityard_workers.solvers.linear.regression import Regression

PARALLEL_ENTRIES = 500_000  # with fewer, the time is Python's, and threads only contend for it


def design_of(data: Regression, weight: Array | None, outputs: int) -> Design:
    """Return the columns in the form that suits the data. `weight` is for `data.rows`."""
    if isinstance(data.X, Blocks):
        return TableDesign(data.X, data, weight, outputs)
    if isinstance(data.X, np.ndarray):
        return DenseDesign(data.X, data, weight, outputs)
    return SparseDesign(data.X, data, outputs)


class FamilyPath(Method):
    """A step solves one alpha in every fold, or one working set if there is only one alpha.

    `loss` and the (rows,) `offset` are for `data.rows`. A fold gives its own rows the weight 0, so
    their losses come with its fit.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, data: Regression, loss: Loss, offset: Array, request: Request, threads: Threads
    ) -> None:
        given = None if data.relative_weight is None else taken(data.relative_weight, data.rows)
        self._weight = spilled(np.ones(len(data.rows))) if given is None else given
        self._folds, self._tested = fold_numbers(data), data.tested
        self._request, self._intercept = request, data.intercept
        shares = spilled(self._weight / self._weight.sum())
        with blas_threads(1):
            design = self._design = design_of(data, given, loss.outputs)
            problem = Problem(design, loss, offset, data.intercept)
            whole = self._whole = Newton(problem, shares, request)
            self._fits = [whole]
            for fold in data.tested:
                own = self._weight * Rows(offset, given, self._folds, fold, data.forward).training()
                own = spilled(own / own.sum())
                self._fits.append(Newton(problem, own, request, whole.scale))
            # Levels and sparse columns are not centred, so the intercept makes up for their means.
            self._means = design.dot(np.arange(data.width), shares)
            self._saturated = loss.saturated(shares)
        self._threads = threads if design.entries >= PARALLEL_ENTRIES else Threads(1)
        alphas = request.alphas(np.array([whole.steepest]))
        self.path = Path.empty(alphas, design.scaling, len(data.folds))
        self.path.w = np.zeros((len(alphas), loss.outputs, data.width))
        self.path.intercepts = np.zeros((len(alphas), loss.outputs))
        self.finished, self._steps = False, 0

    @np.errstate(all="ignore")
    def start_from(self, w: Array, intercepts: Array | None = None) -> None:
        """`w` is (outputs, columns), and `intercepts` go with the centred columns."""
        constants = np.zeros(len(w))
        if self._intercept and intercepts is not None:
            constants = intercepts - w @ self._means
        penalty = self._request.penalty(float(self.path.alphas[0]))
        with blas_threads(1):
            self._whole.try_start(np.column_stack([w, constants]).ravel(), penalty)

    def step(self) -> int:
        path, whole, single = self.path, self._whole, self._request.alpha is not None
        at = 0 if single else self._steps
        penalty = self._request.penalty(float(path.alphas[at]))

        @np.errstate(all="ignore")  # a trial point that overflows fails the test of its gain
        def solve(number: int) -> float:
            """Return the deviance of the rows that test the fit."""
            fit = self._fits[number]
            if single and self._steps:
                fit.go_on(penalty)
            else:
                fit.begin(penalty, path.alphas[at] / path.alphas[max(at - 1, 0)])
            while not (single or fit.done):
                fit.go_on(penalty)
            deviance = self._deviance(fit, self._tested[number - 1]) if number else np.nan
            if self._tested:
                fit.rest()
            return deviance

        with blas_threads(1):
            _, *deviances = self._threads.map(solve, range(len(self._fits)))
            self._record(at, whole.objective(penalty), deviances)
        self._steps += 1
        self.finished = whole.done and at == len(path.alphas) - 1
        return at

    def _deviance(self, newton: Newton, fold: int) -> float:
        own = self._weight * (self._folds == fold)
        return float(2 * (newton.fit.losses @ own) / own.sum())

    def _record(self, at: int, objective: float, deviances: list[float]) -> None:
        path, w = self.path, self._whole.w.reshape(self._design.outputs, -1)
        assert path.intercepts is not None
        path.w[at] = w[:, :-1]
        if self._intercept:
            path.intercepts[at] = w[:, -1] + w[:, :-1] @ self._means
        path.objectives[at], path.gaps[at] = objective + self._saturated, self._whole.gap
        path.converged[at] = all(fit.converged for fit in self._fits)
        if deviances:
            path.score(at, np.array(deviances))

    def state(self) -> State:
        fits = [fit.state() for fit in self._fits]
        return {"steps": self._steps, "finished": self.finished, "fits": fits}

    def restore(self, path: Path, state: State) -> None:
        self.path, self._steps, self.finished = path, state["steps"], state["finished"]
        with blas_threads(1):
            for fit, saved in zip(self._fits, state["fits"], strict=True):
                fit.restore(saved)
