"""The Lasso path by working-set coordinate descent. The folds advance together, on threads."""

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.kernels import certify_one
from fityard_workers.solvers.lasso.path import Method, Path, Request, State, packed, unpacked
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
        self._budget = 0  # the passes that are left for this alpha

    @property
    def converged(self) -> bool:
        return bool(self.gap <= self._tol)

    @property
    def done(self) -> bool:
        """Whether this alpha needs no further round, or may have none."""
        return self.converged or not self._budget

    def _certify(self, penalty: Penalty) -> None:
        state = self.w, self._correlation, self.problem.xty, self.problem.yty
        self.objective, self.gap = certify_one(*state, *penalty)

    def start_from(self, w: Array, penalty: Penalty) -> None:
        """Take `w` as the solution so far, unless zero has a lower objective."""
        correlation, problem = self.problem.correlation(w), self.problem
        if certify_one(w, correlation, problem.xty, problem.yty, *penalty)[0] < problem.yty / 2:
            self.w = self._before = w
            self._correlation = correlation

    def begin(self, penalty: Penalty, ratio: float) -> None:
        """Do the first round for a penalty that is `ratio` times the last."""
        self._certify(penalty)
        start = self._predicted(ratio)
        self._before = self.w
        self._budget = self._max_iter
        if not self.converged and (
            swept := self.problem.sweep(start, penalty, 0.3 * self._tol, self._budget)
        ):
            self.w, self._correlation, start = swept.w, swept.correlation, swept.w
            self._budget -= swept.passes
            self._certify(penalty)
        if not self.done:
            # By the strong rule (Tibshirani et al. 2012), a column below this seldom joins.
            self._solve_working_set(penalty, start, threshold=penalty.l1 * (2 - 1 / ratio))

    def go_on(self, penalty: Penalty) -> None:
        """Do another round for the same penalty."""
        self._solve_working_set(penalty, self.w, threshold=penalty.l1)

    def _solve_working_set(self, penalty: Penalty, start: Array, threshold: float) -> None:
        """Solve on the non-zero coefficients and the columns that correlate most with the residual.

        The duality gap over all columns then says whether another round is needed.
        """
        score = np.where(self.w != 0, np.inf, np.abs(self._correlation))
        wanted = int(np.count_nonzero(score > threshold))
        size = min(len(score), SPARE_COLUMNS + min(wanted, 2 * int(np.count_nonzero(self.w))))
        chosen = np.sort(np.argpartition(score, -size)[-size:])
        complete = np.count_nonzero(score > penalty.l1) <= size
        tol = 0.3 * self._tol if complete else 0.1 * self.gap
        part, used = self.problem.block(chosen).descend(start[chosen], penalty, tol, self._budget)
        self.w = np.zeros(len(score))
        self.w[chosen] = part
        self._correlation = self.problem.correlation(self.w)
        self._budget -= used
        self._certify(penalty)

    def _predicted(self, ratio: float) -> Array:
        """Extrapolate the last two solutions to the next alpha, without changing a sign.

        While the support stays the same, w is linear in alpha, and each step in alpha is `ratio`
        times the one before.
        """
        ahead = self.w + ratio * (self.w - self._before)
        return np.where(ahead * self.w > 0, ahead, 0.0)

    def state(self) -> State:
        """Return all that later rounds depend on."""
        return {
            "w": packed(self.w),
            "before": packed(self._before),
            "gap": float(self.gap),
            "budget": int(self._budget),
            "problem": self.problem.state(),
        }

    def restore(self, state: State) -> None:
        """Take up what `state` returned."""
        self.w, self._before = unpacked(state["w"]), unpacked(state["before"])
        self.gap, self._budget = state["gap"], state["budget"]
        self.problem.restore(state["problem"])
        self._correlation = self.problem.correlation(self.w)


class PathDescent(Method):
    """A step solves one alpha in every fold, or one working set if there is only one alpha.

    BLAS is held to one thread, or NumPy's and SciPy's pools would spin against each other.
    """

    def __init__(self, data: Regression, request: Request, threads: Threads) -> None:
        with blas_threads(1):
            problems, scaling = problems_of(data, threads)
        self._request, self._threads = request, threads
        self._descents = [Descent(problem, request) for problem in problems]
        self._whole = self._descents[0]
        self.path = Path.empty(request.alphas(problems[0].xty), scaling, len(data.folds))
        self.finished, self._steps = False, 0

    def start_from(self, w: Array) -> None:
        with blas_threads(1):
            self._whole.start_from(w, self._request.penalty(float(self.path.alphas[0])))

    def step(self) -> int:
        path, whole = self.path, self._whole
        at = self._steps if self._request.alpha is None else 0
        penalty = self._request.penalty(float(path.alphas[at]))
        with blas_threads(1):
            if self._request.alpha is None:
                self._solve_alpha(at, penalty)
            elif self._steps:
                whole.go_on(penalty)
            else:
                whole.begin(penalty, 1.0)
        self._steps += 1
        self.finished = whole.done and at == len(path.alphas) - 1
        path.w[at], path.objectives[at], path.gaps[at] = whole.w, whole.objective, whole.gap
        path.converged[at] = all(descent.converged for descent in self._descents)
        return at

    def _solve_alpha(self, at: int, penalty: Penalty) -> None:
        path, descents = self.path, self._descents
        ratio = path.alphas[at] / path.alphas[max(at - 1, 0)]

        def solve(descent: Descent) -> float:
            descent.begin(penalty, ratio)
            while not descent.done:
                descent.go_on(penalty)
            return 0.0 if descent is self._whole else descent.problem.error(descent.w)

        w = self._whole.w
        large = np.count_nonzero(w) > PARALLEL_SUPPORT or len(w) > PARALLEL_WIDTH
        errors = self._threads.map(solve, descents) if large else list(map(solve, descents))
        if path.cv_mse is not None:
            path.score(at, np.array(errors[1:]))

    def state(self) -> State:
        descents = [descent.state() for descent in self._descents]
        return {"steps": self._steps, "finished": self.finished, "descents": descents}

    def restore(self, path: Path, state: State) -> None:
        self.path, self._steps, self.finished = path, state["steps"], state["finished"]
        with blas_threads(1):
            for descent, saved in zip(self._descents, state["descents"], strict=True):
                descent.restore(saved)
