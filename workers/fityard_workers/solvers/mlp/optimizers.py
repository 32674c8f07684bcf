"""The optimisers' constants and state. Their updates are in kernels.py, lazy.py and kernels.cu."""

import math

from fityard.data.arrays import Array
from fityard_workers.backends.device import DeviceArray
from fityard_workers.solvers.mlp import lazy
from fityard_workers.solvers.mlp.operations import Constants, LazyLayer, Operations

# What a step keeps of the first and the second moment, and epsilon, as each paper suggests.
PUBLISHED = {"adam": (0.9, 0.999, 1e-8), "adadelta": (0.95, 0.95, 1e-6), "sgd": (0.9, 0.0, 0.0)}


class Optimizer:
    """Adam, AdaDelta or SGD with momentum, for one flat array of parameters."""

    def __init__(
        self, ops: Operations, name: str, parameters: DeviceArray, decay: float, decayed: int
    ) -> None:
        """`decay` times each of the first `decayed` parameters is added to its gradient."""
        self._ops, self._name, self._parameters = ops, name, parameters
        self._decay, self._decayed = decay, decayed
        second = parameters[:0] if name == "sgd" else parameters
        self.moments = [ops.xp.zeros_like(parameters), ops.xp.zeros_like(second)]
        self.steps = 0

    def _constants(self, rate: float) -> Constants:
        """Return those of the latest step."""
        first, second, epsilon = PUBLISHED[self._name]
        if self._name == "adam":
            root = math.sqrt(1 - second**self.steps)
            rate, epsilon = rate * root / (1 - first**self.steps), epsilon * root
        return Constants(rate, self._decay, first, second, epsilon)

    def step(self, gradient: DeviceArray, rate: float) -> None:
        """Move the parameters in place, given their `gradient` of the same shape."""
        self.steps += 1
        arrays = [self._parameters, gradient, *self.moments]
        self._ops.update(self._name, arrays, self._constants(rate), self._decayed)

    def restore(self, steps: int, moments: list[Array]) -> None:
        """Go on from the end of an epoch, at which every parameter had had `steps` steps."""
        self.steps = steps
        for moment, saved in zip(self.moments, moments, strict=True):
            moment[:] = self._ops.xp.asarray(saved)


class LazyOptimizer(Optimizer):
    """An optimiser that moves only the first layer's rows that a batch touches; see `lazy`.

    Call `touch` before each batch's forward pass. Call `settle` before the rate changes, and before
    reading the parameters or the moments.
    """

    def __init__(
        self,
        ops: Operations,
        name: str,
        parameters: DeviceArray,
        decay: float,
        decayed: int,
        shape: tuple[int, int],
    ) -> None:
        """`shape` is the (columns, units) of the first layer, with which `parameters` start."""
        super().__init__(ops, name, parameters, decay, decayed)
        xp, (columns, self._units) = ops.xp, shape
        self._size = columns * self._units
        w, first, second = (self._rows_of(array) for array in (parameters, *self.moments))
        table = xp.asarray(lazy.series(name, *PUBLISHED[name]))
        updated = xp.zeros(columns, dtype="int64")
        self._layer = LazyLayer(lazy.RULES[name], w, first, second, updated, table)
        self._touched = self._all_rows = xp.arange(columns, dtype="int32")

    def _rows_of(self, flat: DeviceArray) -> DeviceArray:
        part = flat[: self._size]
        return part.reshape(len(part) // self._units, self._units)

    def touch(self, rows: DeviceArray, rate: float) -> None:
        """Bring these rows of the first layer up to date. The next step moves only them."""
        self._touched = rows
        if self.steps:
            self._ops.catch_up(self._layer, rows, self.steps, rate, self._decay)

    def settle(self, rate: float) -> None:
        """Bring all rows up to date."""
        self.touch(self._all_rows, rate)
        self._layer.updated.fill(self.steps)

    def step(self, gradient: DeviceArray, rate: float) -> None:
        """Move the parameters. The first layer's `gradient` starts with the touched rows' own."""
        self.steps += 1
        constants, of_rows = self._constants(rate), self._rows_of(gradient)
        self._ops.update_rows(self._layer, self._touched, of_rows, self.steps, constants)
        others = [array[self._size :] for array in (self._parameters, gradient, *self.moments)]
        self._ops.update(self._name, others, constants, self._decayed - self._size)

    def restore(self, steps: int, moments: list[Array]) -> None:
        super().restore(steps, moments)
        self._layer.updated.fill(steps)
