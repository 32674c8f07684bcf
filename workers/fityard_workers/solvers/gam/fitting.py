"""Minimising the penalised loss of a design, and learning the penalty of each group of weights.

A penalty is the precision of a Gaussian prior. It is set to the group's effective degrees of
freedom over its squared weights, which at its fixed point maximises the marginal likelihood
(MacKay, "Bayesian interpolation", 1992; Wood and Fasiolo, "A generalized Fellner-Schall method",
2017). A column that matters is then free to bend, and one that does not is flattened.
"""

from collections.abc import Iterator

import numpy as np

from fityard.algorithms.families import OF_CLASSES
from fityard.data.arrays import Array
from fityard_workers.solvers.gam.design import Design
from fityard_workers.solvers.gam.passes import Rows
from fityard_workers.solvers.gam.preconditioner import Preconditioner

MEMORY = 6  # of L-BFGS
MOST_HALVINGS = 40
LEAST_PENALTY, MOST_PENALTY = 1e-6, 1e9
# By the kind of group: as how many degrees of freedom the others of that kind count for it.
PULLS = np.array([0.5, 1.0, 1.0, 0.0])
GRAM_ROWS_A_WEIGHT, MOST_GRAM_WEIGHTS = 8, 512


class Fitting:
    """Weights of one design on one set of rows, with their penalties.

    `weights` is (outputs, size) and `penalties` is (groups,). `alpha` multiplies the penalties.
    """

    def __init__(
        self, design: Design, rows: Rows, weights: Array, penalties: Array, alpha: float = 1.0
    ) -> None:
        self.design, self.rows, self.weights = design, rows, weights
        self.penalties, self.alpha = penalties, alpha
        self.refresh()

    def refresh(self) -> None:
        """Take the loss and its curvature anew, at the present weights."""
        count, outputs = len(self.rows.rows), len(self.weights)
        # A larger Gram matrix spares passes, which is worth more the more rows there are.
        most = int(min(9 * count ** (1 / 3), MOST_GRAM_WEIGHTS, 2048 / outputs**0.5))
        sampled = GRAM_ROWS_A_WEIGHT * most
        self.measure, curvature = self.rows.measure_curvature(self.design, self.weights, sampled)
        self._pearson_share = curvature.pearson / max(self.measure.loss, 1e-300)
        self._preconditioner = Preconditioner(self.design, curvature, self._ridge(), most)

    def _ridge(self) -> Array:
        return self.design.spread(self.alpha * self.penalties)

    @property
    def objective(self) -> float:
        return self.measure.loss + float((self._ridge() * self.weights**2).sum()) / 2

    def penalise(self, penalties: Array, alpha: float) -> None:
        """Take other penalties for the steps to come."""
        self.penalties, self.alpha = penalties, alpha
        self._preconditioner.penalise(self._ridge())

    def steps(self, tol: float) -> Iterator[None]:
        """Make steps of preconditioned L-BFGS, until one gains under `tol` of the objective."""
        ridge, value = self._ridge(), self.objective
        gradient = self.measure.gradient + ridge * self.weights
        memory: list[tuple[Array, Array, float]] = []
        while True:
            step = self._direction(gradient, memory)
            slope = float(np.vdot(gradient, step))
            if not -slope / 2 > tol * value + 1e-14 * len(self.rows.rows):
                return
            for _ in range(MOST_HALVINGS):
                weights = self.weights + step
                measure = self.rows.measure(self.design, weights)
                pull = ridge * weights
                reached = measure.loss + float(np.vdot(pull, weights)) / 2
                if reached <= value + 1e-4 * slope:
                    break
                # The minimum of the parabola through what is known, within bounds.
                share = -slope / (2 * (reached - value - slope))
                share = min(share, 0.5) if share > 0.1 else 0.1
                step, slope = step * share, slope * share
            else:
                return  # rounding hides any further gain
            turn = measure.gradient + pull - gradient
            if (bend := float(np.vdot(step, turn))) > 0:
                memory = [*memory[1 - MEMORY :], (step, turn, bend)]
            gain = value - reached
            self.weights, self.measure, value, gradient = weights, measure, reached, gradient + turn
            yield
            if gain <= tol * value and len(memory) > 2:
                return

    def _direction(self, gradient: Array, memory: list[tuple[Array, Array, float]]) -> Array:
        """Apply the two-loop recursion (Nocedal and Wright, "Numerical Optimization", 7.2)."""
        step, shares = -gradient, []
        for moved, turn, bend in reversed(memory):
            shares.append(np.vdot(moved, step) / bend)
            step -= shares[-1] * turn
        step = self._preconditioner.solve(step)
        if memory:
            _, turn, bend = memory[-1]
            step *= bend / np.vdot(turn, self._preconditioner.solve(turn))
        for (moved, turn, bend), share in zip(memory, reversed(shares), strict=True):
            step += (share - np.vdot(turn, step) / bend) * moved
        return step

    def sizes(self) -> Array:
        """Return about how much each group lowers the loss."""
        return self.design.totals(self._preconditioner.sizes(self.weights))

    def freedom(self) -> Array:
        """Return the effective degrees of freedom of each group."""
        return self.design.totals(self._preconditioner.freedom())

    def dispersion(self) -> float:
        """Return the variance of the noise, over what the family implies."""
        if self.rows.source.targets.family in OF_CLASSES:
            return 1.0
        count = len(self.rows.rows)
        left = max(count - 1 - self.freedom().sum(), 0.1 * count)
        return max(float(self._pearson_share * self.measure.loss / left), 1e-12)

    def learnt_penalties(self) -> Array:
        """Return the penalties that the present weights speak for.

        Each is drawn towards those of its kind, since a few weights say little of their variance.
        """
        freedom, kinds = self.freedom() + 1e-9, self.design.kinds
        squares = self.design.totals(self.weights**2) / self.dispersion() + 1e-30
        logs = np.log(squares / freedom)
        trust = freedom / (freedom + 1)
        typical = np.exp(np.bincount(kinds, trust * logs) / np.bincount(kinds, trust).clip(1e-30))
        pull = PULLS[kinds]
        penalties = (freedom + pull) / (squares + pull * typical[kinds])
        return np.asarray(penalties.clip(LEAST_PENALTY, MOST_PENALTY))
