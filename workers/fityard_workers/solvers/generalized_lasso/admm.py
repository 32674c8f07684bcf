"""The generalized Lasso (Tibshirani and Taylor 2011) by ADMM, on NumPy or CuPy.

It minimises |y - Xw|² / 2n + Σᵢ weightᵢ |(Dw)ᵢ|.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from fityard.data.arrays import Array
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.admm.batch import ROUND, Batch, Splitting
from fityard_workers.solvers.admm.systems import Eigenbasis
from fityard_workers.solvers.generalized_lasso import polish
from fityard_workers.solvers.linear.device_products import require_admm_memory
from fityard_workers.solvers.linear.grams import Grams, reduce_rows
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling

ROUGH_ROUNDS = 12  # for a few hundred columns, so many rounds cost about one polish
SLOW_ROUNDS = 12  # columns that go together can keep ADMM from the right zeros for thousands
MOST_CHANGES, MENDING_WORK = 100, 1 << 31  # each change costs columns³, and a cancel must wait
FLOOR = 1e-8  # a residual is relative to at least this share of the solution, or of X'y


@dataclass(frozen=True)
class Iterate:
    """The coefficients `w` of the penalised columns, with ADMM's two relative residuals."""

    w: Array
    scaling: Scaling
    objective: float
    primal_residual: float
    dual_residual: float
    final: bool = False

    def within(self, tol: float) -> bool:
        return max(self.primal_residual, self.dual_residual) <= tol

    def metrics(self) -> dict[str, float]:
        """Return what a job reports of the iterate."""
        return {
            "objective": self.objective,
            "primal_residual": self.primal_residual,
            "dual_residual": self.dual_residual,
            "nonzeros": int(np.count_nonzero(self.w)),
        }

    def state(self) -> dict[str, Any]:
        """Return the iterate as a snapshot holds it."""
        return vars(self) | {"scaling": vars(self.scaling)}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """Rebuild an iterate from what `state` returned."""
        return replace(cls(**state), scaling=Scaling(**state["scaling"]))


