"""A network, its loss, its optimiser and its data, advanced one epoch at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array, scratch_array
from fityard.data.matrix import Encoded, width_of
from fityard_workers.backends.device import Device
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.mlp.batches import Batches
from fityard_workers.solvers.mlp.network import (
    Layers,
    Network,
    count_weights,
    initial_parameters,
    layers_of,
)
from fityard_workers.solvers.mlp.operations import operations_on
from fityard_workers.solvers.mlp.optimizers import LazyOptimizer, Optimizer
from fityard_workers.solvers.mlp.scaling import EarlierNetwork, in_scaled_units, in_user_units
from fityard_workers.solvers.visits import UNWEIGHTED, Visits, Weighting

STREAM = 7  # keeps these random numbers apart from the others that the seed gives
BATCHES_A_CHECK = 16


@dataclass(frozen=True)
class TrainingRows:
    """X is (all rows, columns), y is (all rows,) or (all rows, targets), and `rows` train."""

    X: Encoded
    y: Array
    rows: Array
    classes: int = 0  # none for a regression
    weighting: Weighting = UNWEIGHTED


@dataclass(frozen=True)
class Plan:
    """The settings of a run. `hidden` holds the number of units in each hidden layer."""

    hidden: tuple[int, ...]
    batch_size: int
    optimizer: str = "adam"
    weight_decay: float = 0.0
    seed: int = 0
    dtype: str = "float32"
    init: EarlierNetwork | None = None  # to start from, in place of a random one


class Fitting:
    """The state of one run on one device."""

    def __init__(
        self, device: Device, threads: Threads, training: TrainingRows, plan: Plan
    ) -> None:
        X, y = training.X, training.y
        self._device, self._seed = device, plan.seed
        self._visits = Visits(training.rows, y, training.weighting, plan.seed)
        self._count = self._visits.count
        self.epochs = 0
        self._size = min(plan.batch_size, self._count)
        self._batches = Batches(device, X, y, training.rows, self._size, plan.dtype, plan.init)
        sizes = (width_of(X), *plan.hidden, training.classes or y[0].size)
        start = initial_parameters(sizes, self._random(), plan.dtype)
        if plan.init is not None:
            scaled = in_scaled_units(plan.init.layers, self._batches.inputs, self._batches.targets)
            for (weights, bias), earlier in zip(layers_of(start, sizes), scaled, strict=True):
                weights[:], bias[:] = earlier
        self._sizes = sizes
        self._on_host = start  # on the CPU the network's own array, else a copy after each epoch

        activations = 3 * self._size * sum(sizes[1:]) * start.itemsize
        needed = 5 * start.nbytes + activations + 2 * self._batches.slab_bytes
        device.require_memory(needed, "The network, its optimiser and its batches")
        ops = self._ops = operations_on(device, threads)
        self._network = Network(ops, sizes, start, self._size)
        settings = plan.optimizer, self._network.parameters, plan.weight_decay, count_weights(sizes)
        if self._batches.sparse:
            self._optimizer: Optimizer = LazyOptimizer(ops, *settings, (sizes[0], sizes[1]))
        else:
            self._optimizer = Optimizer(ops, *settings)
        self._lazy = True  # unless a snapshot says that its run has always updated every row
        self._order = scratch_array(self._count, np.int64)
        self._batches.keep_resident()

    def _random(self) -> np.random.Generator:
        """Each epoch has a stream of its own, so there is none to save."""
        return np.random.default_rng([self._seed, STREAM, self.epochs])

    def _shuffled(self) -> Array:
        """Return the epoch's visits in a random order, as positions among the training rows."""
        self._visits.fill(self._order, self.epochs)
        self._random().shuffle(self._order)
        return self._order

    @np.errstate(all="ignore")  # divergence shows in the loss
    def epoch(self, rate: float, check: Callable[[], None] = lambda: None) -> float:
        """Make an epoch's visits, and return their mean loss in the user's units.

        A row's loss is taken before its batch's update. `check` is called every few batches, and
        may raise to end the run.
        """
        xp, network, targets = self._device.xp, self._network, self._batches.targets
        lazy = self._optimizer if isinstance(self._optimizer, LazyOptimizer) else None
        self.epochs += 1
        totals = self._ops.loss_totals(self._size, 1 if targets is None else len(targets.spread))
        for X, y in self._batches.in_order(self._shuffled()):
            if lazy:
                lazy.touch(X.touched, rate)
            # A row of a short last batch weighs as much as any other, not more.
            network.backward(X, network.forward(X, y, 1 / self._size, totals))
            self._optimizer.step(network.gradient, rate)
            if self._optimizer.steps % BATCHES_A_CHECK == 0:
                check()
        if lazy:
            lazy.settle(rate)
        total = totals.sum(axis=0) / self._count
        if not self._device.is_host:
            both = xp.concatenate([network.parameters, total.astype(self._on_host.dtype)])
            self._on_host, total = np.split(self._device.to_host(both), [len(self._on_host)])
        return float(np.sum(total if targets is None else total * targets.spread**2))

    @np.errstate(all="ignore")
    def layers(self) -> Layers:
        """Return host arrays that take unscaled rows and answer in the user's units."""
        layers = layers_of(self._on_host, self._sizes)
        return in_user_units(layers, self._batches.inputs, self._batches.targets)

    def scalings(self) -> dict[str, Any]:
        """Return the fields in which a `Perceptron` remembers the scaling that it trained under."""
        inputs, targets = self._batches.inputs, self._batches.targets
        return {"input_scaling": np.array(inputs), "target_scaling": targets and np.array(targets)}

    def state(self) -> dict[str, Any]:
        """Return a copy on the host of all that later epochs depend on."""
        return {
            "epochs": self.epochs,
            "steps": self._optimizer.steps,
            "lazy": self._lazy,
            "parameters": self._on_host.copy(),
            "moments": [self._device.to_host(moment).copy() for moment in self._optimizer.moments],
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `state`. One of release 0.2 has no `lazy`, and goes on updating every row."""
        xp = self._device.xp
        self.epochs, self._lazy = state["epochs"], state.get("lazy", False)
        self._on_host[:] = state["parameters"]
        self._network.parameters[:] = xp.asarray(self._on_host)
        self._optimizer.restore(state["steps"], state["moments"])
        if self._batches.sparse and not self._lazy:
            self._batches.sparse.touch_all()
