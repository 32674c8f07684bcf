"""One penalised generalized linear model, solved by proximal Newton steps on a working set.

A step minimises the loss's quadratic model by coordinate descent, and searches along the result
(Friedman, Hastie and Tibshirani 2010; Lee, Sun and Saunders 2014). Forming a Hessian costs many
gradients, so one is kept, from alpha to alpha too, and corrected by BFGS while it serves well.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.design import Design
from fityard_workers.solvers.lasso.kernels import violation
from fityard_workers.solvers.lasso.path import Request, State, packed, unpacked
from fityard_workers.solvers.lasso.quadratics import (
    Hessian,
    HessianQuadratic,
    Quadratic,
    RowQuadratic,
)
from fityard_workers.solvers.linear.losses import Fit, Loss

SPARE_COLUMNS = 10
MOST_HESSIAN_SIZE, MOST_HESSIAN_OUTPUTS = 1000, 12
MOST_STEPS, MOST_PASSES, MOST_HALVINGS = 200, 200, 60  # for an alpha, a step and a search
SLOW = 0.2  # a step that leaves more of the violation than this asks for a new Hessian
ROUNDING = 1e-14


class Problem(NamedTuple):
    """What all folds share. `offset` is (rows,)."""

    design: Design
    loss: Loss
    offset: Array
    intercept: bool


class Newton:
    """The flat coefficients `w` for rows with the weights `shares`, from each alpha to the next.

    `scale` is the loss that `tol` is a share of: that of the intercepts alone on all rows.
    """

    def __init__(
        self, problem: Problem, shares: Array, request: Request, scale: float | None = None
    ) -> None:
        self._problem, self._design, self._shares = problem, problem.design, shares
        self._request, design = request, problem.design
        self.w = np.zeros(design.outputs * design.width)
        self._ones = np.arange(len(self.w)) % design.width == design.width - 1
        if problem.intercept:
            self.w[self._ones] = problem.loss.intercepts(shares, problem.offset)
        self._hessian: Hessian | None = None
        self._anchor = self._before = self.w  # where the Hessian is from, and the last alpha's w
        self._passes, self._steps, self.gap = request.max_iter, MOST_STEPS, np.inf
        self._move(self.w, self._fit_at(self.w))
        curvature = float(self.fit.variance.sum(axis=0) @ shares)
        self._noise = ROUNDING * curvature
        self.scale = scale or max(self._loss, 1e-7 * curvature, 1e-300)
        if problem.intercept and problem.offset.any():
            self._solve(np.flatnonzero(self._ones), Penalty(1.0, 0.0), 1e-10 * self.scale)
            self.scale = scale or max(self._loss, 1e-7 * curvature, 1e-300)
        self._before, self._tol = self.w, request.tol * self.scale
        self.downhill = self._downhill(np.arange(len(self.w)))

    @property
    def converged(self) -> bool:
        return bool(self.gap <= self._tol)

    @property
    def done(self) -> bool:
        """Whether this alpha needs no further round, or may have none."""
        return self.converged or self._passes <= 0 or self._steps <= 0

    def _fit_at(self, w: Array) -> Fit:
        support = np.flatnonzero(w != 0)  # NumPy finds booleans several times as fast
        scores = self._design.scores(support, w[support])
        scores += self._problem.offset
        return self._problem.loss.at(scores)

    def _move(self, w: Array, fit: Fit) -> None:
        self.w, self.fit, self._loss = w, fit, float(fit.losses @ self._shares)

    def _downhill(self, chosen: Array) -> Array:
        return self._design.correlate(chosen, self.fit.residual * self._shares)

    def objective(self, penalty: Penalty) -> float:
        """Return the mean loss and the penalty at `w`."""
        return self._loss + self._cost(self.w, penalty)

    def _cost(self, w: Array, penalty: Penalty) -> float:
        v = w[(w != 0) & ~self._ones]
        return float(penalty.l1 * np.abs(v).sum() + penalty.l2 * (v @ v) / 2)

    def try_start(self, w: Array, penalty: Penalty, share: float = 1.0) -> bool:
        """Move `share` of the way to `w`, if that lowers the objective beyond doubt or rounding."""
        w = w if share == 1 else self.w + share * (w - self.w)
        fit, before = self._fit_at(w), self.objective(penalty)
        allowed = before + ROUNDING * abs(before) + self._noise
        if better := bool(fit.losses @ self._shares + self._cost(w, penalty) <= allowed):
            self._move(w, fit)
        return better

    def begin(self, penalty: Penalty, ratio: float) -> None:
        """Do the first round for a penalty that is `ratio` times the last."""
        self._passes, self._steps = self._request.max_iter, MOST_STEPS
        ahead, self._before = 2 * self.w - self._before, self.w
        if ratio < 1:
            self.try_start(np.where((ahead * self.w > 0) | self._ones, ahead, 0.0), penalty)
        # By the strong rule (Tibshirani et al. 2012), a column below this seldom joins.
        self.go_on(penalty, 2 - 1 / ratio)

    def go_on(self, penalty: Penalty, threshold: float = 1.0) -> None:
        """Solve on a working set. The gap over all columns then says if that was enough."""
        score = np.where(self.w != 0, np.inf, np.abs(self.downhill))
        score[self._ones] = np.inf if self._problem.intercept else -1.0
        wanted = np.flatnonzero(score > max(threshold * penalty.l1, 0))
        most = SPARE_COLUMNS + self._design.outputs + 2 * int(np.count_nonzero(self.w))
        complete = np.count_nonzero(score > penalty.l1) <= most
        if len(wanted) > most:
            wanted = np.sort(wanted[np.argpartition(score[wanted], -most)[-most:]])
        tol = self._tol if complete else max(self._tol, 1e-3 * self.scale)
        self.downhill[wanted] = self._solve(wanted, penalty, tol, must_step=not complete)
        others = np.delete(np.arange(len(self.w)), wanted)
        self.downhill[others] = self._downhill(others)
        self._steps -= 1
        self.gap = self._gap(self.w, self.downhill, self._ones, penalty, self._tol)

    def _gap(self, w: Array, downhill: Array, free: Array, penalty: Penalty, tol: float) -> float:
        """Bound the duality gap, whose dual point is the residual, shrunk until it is feasible.

        The loss's part is a Kullback-Leibler divergence, which both convexity and χ² bound. The
        intercepts' part is their gradient, which holds while they are within 1 of their optimum.
        """
        v, (l1, l2) = w[~free], penalty
        slope = downhill[~free] - l2 * v
        lost = 1 - l1 / max(l1, np.abs(slope).max(initial=0))
        gap = l1 * np.abs(v).sum() - (1 - lost) * (v @ slope) + lost**2 * l2 * (v @ v) / 2
        if self._problem.intercept:
            gap += np.abs(downhill[free]).sum()
        if gap > tol:  # it is too large already, so the cheaper bound will do
            gap += lost * self._loss
        elif lost:
            gap += min(lost * self._loss, lost**2 * self.fit.pearson(self._shares))
        return max(float(gap), 0.0)

    def _solve(self, chosen: Array, penalty: Penalty, tol: float, must_step: bool = False) -> Array:
        """Take steps until the gap on the coefficients `chosen` is `tol`. Return their downhill."""
        free, downhill = self._ones[chosen], self._downhill(chosen)
        small = len(chosen) <= MOST_HESSIAN_SIZE and self._design.outputs <= MOST_HESSIAN_OUTPUTS
        hessian, missed_before = None, np.inf
        while self._passes > 0 and self._steps > 0:
            w = self.w[chosen]
            if not must_step and self._gap(w, downhill, free, penalty, tol) <= tol:
                break
            missed = violation(w[~free], downhill[~free], *penalty)
            missed = max(missed, np.abs(downhill[free]).max(initial=0))
            fresh = not small or self._hessian is None or missed > SLOW * missed_before
            model: Quadratic
            if small:
                if fresh or hessian is None:
                    hessian = self._hessian_on(chosen, fresh)
                model = HessianQuadratic(hessian, downhill, w, free, self.scale)
            else:
                around = self._design, self.fit, self._shares, chosen[~free], w[~free]
                model = RowQuadratic(*around, self._problem.intercept, self.scale)
            if not self._step(model, chosen, penalty, missed * (0.02 if small else 0.1)):
                self._hessian = None
                if fresh:  # rounding allows no further gain
                    self._steps = 0
                continue
            before, downhill = downhill, self._downhill(chosen)
            if hessian is not None:
                hessian = _bfgs(hessian, self.w[chosen] - w, before - downhill)
            missed_before, must_step = missed, False
        return downhill

    def _hessian_on(self, chosen: Array, fresh: bool) -> Array:
        if fresh or self._hessian is None:
            self._hessian, self._anchor = Hessian(self._design, self.fit, self._shares), self.w
        return self._hessian.on(chosen)

    def _step(self, model: Quadratic, chosen: Array, penalty: Penalty, tol: float) -> bool:
        """Move towards the model's minimum. Return whether any part of the way was downhill."""
        free, target = self._ones[chosen], self.w.copy()
        part, used = self.w[chosen[~free]], 1
        if len(part):
            part, used = model.descend(part, penalty, tol, min(self._passes, MOST_PASSES))
        self._passes, self._steps = self._passes - used, self._steps - 1
        target[chosen[~free]] = part
        target[chosen[free]] += model.intercept_step(part)
        return any(self.try_start(target, penalty, 0.5**k) for k in range(MOST_HALVINGS))

    def state(self) -> State:
        """Return all that later rounds depend on."""
        points = {"w": self.w, "before": self._before, "anchor": self._anchor}
        state: State = {name: packed(w) for name, w in points.items()}
        if self._hessian is not None:
            state |= {"chosen": self._hessian.chosen, "hessian": self._hessian.matrix}
        return state | {"gap": float(self.gap), "passes": int(self._passes), "steps": self._steps}

    def restore(self, state: State) -> None:
        """Take up what `state` returned."""
        w, self._before, self._anchor = (unpacked(state[n]) for n in ("w", "before", "anchor"))
        self.gap, self._passes, self._steps = state["gap"], state["passes"], state["steps"]
        self._move(w, self._fit_at(w))
        self.downhill, self._hessian = self._downhill(np.arange(len(w))), None
        if "hessian" in state:
            self._hessian = Hessian(self._design, self._fit_at(self._anchor), self._shares)
            self._hessian.chosen, self._hessian.matrix = state["chosen"], state["hessian"]


def _bfgs(hessian: Array, step: Array, change: Array) -> Array:
    """Return the Hessian, corrected so that it maps `step` to the gradient's `change`."""
    expected = hessian @ step
    seen, assumed = step @ change, step @ expected
    if not 0 < 0.1 * assumed < seen < 10 * assumed:  # rounding, or too long a step to learn from
        return hessian
    factors = np.stack([change / seen, -expected / assumed], axis=1)
    return np.asarray(hessian + factors @ np.stack([change, expected]))
