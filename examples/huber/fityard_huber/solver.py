"""What the workers need: the steps from data to the model."""

import numpy as np

from fityard.algorithms.linear import feature_names
from fityard.features.rows import dense_rows
from fityard_huber.algorithm import HuberModel, Params
from fityard_workers.training.solver import Observation, Solver, State, Task


class HuberSolver(Solver):
    """Iteratively reweighted least squares, with all training rows in memory.

    Each step fits with the weights min(1, delta / |error|) of the step before.
    """

    unit = "epoch"

    def __init__(self, params: Params, task: Task) -> None:
        train = task.data.train
        features = dense_rows(train.X, train.rows)
        self.names = feature_names(task.data.encoder)
        self.spread = features.std(axis=0)
        self.X = np.column_stack([features, np.ones(len(features))])  # (rows, features + 1)
        self.y = train.targets
        self.delta, self.total = params.delta, params.epochs
        self.coef = np.zeros(self.X.shape[1])  # the last is the intercept
        self.done = 0

    def _errors(self) -> np.ndarray:
        return np.abs(self.X @ self.coef - self.y)

    def step(self) -> Observation:
        roots = np.sqrt(self.delta / np.maximum(self._errors(), self.delta))
        self.coef = np.linalg.lstsq(self.X * roots[:, None], self.y * roots)[0]
        self.done += 1
        errors = self._errors()
        capped = np.minimum(errors, self.delta)
        loss = float(np.mean(capped * (errors - capped / 2)))
        return Observation({"loss": loss}, "completed" if self.done >= self.total else None)

    def model(self) -> HuberModel:
        return HuberModel(self.coef[:-1], float(self.coef[-1]), self.names, self.spread)

    def state(self) -> State:
        return {"coef": self.coef, "done": self.done}

    def restore(self, state: State) -> None:
        self.coef, self.done = state["coef"], state["done"]
