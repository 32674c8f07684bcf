"""The solver of `mlp`. One step is one epoch."""

from itertools import cycle
from typing import Any

import numpy as np

from fityard.algorithms.mlp import Params
from fityard.algorithms.mlp_model import Perceptron
from fityard.data.arrays import frozen
from fityard.data.blocks import CODE, NUMBER, Blocks
from fityard.data.matrix import Encoded, SparseRows
from fityard.features.examples import Examples
from fityard.schemas.base import Notice
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.device import HOST
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.mlp.fitting import Fitting, Plan, TrainingRows
from fityard_workers.solvers.mlp.optimizers import PUBLISHED
from fityard_workers.training.extensions import LearningRateDecay
from fityard_workers.training.solver import Observation, Solver, Task
from fityard_workers.training.trainer import Extension


class MlpSolver(Solver):
    unit = "epoch"

    def __init__(self, params: Params, task: Task) -> None:
        assert params.batch_size is not None  # resolved at submission
        assert params.learning_rate is not None
        self._task, self._rate, self._decay = task, params.learning_rate, params.lr_decay
        self.total, self.rate_scale = params.epochs, 1.0
        train, hidden = task.data.train, tuple(params.hidden)
        training = TrainingRows(train.X, train.y, train.rows, len(task.data.classes))
        plan = Plan(hidden, params.batch_size, params.optimizer, params.weight_decay, task.seed)
        self._fitting = Fitting(task.device, task.threads, training, plan)
        if self._decay and self._decay.every >= self.total:
            detail = (
                f"lr_decay first acts after epoch {self._decay.every}, and the job ends with "
                f"epoch {self.total}. Lower `every`, or resume with more epochs."
            )
            self.warnings = [Notice(code="decay_unused", detail=detail)]

    def extensions(self) -> list[Extension]:
        decay = self._decay
        return [LearningRateDecay(self, decay.factor, decay.every)] if decay else []

    def step(self) -> Observation:
        with blas_threads(1):
            loss = self._fitting.epoch(self._rate * self.rate_scale, self._task.check)
        finished = self._fitting.epochs >= self.total
        return Observation({"loss": loss}, "completed" if finished else None)

    def model(self) -> Perceptron:
        data = self._task.data
        return Perceptron(self._fitting.layers(), data.classes, np.array(data.targets, np.str_))

    def state(self) -> dict[str, Any]:
        return self._fitting.state() | {"rate_scale": self.rate_scale}

    def restore(self, state: dict[str, Any]) -> None:
        self._fitting.restore(state)
        self.rate_scale = state["rate_scale"]


def warm_up() -> None:
    """Load the kernels of each optimiser and each kind of rows before the first job."""
    X, rows = np.eye(8), np.arange(8)
    designs: list[Encoded] = [X, X.astype(np.float32)]
    for values in (None, np.ones(8, np.float32), np.ones(8)):
        designs.append(SparseRows(np.arange(9), rows, values, 8))
    layout, codes = np.array([[NUMBER, 0, 1], [CODE, 1, 9]]), 1 + rows[:, None].astype(np.int32)
    designs.append(Blocks(frozen(layout), frozen(X[:, :1]), frozen(codes)))
    for design, name in zip(designs, cycle(PUBLISHED)):
        fitting = Fitting(HOST, Threads(1), TrainingRows(design, X[0], rows), Plan((2,), 4, name))
        fitting.epoch(0.1)
        model = Perceptron(fitting.layers(), np.empty(0), np.empty(0))
        model.evaluate(Examples(design, X[0], rows))
