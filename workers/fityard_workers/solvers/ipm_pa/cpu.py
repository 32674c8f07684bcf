"""The solver of `ipm_pa`, which runs on threads. One step is one epoch."""

import math

import numpy as np

from fityard.algorithms.ipm_pa import LinearClassifier, Params, compressed
from fityard.data.matrix import SparseRows
from fityard.data.pairs import expansion_of
from fityard.features.examples import Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.ipm_pa.kernels import Rule
from fityard_workers.solvers.ipm_pa.shards import Plan, Shards
from fityard_workers.training.solver import Observation, Solver, State, Task


class IpmPaSolver(Solver):
    unit = "epoch"

    def __init__(self, params: Params, task: Task) -> None:
        train, self._classes = task.data.train, task.data.classes
        X = compressed(train.X)
        self._params, self._width = params, X.width
        self.total = params.epochs
        plan = Plan(
            rule=Rule(params.C, 0.0) if params.variant == "pa1" else Rule(math.inf, 0.5 / params.C),
            expansion=expansion_of(X, params.degree, params.normalize, params.fit_intercept),
            outputs=len(self._classes) if len(self._classes) > 2 else 1,
            shards=params.shards or 1,
            accelerated=params.mixing == "accelerated",
            average=params.average,
            shuffle=params.shuffle,
            seed=task.seed,
        )
        self._shards = Shards(X, train.y, train.rows, plan, task.threads)
        if isinstance(task.init, LinearClassifier):
            self._shards.start_from(task.init.weights)

    def step(self) -> Observation:
        loss, updates = self._shards.epoch()
        finished = self._shards.epochs >= self.total
        return Observation({"loss": loss, "updates": updates}, "completed" if finished else None)

    def state(self) -> State:
        return self._shards.state()

    def restore(self, state: State) -> None:
        self._shards.restore(state)

    def model(self) -> LinearClassifier:
        params = self._params
        return LinearClassifier(
            self._shards.weights, self._classes, self._width, params.degree, params.normalize
        )


def warm_up() -> None:
    """Run the kernels for the two common kinds of values. Those for float64 load on first use."""
    for values, degree in ((None, 1), (None, 2), (np.ones(2, "f4"), 1), (np.ones(2, "f4"), 2)):
        X = SparseRows(np.arange(3), np.arange(2), values, 2)
        examples = Examples(X, np.arange(2, dtype=np.int32), np.arange(2))
        data = TrainingSet(IdEncoder(np.arange(2)), examples, None, np.arange(2))
        solver = IpmPaSolver(Params(shards=2, degree=degree), Task(data, 0, "cpu", Threads(1)))
        solver.step()
        solver.model().evaluate(examples)
