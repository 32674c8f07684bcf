"""ADMM for many problems at once (Boyd et al. 2011, sections 3.4 and 6.4). Each minimises

    x'Gx / 2 - target'x + Σᵢ l1 weightᵢ |zᵢ| + l2 (weightᵢ zᵢ)² / 2    with z = Dx,

where G and target belong to its fold, and l1 and l2 to its penalty. Only a snapshot reads from
the device, so the steps of a round queue up without waiting.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.solvers.admm.steps import HostSteps, State, steps_on
from fityard_workers.solvers.admm.systems import Eigenbasis, System

ROUND = 25  # steps between two looks at the residuals
IMBALANCE, LARGEST_CHANGE = 2.0, 10.0
FLOAT32_ROUNDS = 20


@dataclass(frozen=True)
class Splitting:
    """What the problems of a batch share. D is (rows, columns), and `weight` is (rows,)."""

    system: System
    target: DeviceArray  # folds × columns
    D: csr_array
    weight: Array
    rho_range: tuple[float, float] = (1e-8, 1e8)


class Batch:
    """The iterates of every pair of a fold and a penalty.

    `l1`, `l2` and the starting `rho` are (penalties,). `x` is (folds, penalties, columns).
    """

    def __init__(
        self, device: Device, splitting: Splitting, l1: Array, l2: Array, rho: Array, dtype: str
    ) -> None:
        self._device, self._splitting, xp = device, splitting, device.xp
        shape = (len(splitting.target), len(l1))
        z = xp.zeros((*shape, splitting.D.shape[0]))
        u = xp.zeros((*shape, splitting.D.shape[0]))
        for_each_fold = [xp.asarray(np.tile(values, (shape[0], 1))) for values in (rho, l1, l2)]
        self.state = State(z, u, *for_each_fold)
        self.x = xp.zeros((*shape, splitting.D.shape[1]))
        self.iterations = self._rounds = self._next_adaptation = 0
        self._use(dtype)

    def _use(self, dtype: str) -> None:
        """Go on in the precision `dtype`."""
        splitting, self._dtype = self._splitting, dtype
        self._steps = steps_on(self._device, splitting.D, splitting.weight, dtype)
        self._target = self._device.xp.ascontiguousarray(splitting.target, dtype=dtype)
        self._edit_state(lambda array: array.astype(dtype))

    def _edit_state(self, edit: Callable[[DeviceArray], DeviceArray]) -> None:
        arrays = (edit(getattr(self.state, field.name)) for field in fields(State))
        self.state = State(*map(self._device.xp.ascontiguousarray, arrays))
        self._solve = self._splitting.system.at(self.state.rho)

    @property
    def dual(self) -> DeviceArray:
        """The multipliers of z = Dx, of shape (folds, penalties, rows of D)."""
        return self.state.rho[..., None] * self.state.u

    def advance(self, limit: int) -> None:
        """Do one round of steps, without passing `limit` in all."""
        if self._dtype == "float32" and self._rounds >= FLOAT32_ROUNDS:
            self._use("float64")  # by now float32's rounding may be what prevents convergence
        count = min(ROUND, limit - self.iterations)
        sums = self._take_steps(count)
        self.iterations += count
        self._rounds += 1
        # ρ changes ever more rarely, because convergence is proved only for a fixed ρ.
        if self._rounds >= self._next_adaptation:
            self._next_adaptation = int(self._rounds * 1.2) + 1
            self._adapt(sums)

    def _take_steps(self, count: int) -> DeviceArray:
        """Return what the last step measured."""
        steps, state, system = self._steps, self.state, self._splitting.system
        if isinstance(steps, HostSteps) and isinstance(system, Eigenbasis) and state.rho.size == 1:
            self.x, measured = steps.repeat(count, self._target, state, *system.factors(state.rho))
            return measured
        for step in range(count):
            self.x = self._solve(steps.pull_back(self._target, state))
            sums = steps.shrink(self.x, state, measure=step == count - 1)
        return sums

    def _adapt(self, sums: DeviceArray) -> None:
        """Balance each problem's primal and dual residuals, each relative to its variable."""
        xp, state = self._device.xp, self.state
        norms = xp.sqrt(sums.astype("float64")) + 1e-60
        residual, change, primal, dual = (norms[..., k] for k in range(4))
        ratio = residual / xp.maximum(primal, residual) / (change / xp.maximum(dual, change))
        factor = xp.clip(xp.sqrt(ratio), 1 / LARGEST_CHANGE, LARGEST_CHANGE)
        factor = xp.where((factor > IMBALANCE) | (factor < 1 / IMBALANCE), factor, 1.0)
        rho = xp.clip(state.rho * factor, *self._splitting.rho_range).astype(self._dtype)
        state.u *= (state.rho / rho)[..., None]
        state.rho = xp.ascontiguousarray(rho)
        self._solve = self._splitting.system.at(state.rho)

    def start_from(self, other: "Batch") -> None:
        """Take the iterates of a batch of the same shape, whose problems are near these.

        ρ starts lower than it ended there. The ρ that suits a settled pattern of zeros is slow to
        find a new one, and takes three times the rounds for differences of high order.
        """
        theirs = other.state
        u, rho = theirs.u * LARGEST_CHANGE, theirs.rho / LARGEST_CHANGE
        self.state = replace(self.state, z=theirs.z, u=u, rho=rho)
        self._edit_state(lambda array: array.astype(self._dtype))

    def keep(self, penalties: Array) -> None:
        """Go on with only the penalties at these positions."""
        chosen = self._device.xp.asarray(penalties)
        self._edit_state(lambda array: array.take(chosen, axis=1))

    def snapshot(self) -> dict[str, Any]:
        """Return all that later rounds depend on, as JSON values and arrays on the host."""
        arrays = {name: self._device.to_host(array) for name, array in vars(self.state).items()}
        counts = self.iterations, self._rounds, self._next_adaptation
        return {"arrays": arrays, "counts": counts, "dtype": self._dtype}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a `snapshot` of the same problems, which may have been on another device."""
        upload = self._device.xp.asarray
        self.state = State(**{name: upload(array) for name, array in snapshot["arrays"].items()})
        self.iterations, self._rounds, self._next_adaptation = snapshot["counts"]
        self._use(snapshot["dtype"])