class _RescaledProblem:
    """The problem on the host, in its own units and in those of ADMM.

    ADMM works and measures its residuals in units where the columns, y and the rows of D have
    length 1. There `x`, (columns,), stands for w. `z` is the copy of Dx that the penalty acts on,
    and `dual` is the multiplier of z = Dx. Both have one entry for each row of D.
    """

    def __init__(self, moments: Array, D: csr_array, weights: Array, scaling: Scaling) -> None:
        self._gram, self._xty, self._yty = moments[:-1, :-1], moments[-1, :-1], moments[-1, -1]
        self._D, self._scaling = D, scaling
        squares, y_length = self._gram.diagonal(), np.sqrt(self._yty) or 1.0
        typical = np.median(squares[squares > 0]) if squares.any() else 1.0
        self.unit = 1 / np.sqrt(np.where(squares > 0, squares, typical))
        self._w_per_x, self._y_length = self.unit * y_length, y_length
        scaled = D @ diags_array(self.unit)
        self._lengths = np.sqrt(scaled.power(2).sum(axis=1))
        self.D: csr_array = (diags_array(1 / self._lengths) @ scaled).tocsr()
        self._transposed = self.D.T.tocsr()
        self.target = self._xty * self.unit / y_length
        self.weigh(weights)

    def weigh(self, weights: Array) -> None:
        """Set the weights of D's rows, and so the `bounds` of their multipliers."""
        self._weights, self.bounds = weights, weights * self._lengths / self._y_length

    def _objective(self, w: Array, gram_w: Array) -> float:
        squares = self._yty + w @ (gram_w - 2 * self._xty)
        # The terms cancel in an exact fit, and what is left is rounding, of either sign.
        loss = 0.0 if squares < 4 * np.finfo(float).eps * self._yty else squares / 2
        return float(loss + self._weights @ np.abs(self._D @ w))

    def measure(self, x: Array, gram_x: Array, z: Array, dual: Array) -> Iterate:
        """Return the iterate at `x`. `gram_x` is the rescaled Gram matrix times x."""
        norm = np.linalg.norm
        dx, subgradient = self.D @ x, self._transposed @ dual
        primal = norm(dx - z) / (max(norm(dx), norm(z), FLOOR * norm(x)) or 1)
        stationarity = norm(gram_x - self.target + subgradient)
        relative = stationarity / (max(norm(subgradient), FLOOR * norm(self.target)) or 1)
        w = x * self._w_per_x
        objective = self._objective(w, gram_x * self._y_length / self.unit)
        return Iterate(w, self._scaling, objective, float(primal), float(relative))

    def mended(self, w: Array, z: Array, dual: Array, changes: int) -> Array:
        """Return the signs of `z` after up to so many `changes` by the active-set method.

        On the way from `w` to the pattern's minimum, the first row of Dw to reach zero stays there.
        At the minimum, the zero whose multiplier is furthest beyond its bound is set free.
        """
        signs = np.sign(z)
        for _ in range(changes):
            zero, linear = signs == 0, self._xty - (self._weights * signs) @ self._D
            best, w = polish.candidates(self._gram, linear, self._D[zero], w)
            now, then = np.maximum(signs * (self._D @ w), 0), signs * (self._D @ best)
            if len(crossing := np.flatnonzero(then < 0)):
                shares = now[crossing] / (now - then)[crossing]
                w, signs[crossing[shares.argmin()]] = w + shares.min() * (best - w), 0
                continue
            w, dual = best, self._multipliers(best, zero, signs, dual)
            excess = np.abs(dual) / self.bounds
            if excess.max() <= 1 + FLOOR:
                break
            signs[excess.argmax()] = np.sign(dual[excess.argmax()])
        return np.asarray(signs)

    def _multipliers(self, w: Array, zero: Array, signs: Array, dual: Array) -> Array:
        """Return those nearest to `dual` that make `w` stationary, whatever their bounds."""
        dual = np.where(zero, dual, self.bounds * signs)
        downhill = self.target - self._gram @ w * self.unit / self._y_length
        dual[zero] += polish.dual_correction(self.D[zero], downhill - self._transposed @ dual)
        return dual

    def polished(self, rough: Iterate, z: Array, dual: Array) -> tuple[Iterate, Iterate]:
        """Return two iterates in which Dw is exactly zero wherever `z` is.

        The first is the minimum for z's zeros and signs, with its own residuals. The second is a
        fallback with the residuals of `rough`: that minimum or the point of the pattern nearest to
        `rough`, whichever has the lower objective.
        """
        zero = z == 0
        linear = self._xty - (self._weights * np.sign(z)) @ self._D
        w, nearest = polish.candidates(self._gram, linear, self._D[zero], rough.w)
        x, gram_x = w / self._w_per_x, self._gram @ w * self.unit / self._y_length
        z = np.where(zero, 0, self.D @ x)
        dual = self._multipliers(w, zero, np.sign(z), dual)
        exact = replace(self.measure(x, gram_x, z, dual.clip(-self.bounds, self.bounds)), w=w)
        objective = self._objective(nearest, self._gram @ nearest)
        if exact.objective <= objective:
            return exact, replace(rough, w=w, objective=exact.objective)
        return exact, replace(rough, w=nearest, objective=objective)


