"""The quadratic model of a loss on a working set, as a `Block` that coordinate descent can solve.

The intercepts have no penalty, so they are eliminated: for any coefficients, they take their best
values. A small working set is held as its Hessian, and a large one is solved on the rows.
"""

from abc import abstractmethod

import numpy as np

from fityard.data.arrays import Array, spilled
from fityard_workers.solvers.lasso.blocks import Block, GramBlock
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.column_kernels import add_columns, column_moments, sweep_columns
from fityard_workers.solvers.lasso.design import Design
from fityard_workers.solvers.lasso.family_gap import curved
from fityard_workers.solvers.lasso.kernels import schur_complement, submatrix, violation
from fityard_workers.solvers.linear.losses import Fit

DAMPING = 1e-10  # the classes' intercepts can all shift together, so their Hessian is singular


def _damped_inverse(hessian: Array, scale: float) -> Array:
    damping = DAMPING * (scale + hessian.trace())
    return np.linalg.inv(hessian + damping * np.eye(len(hessian)))


class Hessian:
    """The Hessian of the loss at one `fit`, on a working set that may change."""

    def __init__(self, design: Design, fit: Fit, shares: Array) -> None:
        self._design, self._shares = design, shares
        self._variance = spilled(fit.variance)
        self._coupling = None if fit.coupling is None else spilled(fit.coupling)
        self.chosen, self.matrix = np.array([-1]), np.zeros((1, 1))

    def on(self, chosen: Array) -> Array:
        """Return it for the ascending coefficients `chosen`. Only newcomers cost any products."""
        if np.array_equal(chosen, self.chosen):
            return self.matrix
        place = np.searchsorted(self.chosen, chosen).clip(max=len(self.chosen) - 1)
        new = np.flatnonzero(self.chosen[place] != chosen)
        matrix, design = submatrix(self.matrix, place), self._design
        for k, own, left in design.by_output(chosen[new]):
            for other, span, right in design.by_output(chosen):
                if other < k and len(new) == len(chosen):
                    continue  # its mirror image has been formed
                if other == k or self._coupling is None:
                    block = design.products(left, right, self._variance[k] * self._shares)
                else:
                    weights = self._coupling[k] * self._coupling[other] * self._shares
                    block = -design.products(left, right, weights)
                matrix[new[own], span], matrix[span, new[own]] = block, block.T
        self.chosen, self.matrix = chosen, matrix
        return matrix

    def follow(self, change: Array) -> Array:
        """Return how it expects the means to follow a `change` of the (outputs, rows) scores."""
        return curved(self._variance, self._coupling, change)


class Quadratic(Block):
    """A block of the penalised coefficients. Its descent stops by the optimality conditions."""

    @abstractmethod
    def intercept_step(self, w: Array) -> Array:
        """Return the change of the intercepts that goes with `w`."""

    def _gap(self, w: Array, correlation: Array, penalty: Penalty) -> float:
        return violation(w, correlation, *penalty)


class HessianQuadratic(Quadratic, GramBlock):
    """The model around `w`, where minus the gradient is `downhill`. `free` marks the intercepts."""

    def __init__(
        self, hessian: Array, downhill: Array, w: Array, free: Array, scale: float
    ) -> None:
        penalised, rows = np.flatnonzero(~free), hessian[free]
        inverse, cross = _damped_inverse(rows[:, free], scale), rows.take(penalised, axis=1)
        self._start, self._step = w[penalised], inverse @ downhill[free]
        self._following = inverse @ cross
        gram = schur_complement(hessian, penalised, cross, self._following)
        super().__init__(gram, downhill[penalised] - self._step @ cross + gram @ self._start, 0.0)

    def intercept_step(self, w: Array) -> Array:
        return np.asarray(self._step - self._following @ (w - self._start))


class RowQuadratic(Quadratic):
    """The model around `fit`, at which the penalised coefficients `chosen` have the values `w`."""

    def __init__(
        self,
        design: Design,
        fit: Fit,
        shares: Array,
        chosen: Array,
        w: Array,
        intercept: bool,
        scale: float,
    ) -> None:
        self._design, self._fit, self._shares = design, fit, shares
        self._chosen, self._start, self._intercept = chosen, w.copy(), intercept
        self._weights = fit.variance * shares
        coupling = fit.coupling
        corner = np.zeros((1, 1)) if coupling is None else -(coupling * shares) @ coupling.T
        np.fill_diagonal(corner, self._weights.sum(axis=1))
        self._inverse = np.zeros_like(corner)
        self._centring = np.zeros(len(corner))
        if intercept:
            self._inverse = _damped_inverse(corner, scale)
            self._centring = 1 / (corner.diagonal() + DAMPING * scale)
        self._moments = {
            k: column_moments(*design.arrays, columns, self._weights[k])
            for k, _, columns in design.by_output(chosen)
        }

    def _curved(self, change: Array) -> Array:
        """Multiply a change of the scores by each row's weighted Hessian."""
        return np.asarray(self._shares * curved(self._fit.variance, self._fit.coupling, change))

    def _residual(self, w: Array) -> tuple[Array, Array]:
        """Return the model's weighted residual at `w`, and the intercepts' change."""
        change = self._design.scores(self._chosen, w - self._start)
        residual = self._fit.residual * self._shares - self._curved(change)
        step = self._inverse @ residual.sum(axis=1)
        return residual - self._curved(step[:, None]), step

    def intercept_step(self, w: Array) -> Array:
        return self._residual(w)[1] if self._intercept else np.empty(0)

    def correlation(self, w: Array) -> Array:
        return self._design.correlate(self._chosen, self._residual(w)[0])

    def sweep(self, w: Array, correlation: Array, penalty: Penalty, history: Array) -> Array:
        design, coupling = self._design, self._fit.coupling
        for after_pass in history[1:]:
            residual = self._residual(w)[0]
            moved = np.zeros(design.rows)  # how the earlier classes of this pass act on the next
            for k, span, columns in design.by_output(self._chosen):
                before = w[span].copy()
                if coupling is not None:
                    residual[k] += coupling[k] * moved
                fixed = *design.arrays, columns, self._weights[k], self._moments[k]
                shift = sweep_columns(*fixed, self._centring[k], residual[k], w[span], *penalty)
                if coupling is not None:
                    change = np.full(design.rows, shift)
                    add_columns(*design.arrays, columns, w[span] - before, change)
                    moved += self._shares * coupling[k] * change
            after_pass[:] = w
        return self.correlation(w)
