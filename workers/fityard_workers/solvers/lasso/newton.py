"""One penalised generalized linear model, solved by proximal Newton steps on a working set.

A step minimises the loss's quadratic model by coordinate descent, and searches along the result
(Friedman, Hastie and Tibshirani 2010; Lee, Sun and Saunders 2014). Forming a Hessian costs many
gradients, so one is kept, from alpha to alpha too, while it serves well.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.design import Design
from fityard_workers.solvers.lasso.family_gap import Dual, distance, penalty_gap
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
NEAR = 0.5  # a zero whose slope is a smaller share of the penalty is far from joining
LIKELY = 0.95  # at an extrapolated start, one with a smaller share seldom joins
# A step's own certificate is nearly tight, and coefficients err by the root of the objective's
# error. So that certificate must beat `tol` by this factor.
MARGIN = 0.01
ROUNDING = 1e-14


class Problem(NamedTuple):
    """What all folds share. `offset` is (rows,)."""

    design: Design
    loss: Loss
    offset: Array
    intercept: bool


class Point(NamedTuple):
    """Coefficients with their scores, their fit, its mean loss, and their penalised non-zeros."""

    w: Array
    scores: Array
    fit: Fit
    loss: float
    nonzeros: Array


def _cost(nonzeros: Array, penalty: Penalty) -> float:
    return float(penalty.l1 * np.abs(nonzeros).sum() + penalty.l2 * (nonzeros @ nonzeros) / 2)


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
        self._move(self._point(self.w))
        curvature = float(self.fit.variance.sum(axis=0) @ shares)
        self._noise = ROUNDING * curvature
        self.scale = scale or max(self._loss, 1e-7 * curvature, 1e-300)
        if problem.intercept and problem.offset.any():
            constants = np.flatnonzero(self._ones)
            self._solve(constants, self._downhill(constants), Penalty(1.0, 0.0), 1e-10 * self.scale)
            self.scale = scale or max(self._loss, 1e-7 * curvature, 1e-300)
        self._before, self._tol = self.w, request.tol * self.scale
        downhill = self._downhill(np.arange(len(self.w)))
        self.steepest = float(np.abs(downhill[~self._ones]).max())  # the l1 that keeps w at 0
        self._shortlist(downhill, 0.0)
        self.rest()

    @property
    def converged(self) -> bool:
        return bool(self.gap <= self._tol)

    @property
    def done(self) -> bool:
        """Whether this alpha needs no further round, or may have none."""
        return self.converged or self._passes <= 0 or self._steps <= 0

    def _point(self, w: Array) -> Point:
        support = np.flatnonzero(w != 0)  # NumPy finds booleans several times as fast
        scores = self._design.scores(support, w[support])
        scores += self._problem.offset
        fit, nonzeros = self._problem.loss.at(scores), w[support[~self._ones[support]]]
        return Point(w, scores, fit, float(fit.losses @ self._shares), nonzeros)

    def _move(self, point: Point) -> None:
        self._held: Point | None = point
        self.w, self._loss, self._nonzeros = point.w, point.loss, point.nonzeros

    @property
    def _at(self) -> Point:
        if self._held is None:
            self._held = self._point(self.w)
        return self._held

    @property
    def fit(self) -> Fit:
        return self._at.fit

    def rest(self) -> None:
        """Free the arrays of all rows while other folds run. The next alpha seldom needs them."""
        self._held = None

    def _downhill(self, chosen: Array) -> Array:
        return self._design.correlate(chosen, self.fit.residual * self._shares)

    def objective(self, penalty: Penalty) -> float:
        """Return the mean loss and the penalty at `w`."""
        return self._loss + _cost(self._nonzeros, penalty)

    def try_start(self, w: Array, penalty: Penalty) -> None:
        """Move to `w`, unless that raises the objective."""
        self._try(self._point(w), penalty)

    def _try(self, point: Point, penalty: Penalty) -> bool:
        """Move to `point`, unless that raises the objective by more than rounding could."""
        before = self.objective(penalty)
        allowed = before + ROUNDING * abs(before) + self._noise
        if better := point.loss + _cost(point.nonzeros, penalty) <= allowed:
            self._move(point)
        return better

    def begin(self, penalty: Penalty, ratio: float) -> None:
        """Do the first round for a penalty that is `ratio` times the last."""
        self._passes, self._steps = self._request.max_iter, MOST_STEPS
        ahead, self._before = 2 * self.w - self._before, self.w
        if ratio < 1:
            self.try_start(np.where((ahead * self.w > 0) | self._ones, ahead, 0.0), penalty)
        # The strong rule (Tibshirani et al. 2012), with twice its reach.
        self.go_on(penalty, 3 - 2 / ratio)

    def _room(self) -> int:
        """Return how many coefficients that are zero may join the working set."""
        return SPARE_COLUMNS + self._design.outputs + len(self._nonzeros)

    def _shortlist(self, downhill: Array, level: float) -> None:
        """Keep the steepest of the zeros above `level`, and one more than there is room for."""
        slopes, most = np.abs(downhill), self._room() + 1
        near = np.flatnonzero(slopes > level)
        near = near[(self.w[near] == 0) & ~self._ones[near]]
        if len(near) > most:
            near = near[np.argpartition(slopes[near], -most)[-most:]]
        self._near, self._slopes = near, slopes[near]

    def go_on(self, penalty: Penalty, threshold: float = 1.0) -> None:
        """Solve on a working set. The gap over all columns then says if that was enough."""
        member = (self.w != 0) | (self._before != 0)
        member[self._ones] = self._problem.intercept
        member[self._near[self._slopes > threshold * penalty.l1]] = True
        wanted = np.flatnonzero(member)
        downhill = self._downhill(wanted)
        complete = np.count_nonzero(self._slopes > penalty.l1) <= self._room()
        if threshold < 1 and complete:
            kept = (np.abs(downhill) > LIKELY * penalty.l1) | (self.w[wanted] != 0)
            kept |= self._ones[wanted]
            wanted, downhill = wanted[kept], downhill[kept]
        tol = self._tol if complete else max(self._tol, 1e-3 * self.scale)
        dual = self._solve(wanted, downhill, penalty, tol, must_step=not complete)
        weighted = dual.residual * self._shares
        downhill = self._design.correlate_all(weighted, wanted, dual.downhill, penalty.l1)
        self._steps -= 1
        dual = dual._replace(downhill=downhill)
        self.gap = self._gap(self.w, dual, self._ones, penalty, self._tol)
        self._shortlist(downhill, NEAR * penalty.l1)

    def _gap(self, w: Array, dual: Dual, free: Array, penalty: Penalty, tol: float) -> float:
        """Bound the duality gap. The loss's part is a divergence, which convexity and χ² bound."""
        gap, lost = penalty_gap(w, dual.downhill, free, self._problem.intercept, *penalty)
        divergence = dual.distance + lost * self._loss
        if gap + dual.distance <= tol < gap + divergence:  # only then is χ² worth a pass
            pearson = self.fit.pearson(self._shares)
            divergence = min(divergence, (dual.distance**0.5 + lost * pearson**0.5) ** 2)
        return max(gap + divergence, 0.0)

    def _solve(
        self, chosen: Array, downhill: Array, penalty: Penalty, tol: float, must_step: bool = False
    ) -> Dual:
        """Take steps until the gap on the coefficients `chosen` is `tol`. Return what proves it.

        `downhill` is minus their gradient at the start.
        """
        free = self._ones[chosen]
        small = len(chosen) <= MOST_HESSIAN_SIZE and self._design.outputs <= MOST_HESSIAN_OUTPUTS
        missed_before = np.inf
        while self._passes > 0 and self._steps > 0:
            w, start = self.w[chosen], self._at
            own = Dual(start.fit.residual, downhill)
            if not must_step and self._gap(w, own, free, penalty, tol) <= tol:
                break
            missed = violation(w[~free], downhill[~free], *penalty)
            missed = max(missed, np.abs(downhill[free]).max(initial=0))
            slow = missed > SLOW * missed_before
            fresh = not small or self._hessian is None or slow
            model: Quadratic
            if small:
                hessian = self._hessian_at(fresh)
                model = HessianQuadratic(hessian.on(chosen), downhill, w, free, self.scale)
                # The step's certificate needs the model's own gap to be well within `tol`.
                enough = tol / (10 * np.abs(start.nonzeros).sum() + tol / penalty.l1)
                exactness = min(max(enough, 1e-4 * missed), 0.02 * missed)
            else:
                around = self._design, self.fit, self._shares, chosen[~free], w[~free]
                model = RowQuadratic(*around, self._problem.intercept, self.scale)
                exactness = 0.1 * missed
            target = self._minimum(model, chosen, penalty, exactness)
            if not self._search(target, penalty):
                self._hessian = None
                if fresh:  # rounding allows no further gain
                    self._steps = 0
                continue
            if small:
                residual = start.fit.residual - hessian.follow(target.scores - start.scores)
                apart = distance(self.fit, residual, self._shares)
                dual = Dual(residual, downhill - hessian.matrix @ (target.w[chosen] - w), apart)
                gap = self._gap(self.w[chosen], dual, free, penalty, tol)
                if gap <= tol and apart <= MARGIN * tol:
                    return dual
                if not fresh:  # the old Hessian no longer gets there in one step
                    self._hessian = None
            downhill, missed_before, must_step = self._downhill(chosen), missed, False
        return Dual(self.fit.residual, downhill)

    def _hessian_at(self, fresh: bool) -> Hessian:
        if fresh or self._hessian is None:
            self._hessian, self._anchor = Hessian(self._design, self.fit, self._shares), self.w
        return self._hessian

    def _minimum(self, model: Quadratic, chosen: Array, penalty: Penalty, tol: float) -> Point:
        """Return the model's minimum, to within the violation `tol`."""
        free, target = self._ones[chosen], self.w.copy()
        part, used = self.w[chosen[~free]], 1
        if len(part):
            part, used = model.descend(part, penalty, tol, min(self._passes, MOST_PASSES))
        self._passes, self._steps = self._passes - used, self._steps - 1
        target[chosen[~free]] = part
        target[chosen[free]] += model.intercept_step(part)
        return self._point(target)

    def _search(self, target: Point, penalty: Penalty) -> bool:
        """Move towards `target`. Return whether any part of the way was downhill."""
        w = self.w
        nearer = (self._point(w + 0.5**k * (target.w - w)) for k in range(1, MOST_HALVINGS))
        return any(self._try(point, penalty) for point in chain([target], nearer))

    def state(self) -> State:
        """Return all that later rounds depend on."""
        points = {"w": self.w, "before": self._before, "anchor": self._anchor}
        state: State = {name: packed(w) for name, w in points.items()}
        state |= {"near": self._near, "slopes": self._slopes}
        if self._hessian is not None:
            state |= {"chosen": self._hessian.chosen, "hessian": self._hessian.matrix}
        return state | {"gap": float(self.gap), "passes": int(self._passes), "steps": self._steps}

    def restore(self, state: State) -> None:
        """Take up what `state` returned."""
        w, self._before, self._anchor = (unpacked(state[n]) for n in ("w", "before", "anchor"))
        self.gap, self._passes, self._steps = state["gap"], state["passes"], state["steps"]
        self._move(self._point(w))
        self._near, self._slopes, self._hessian = state["near"], state["slopes"], None
        if "hessian" in state:
            self._hessian = Hessian(self._design, self._point(self._anchor).fit, self._shares)
            self._hessian.chosen, self._hessian.matrix = state["chosen"], state["hessian"]
        self.rest()