def reduced(
    device: Device, data: Regression, D: csr_array, threads: Threads | None = None
) -> Grams:
    """Read the rows, and return their Gram matrices if ADMM has room for them with this D.

    `threads` prepare the rows for a GPU. On the host, BLAS has the threads.
    """
    require_admm_memory(device, data, 1 + D.nnz // data.width)
    grams = reduce_rows(device, data, None if device.is_host else threads)
    if data.standardize:
        return grams
    # A constant column still takes the value of its neighbours.
    return replace(grams, scaling=replace(grams.scaling, factor=np.ones(data.width)))


class Rounds:
    """Gives an iterate for each round. The last is `final`, with exact zeros and fused groups.

    `moments` is one matrix of `Grams.train`. D is (penalties, columns), and `weights` is
    (penalties,). A fit that is only scored needs no `exact_zeros`, and is then polished only to
    end a slow ADMM.
    """

    def __init__(
        self,
        device: Device,
        moments: DeviceArray,
        scaling: Scaling,
        D: csr_array,
        weights: Array,
        tol: float,
        max_iter: int,
        dtype: str,
        exact_zeros: bool = True,
    ) -> None:
        self._exact_zeros = exact_zeros
        self._device, self.tol, self._max_iter, xp = device, tol, max_iter, device.xp
        problem = _RescaledProblem(device.to_host(moments), D, weights, scaling)
        unit = xp.asarray(problem.unit)
        gram = moments[:-1, :-1] * unit * unit[:, None]
        system = Eigenbasis.for_penalty(xp, gram, xp.asarray((problem.D.T @ problem.D).toarray()))
        self._problem, self._gram, self._system, self._dtype = problem, gram, system, dtype
        self._start()

    @classmethod
    def of(
        cls,
        device: Device,
        data: Regression,
        D: csr_array,
        weights: Array,
        tol: float,
        max_iter: int,
        threads: Threads | None = None,
    ) -> Self:
        """Read the rows, and prepare the fit on all of them."""
        grams = reduced(device, data, D, threads)
        return cls(device, grams.train[0], grams.scaling, D, weights, tol, max_iter, data.dtype)

    def _start(self) -> None:
        device, problem = self._device, self._problem
        target = device.xp.asarray(problem.target[None])
        splitting = Splitting(self._system, target, problem.D, problem.bounds)
        self._batch = Batch(device, splitting, np.ones(1), np.zeros(1), np.ones(1), self._dtype)
        self._pattern = np.empty(0)  # the last signs of z
        self._polish_at = 0 if self._exact_zeros else ROUGH_ROUNDS * ROUND  # an iteration

    def reweigh(self, weights: Array) -> None:
        """Turn to the problem with other `weights`, starting where the last one ended."""
        before = self._batch
        self._problem.weigh(weights)
        self._start()
        self._batch.start_from(before)

    def __iter__(self) -> Iterator[Iterate]:
        while not (iterate := self._round()).final:
            yield iterate
        yield iterate

    def _round(self) -> Iterate:
        batch, problem, tol, width = self._batch, self._problem, self.tol, len(self._gram)
        batch.advance(self._max_iter)
        parts = batch.x[0, 0], self._gram @ batch.x[0, 0], batch.state.z[0, 0], batch.dual[0, 0]
        # The round's one read from the device.
        seen = self._device.to_host(self._device.xp.concatenate(parts))
        x, gram_x, z, dual = np.split(seen, np.cumsum([width, width, len(problem.bounds)]))
        rough = problem.measure(x, gram_x, z, dual)
        if rough.within(tol) and not self._exact_zeros:
            return replace(rough, final=True)
        last = rough.within(tol) or batch.iterations >= self._max_iter
        settled = np.array_equal(self._pattern, np.sign(z))
        self._pattern = np.sign(z)
        slow = batch.iterations >= SLOW_ROUNDS * ROUND
        if last or ((settled or slow) and batch.iterations >= self._polish_at):
            self._polish_at = 3 * batch.iterations // 2  # a polish is dear, so tries grow rarer
            exact, better = problem.polished(rough, z, dual)
            changes = min(batch.iterations // ROUND, MOST_CHANGES, MENDING_WORK // width**3)
            if slow and changes and not exact.within(tol):
                signs = problem.mended(rough.w, z, dual, changes)
                exact, _ = problem.polished(rough, signs, dual)
            if exact.within(tol) or last:
                return replace(exact if exact.within(tol) else better, final=True)
        return rough

    def state(self) -> dict[str, Any]:
        """Return all that later rounds depend on, beside the data."""
        batch = self._batch.snapshot()
        return {"pattern": self._pattern, "polish_at": self._polish_at, "batch": batch}

    def restore(self, state: dict[str, Any]) -> None:
        """Take up what `state` returned."""
        self._pattern, self._polish_at = state["pattern"], state["polish_at"]
        self._batch.restore(state["batch"])
