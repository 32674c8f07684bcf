"""The Lasso path by descent on working sets. The folds advance together, on threads."""

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso.active_set import ActiveSet
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.kernels import certify_one
from fityard_workers.solvers.lasso.path import Method, Path, Request, State, packed, unpacked
from fityard_workers.solvers.lasso.problem import DirectProblem, LassoProblem
from fityard_workers.solvers.lasso.problems import problems_of
from fityard_workers.solvers.linear.regression import Regression

SPARE_COLUMNS = 20
NEAR = 0.7  # only the columns above this share of the threshold are ranked, if there are enough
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
        self._level = 0.0  # correlations within this may be rough
        self._slack = 0.3 * request.tol
        self._active: ActiveSet | None = None
        if isinstance(problem, DirectProblem) and request.l1_ratio == 1:
            self._active = ActiveSet(problem)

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

    def _move_to(self, w: Array, penalty: Penalty) -> None:
        self.w, self._level = w, penalty.l1
        self._correlation = self.problem.screened_correlation(w, self._level)
        self._certify(penalty)

    def start_from(self, w: Array, penalty: Penalty) -> None:
        """Take `w` as the solution so far, unless zero has a lower objective."""
        correlation, problem = self.problem.correlation(w), self.problem
        if certify_one(w, correlation, problem.xty, problem.yty, *penalty)[0] < problem.yty / 2:
            self.w = self._before = w
            self._correlation = correlation

    def begin(self, penalty: Penalty, ratio: float) -> None:
        """Do the first round for a penalty that is `ratio` times the last."""
        self._certify(penalty)
        if self.converged and self._level > penalty.l1:  # rough correlations prove nothing
            self._move_to(self.w, penalty)
        start = self._predicted(ratio) if self._active is None else self.w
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
        chosen, complete = _working_set(self.w, self._correlation, threshold, penalty.l1)
        if self._active is not None:
            before, limits = self.objective, (penalty.l1, self._slack, self._budget)
            w, used = self._active.descend(chosen, self.w, self._correlation, *limits)
            self._budget -= used
            self._move_to(w, penalty)
            if self.done or self.objective < before:
                return
            start = w  # rounding has stalled the Newton steps, so coordinate descent takes a turn
        tol = 0.3 * self._tol if complete else 0.1 * self.gap
        part, used = self.problem.block(chosen).descend(start[chosen], penalty, tol, self._budget)
        w = np.zeros(len(start))
        w[chosen] = part
        self._budget -= used
        self._move_to(w, penalty)

    def _predicted(self, ratio: float) -> Array:
        """Extrapolate the last two solutions to the next alpha, without changing a sign.

        While the support stays the same, w is linear in alpha, and each step in alpha is `ratio`
        times the one before.
        """
        support, start = np.flatnonzero(self.w != 0), np.zeros(len(self.w))
        now = self.w[support]
        ahead = now + ratio * (now - self._before[support])
        start[support] = np.where(ahead * now > 0, ahead, 0.0)
        return start

    def state(self) -> State:
        """Return all that later rounds depend on."""
        return {
            "w": packed(self.w),
            "before": packed(self._before),
            "objective": float(self.objective),
            "level": float(self._level),
            "active": None if self._active is None else self._active.state(),
            "gap": float(self.gap),
            "budget": int(self._budget),
            "problem": self.problem.state(),
        }

    def restore(self, state: State) -> None:
        """Take up what `state` returned."""
        self.w, self._before = unpacked(state["w"]), unpacked(state["before"])
        self.gap, self._budget = state["gap"], state["budget"]
        self.problem.restore(state["problem"])
        self.objective, self._level = state["objective"], state["level"]
        if self._active is not None and state["active"] is not None:
            self._active.restore(state["active"])
        if self._level:
            self._correlation = self.problem.screened_correlation(self.w, self._level)
        elif self.w.any():
            self._correlation = self.problem.correlation(self.w)


def _working_set(w: Array, correlation: Array, threshold: float, l1: float) -> tuple[Array, bool]:
    """Choose the support, the best columns that pass `threshold`, and a few spare ones.

    Also tell whether they include every column that passes `l1`.
    """
    score, support = np.abs(correlation), np.flatnonzero(w != 0)
    score[support] = np.inf
    near = np.flatnonzero(score > NEAR * threshold)
    if len(near) < len(support) + SPARE_COLUMNS:
        near = np.arange(len(score))
    score = score[near]
    wanted = int(np.count_nonzero(score > threshold))
    size = min(len(near), SPARE_COLUMNS + min(wanted, 2 * len(support)))
    chosen = near[np.sort(np.argpartition(score, -size)[-size:])]
    return chosen, bool(np.count_nonzero(score > l1) <= size)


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
