"""The optimisers' constants and state. Their updates are in kernels.py and kernels.cu."""

import math

from fityard_workers.backends.device import DeviceArray
from fityard_workers.solvers.mlp.operations import Constants, Operations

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

    def step(self, gradient: DeviceArray, rate: float) -> None:
        """Move the parameters in place, given their `gradient` of the same shape."""
        self.steps += 1
        first, second, epsilon = PUBLISHED[self._name]
        if self._name == "adam":
            root = math.sqrt(1 - second**self.steps)
            rate, epsilon = rate * root / (1 - first**self.steps), epsilon * root
        constants = Constants(rate, self._decay, first, second, epsilon)
        arrays = [self._parameters, gradient, *self.moments]
        self._ops.update(self._name, arrays, constants, self._decayed)
