"""The Lasso by an active-set method, whose Cholesky factor is kept from alpha to alpha.

While the signs stay the same the objective is a quadratic, and one Newton step minimises it. A
coefficient that reaches zero on the way leaves the set. Then the columns that break their
optimality condition join it, many at once. So a whole path costs about one factorisation.
Source: Osborne, Presnell and Turlach, "A new approach to variable selection in least squares
problems" (2000), section 3.

A ridge would change the matrix at every alpha, so the elastic net does not come here.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard_workers.solvers.lasso.cholesky import (
    append_rows,
    cells,
    remove_row,
    solve_lower,
    solve_upper,
)
from fityard_workers.solvers.lasso.problem import DirectProblem

MOST_JOINING = 64  # so many rows of the factor stay in the cache while they are formed
MOST_STEPS = 50  # then the caller checks the duality gap, in case rounding makes the steps cycle


class ActiveSet:
    """The columns whose coefficients are not zero, and the factor of their Gram matrix."""

    def __init__(self, problem: DirectProblem) -> None:
        self._problem = problem
        self._members, self._factor = np.empty(0, np.int64), np.empty(0)

    def descend(
        self, chosen: Array, w: Array, correlation: Array, l1: float, slack: float, budget: int
    ) -> tuple[Array, int]:
        """Minimise over the `chosen` columns, from `w` and its `correlation`, both (columns,).

        A column joins if its correlation passes `l1` by the share `slack`. Returns the solution,
        (columns,), and the number of Newton steps, which is at most `budget`.
        """
        self._match(w)
        v = w[self._members]
        v = self._step(v, np.sign(v), correlation[self._members] - l1 * np.sign(v), 0)
        used = 1 if w.any() else 0  # without members, that was no step
        while used < min(budget, MOST_STEPS):
            others = self._outside(chosen)
            downhill = self._problem.correlation_of(others, self._members, v)
            joining = np.flatnonzero(np.abs(downhill) > l1 * (1 + slack))
            if not len(joining):
                break
            joining = joining[np.argsort(-np.abs(downhill[joining]))[:MOST_JOINING]]
            self._append(others[joining])
            signs = np.sign(downhill[joining])
            excess = np.concatenate([np.zeros(len(v)), downhill[joining] - l1 * signs])
            start = np.concatenate([v, np.zeros(len(joining))])
            v = self._step(start, np.concatenate([np.sign(v), signs]), excess, len(v))
            used += 1
        solution = np.zeros(len(w))
        solution[self._members] = v
        return solution if np.isfinite(v).all() else w, max(used, 1)

    def _outside(self, columns: Array) -> Array:
        """Return those of `columns` that are not members."""
        outside = np.ones(len(self._problem.xty), np.bool_)
        outside[self._members] = False
        return np.asarray(columns[outside[columns]])

    def _step(self, v: Array, signs: Array, downhill: Array, first: int) -> Array:
        """Take a Newton step from the members' `v`. `downhill` is zero before entry `first`."""
        solve_lower(self._factor, first, len(v), downhill[None])
        size = _walk(self._factor, self._members, v, signs, downhill, first)
        self._members = self._members[:size]
        return v[:size]

    def _match(self, w: Array) -> None:
        """Make the members the support of `w`. They differ if another method has moved it."""
        kept = w[self._members] != 0
        if kept.all() and len(kept) == np.count_nonzero(w):
            return
        size = len(kept)
        for gone, j in enumerate(np.flatnonzero(~kept)[::-1]):
            remove_row(self._factor, size - gone, j, np.zeros(size))
        self._members = self._members[kept]
        missing = self._outside(np.flatnonzero(w))
        for first in range(0, len(missing), MOST_JOINING):
            self._append(missing[first : first + MOST_JOINING])

    def _append(self, new: Array) -> None:
        size = len(self._members)
        self._members = np.concatenate([self._members, new])
        if cells(len(self._members)) > len(self._factor):
            grown = np.empty(cells(min(2 * len(self._members), len(self._problem.xty))))
            grown[: cells(size)] = self._factor[: cells(size)]
            self._factor = grown
        rows = self._problem.products(new, self._members)
        solve_lower(self._factor, 0, size, rows)
        append_rows(self._factor, size, rows)

    def state(self) -> dict[str, Array]:
        """Return the members and their factor, whose rounding depends on how it came about."""
        factor = self._factor[: cells(len(self._members))]
        return {"members": self._members.copy(), "factor": factor.copy()}

    def restore(self, state: dict[str, Array]) -> None:
        """Take up what `state` returned."""
        self._members, self._factor = state["members"].copy(), state["factor"].copy()


@kernel
def _walk(factor: Array, members: Array, v: Array, signs: Array, solved: Array, first: int) -> int:
    """Walk `v` to the minimum for its `signs`, and remove each member that reaches zero.

    `solved` is L⁻¹ times minus the gradient. The members from `first` on have just joined, at zero.
    All arrays change in place, and the number of members that are left is returned.
    """
    size, step = len(v), np.empty(len(v))
    while True:
        # The end of a step comes first and costs little, and it shows most of the wrong joiners.
        leaving, share = -1, 1.0
        for start in (first, 0):
            for j in range(start, size):
                step[j] = solved[j]
            solve_upper(factor, start, size, step)
            for j in range(start, size):
                if signs[j] * step[j] < 0 and abs(v[j]) <= share * abs(step[j]):
                    leaving, share = j, abs(v[j] / step[j])
            if share == 0 or start == 0:
                break
        if share > 0:
            first = 0
            for j in range(size):
                v[j] = signs[j] * max(signs[j] * (v[j] + share * step[j]), 0.0)
                solved[j] *= 1 - share
        if leaving < 0:
            return size
        remove_row(factor, size, leaving, solved)
        size -= 1
        for j in range(leaving, size):
            members[j], v[j], signs[j] = members[j + 1], v[j + 1], signs[j + 1]
