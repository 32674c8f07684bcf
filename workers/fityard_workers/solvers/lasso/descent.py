"""The Lasso path by working-set coordinate descent. The folds advance together, on threads."""

from collections.abc import Iterator

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.kernels import certify_one
from fityard_workers.solvers.lasso.path import Path, Request, Steps
from fityard_workers.solvers.lasso.problem import LassoProblem
from fityard_workers.solvers.lasso.problems import problems_of
from fityard_workers.solvers.linear.regression import Regression

SPARE_COLUMNS = 20
PARALLEL_SUPPORT = 300  # with fewer, the time is Python's, and threads only contend for it
PARALLEL_WIDTH = 4000


class Descent:
    """One problem's solution `w`, which is carried from each alpha to the next as a warm start."""

    def __init__(self, problem: LassoProblem, request: Request) -> None:
        self.problem, self._max_iter = problem, request.max_iter
        self._tol = request.tol * problem.yty / 2
        self.w = np.zeros(len(problem.xty))
        self._correlation = problem.xty
        self._before = self.w
        self.objective = self.gap = np.inf

    @property
    def converged(self) -> bool:
        return bool(self.gap <= self._tol)

    def _certify(self, penalty: Penalty) -> None:
        state = self.w, self._correlation, self.problem.xty, self.problem.yty
        self.objective, self.gap = certify_one(*state, *penalty)

    def rounds(self, penalty: Penalty, ratio: float = 1.0) -> Iterator[None]:
        """Solve for a penalty that is `ratio` times the last. Yield between working sets.

        A working set holds the non-zero coefficients and the columns that correlate most with the
        residual. After it is solved, the duality gap over all columns says whether another is
        needed.
        """
        self._certify(penalty)
        start = self._predicted(ratio)
        self._before = self.w
        budget = self._max_iter
        if not self.converged and (
            swept := self.problem.sweep(start, penalty, 0.3 * self._tol, budget)
        ):
            self.w, self._correlation, start = swept.w, swept.correlation, swept.w
            budget -= swept.passes
            self._certify(penalty)
        # By the strong rule (Tibshirani et al. 2012), a column below this seldom joins the model.
        threshold = penalty.l1 * (2 - 1 / ratio)
        while budget and not self.converged:
            score = np.where(self.w != 0, np.inf, np.abs(self._correlation))
            wanted = int(np.count_nonzero(score > threshold))
            size = min(len(score), SPARE_COLUMNS + min(wanted, 2 * int(np.count_nonzero(self.w))))
            chosen = np.sort(np.argpartition(score, -size)[-size:])
            complete = np.count_nonzero(score > penalty.l1) <= size
            tol = 0.3 * self._tol if complete else 0.1 * self.gap
            part, used = self.problem.block(chosen).descend(start[chosen], penalty, tol, budget)
            self.w = start = np.zeros(len(score))
            self.w[chosen] = part
            self._correlation = self.problem.correlation(self.w)
            budget -= used
            threshold = penalty.l1
            self._certify(penalty)
            if budget and not self.converged:
                yield

    def _predicted(self, ratio: float) -> Array:
        """Extrapolate the last two solutions to the next alpha, without changing a sign.

        While the support stays the same, w is linear in alpha, and each step in alpha is `ratio`
        times the one before.
        """
        ahead = self.w + ratio * (self.w - self._before)
        return np.where(ahead * self.w > 0, ahead, 0.0)


def descend(data: Regression, request: Request, threads: Threads) -> Steps:
    """Yield the path after each alpha, or after each working set if there is only one alpha."""
    with blas_threads(1):
        problems, scaling = problems_of(data, threads)
    descents = [Descent(problem, request) for problem in problems]
    whole = descents[0]
    path = Path.empty(request.alphas(whole.problem.xty), scaling, len(data.folds))

    def record(at: int) -> tuple[Path, int]:
        path.w[at], path.objectives[at], path.gaps[at] = whole.w, whole.objective, whole.gap
        path.converged[at] = all(descent.converged for descent in descents)
        return path, at

    def solve(descent: Descent) -> float:
        for _ in descent.rounds(penalty, ratio):
            continue
        return 0.0 if descent is whole else descent.problem.error(descent.w)

    for at, alpha in enumerate(path.alphas.tolist()):
        penalty = request.penalty(alpha)
        ratio = alpha / path.alphas[max(at - 1, 0)]
        large = np.count_nonzero(whole.w) > PARALLEL_SUPPORT or data.width > PARALLEL_WIDTH
        with blas_threads(1):  # NumPy's and SciPy's pools would spin against each other
            if request.alpha is not None:
                for _ in whole.rounds(penalty):
                    yield record(at)
            else:
                errors = threads.map(solve, descents) if large else list(map(solve, descents))
                if path.cv_mse is not None:
                    path.cv_mse[at] = np.mean(errors[1:])
        yield record(at)
