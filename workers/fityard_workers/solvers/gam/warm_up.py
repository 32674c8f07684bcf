"""Loading the kernels of `gam` before the first job."""

import numpy as np

from fityard.algorithms.gam import Params
from fityard.features.examples import NOTHING, Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.gam.solver import GamSolver
from fityard_workers.training.solver import Task


def warm_up() -> None:
    """Fit a tiny matrix. A table takes the same kernels."""
    X = np.random.default_rng(0).normal(size=(40, 2))
    rows = Examples(X, X[:, 0] * X[:, 1], np.arange(len(X)))
    data = TrainingSet(IdEncoder(np.arange(2)), rows, None, NOTHING)
    solver = GamSolver(Params(family="gaussian", knots=3), Task(data, 0, "cpu", Threads(1)))
    while solver.step().stop_reason is None:
        pass
    solver.model().evaluate(rows)
