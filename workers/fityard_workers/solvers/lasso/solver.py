"""The solver of `lasso`. It picks a method, reports its steps, and builds the model."""

import numpy as np

from fityard.algorithms.lasso import LassoModel, Params, PathArrays
from fityard.algorithms.linear import feature_names
from fityard.schemas.base import Metrics, Notice
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.admm.batch import ROUND
from fityard_workers.solvers.lasso import admm, descent
from fityard_workers.solvers.lasso.path import Path, Request
from fityard_workers.solvers.linear.regression import Regression, deal_folds, simplest_form
from fityard_workers.training.solver import Observation, Observations, ScriptedSolver, Task


class LassoSolver(ScriptedSolver):
    """A step is one alpha of a path, or one round of ADMM or of a single alpha's descent."""

    scorable = False
    _path: Path

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__()
        self._params, self._task = params, task
        self._by_admm = params.solver == "admm" or task.backend == "cuda"
        self.open_ended = self._by_admm or params.alpha is not None
        self.unit = "round" if self.open_ended else "alpha"
        self.total = params.max_iter // ROUND + 2 if self.open_ended else params.n_alphas + 1

    def script(self) -> Observations:
        params, task, train = self._params, self._task, self._task.data.train
        folds = deal_folds(train.rows, 0 if params.alpha else params.cv, task.seed)
        X = simplest_form(train.X)
        data = Regression(X, train.y, folds, params.standardize, params.fit_intercept, params.dtype)
        fields = params.model_dump(include=set(Request.__dataclass_fields__), exclude_none=True)
        request = Request(**fields)
        if self._by_admm:
            steps = admm.solve(task.device, data, request)
        else:
            steps = descent.descend(data, request, task.threads)
        for path, at in steps:
            self._path = path
            yield Observation(path.report(at))

        last = len(path.alphas) - 1
        if path.cv_mse is not None and last > 0 and path.chosen == last:
            detail = (
                "The smallest alpha had the least error. A lower alpha_min_ratio may do better."
            )
            self.warnings.append(Notice(code="alpha_at_edge", detail=detail))
        converged = path.converged.all()
        yield Observation(path.report(path.chosen), "converged" if converged else "iteration_limit")

    def closing_metrics(self) -> Metrics:
        return self._path.report(self._path.chosen)

    def model(self) -> LassoModel:
        path, scaling, solved = self._path, self._path.scaling, slice(self._path.solved)
        arrays = None
        if self._params.alpha is None:
            errors = None if path.cv_mse is None else path.cv_mse[solved]
            coefs = path.w[solved] * scaling.factor + 0.0  # adding zero turns -0.0 into 0.0
            arrays = PathArrays(path.alphas[solved], coefs, errors)
        coef, intercept = scaling.original(path.w[path.chosen])
        names, alpha = feature_names(self._task.data.encoder), float(path.alphas[path.chosen])
        return LassoModel(coef, intercept, names, scaling.spread, alpha, arrays)


def warm_up() -> None:
    """Fit a tiny problem, so that the kernels are loaded before the first job."""
    X = np.array([[1.0, 0], [2, 1], [4, 1]])
    for _ in descent.descend(Regression(X, X[:, 0], [np.arange(3)]), Request(0.01), Threads(1)):
        continue
