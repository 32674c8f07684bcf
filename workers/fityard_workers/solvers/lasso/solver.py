"""The solver of `lasso`. It picks a method, reports its steps, and builds the model."""

from dataclasses import replace

import numpy as np

from fityard.algorithms.lasso import LassoModel, Params, PathArrays
from fityard.algorithms.linear import feature_names
from fityard.data.arrays import Array
from fityard.evaluation.partitions import deal
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics, Notice
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.admm.batch import ROUND
from fityard_workers.solvers.lasso.admm import PathAdmm
from fityard_workers.solvers.lasso.descent import PathDescent
from fityard_workers.solvers.lasso.path import Method, Path, Request
from fityard_workers.solvers.linear.offsets import without_offset
from fityard_workers.solvers.linear.regression import Regression, Sums, deal_folds, simplest_form
from fityard_workers.solvers.linear.spark_sums import summed_on_spark
from fityard_workers.training.solver import Observation, Observations, ScriptedSolver, State, Task


def folds_of(data: TrainingSet, cv: int, seed: int) -> list[Array]:
    """Cut the training rows for `cv` folds, or for as many as their groups or times allow.

    In time there is one part more, since the first only trains.
    """
    rows, dependence = data.train.rows, data.dependence
    if cv and dependence.times is not None:
        return deal(rows, cv + 1, seed, dependence)
    if cv and dependence.groups is not None:
        return deal(rows, cv, seed, dependence)
    if cv and len(data.classes):
        return deal(rows, cv, seed, dependence, data.train.y)
    # Rows of weight 0 were still counted when `cv` was checked.
    return deal_folds(rows, min(cv, len(rows)), seed)


class LassoSolver(ScriptedSolver):
    """A step is one alpha of a path, or one round of ADMM or of a single alpha's descent."""

    scorable = False
    _method: Method
    _path: Path

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__()
        self._params, self._task = params, task
        self._by_admm = params.solver == "admm" or task.backend == "cuda"
        self.open_ended = self._by_admm or params.alpha is not None
        self.unit = "round" if self.open_ended else "alpha"
        self.total = params.max_iter // ROUND + 2 if self.open_ended else params.n_alphas + 1
        self._saved: State | None = None
        self._offset: Array | None = None  # (all rows,)

    def _regression(self) -> Regression:
        params, data = self._params, self._task.data
        X = data.train.X
        if params.offset is not None:
            X, self._offset = without_offset(X)
        return Regression(
            simplest_form(X),
            data.train.y,
            folds_of(data, 0 if params.alpha else params.cv, self._task.seed),
            params.standardize,
            params.fit_intercept,
            params.dtype,
            data.train.weight,
            forward=data.dependence.times is not None,
            on_cluster=None if self._task.cluster is None else self._summed_on_spark,
        )

    def _summed_on_spark(self, data: Regression, sums: Sums) -> tuple[Array, ...]:
        assert self._task.cluster is not None
        with self._task.cluster.jobs(self._task.check, self.warnings) as jobs:
            return summed_on_spark(jobs, data, sums)

    def _request(self) -> Request:
        names = set(Request.__dataclass_fields__)
        return Request(**self._params.model_dump(include=names, exclude_none=True))

    def _new_method(self, data: Regression) -> Method:
        if self._offset is not None:
            data = replace(data, y=data.y - self._offset)
        if self._by_admm:
            return PathAdmm(self._task.device, data, self._request(), self._task.threads)
        return PathDescent(data, self._request(), self._task.threads)

    def _start(self, method: Method, init: LassoModel) -> None:
        method.start_from(method.path.scaling.penalised(init.coef))

    def _started(self, data: Regression) -> Method:
        """Read the rows, and return the method as it is before its next step."""
        method, init = self._new_method(data), self._task.init
        method.path.rule = self._params.rule
        if self._saved is not None:
            method.restore(self._path, self._saved)
        elif isinstance(init, LassoModel) and self._params.alpha is not None:
            # A path needs no start: its first solution is zero, and each leads to the next.
            self._start(method, init)
        return method

    def script(self) -> Observations:
        data = self._regression()
        self.warnings = []
        if self._params.alpha is None and self._params.cv and not data.tested:
            detail = (
                "The training rows have only one group, key or time, or there is only one row. So "
                "there are no folds, and the model has the path's smallest alpha. Give `alpha`, or "
                "split by another column."
            )
            self.warnings.append(Notice(code="no_cross_validation", detail=detail))
        self._method = self._started(data)
        path = self._path = self._method.path
        for _, at in self._method:
            yield Observation(path.report(at))

        self.warnings += self._closing_warnings()
        converged = path.converged.all()
        yield Observation(path.report(path.chosen), "converged" if converged else "iteration_limit")

    def _closing_warnings(self) -> list[Notice]:
        path = self._path
        if path.cv_mse is None or not 0 < path.chosen == len(path.alphas) - 1:
            return []
        detail = "The smallest alpha had the least error. A lower alpha_min_ratio may do better."
        return [Notice(code="alpha_at_edge", detail=detail)]

    def closing_metrics(self) -> Metrics:
        return self._path.report(self._path.chosen)

    def state(self) -> State:
        return {
            "by_admm": self._by_admm,
            "path": self._path.state(),
            "method": self._method.state(),
            "warnings": [warning.model_dump() for warning in self.warnings],
        }

    def can_restore(self, state: State) -> bool:
        """A job that moves from a GPU to a CPU may change from ADMM to coordinate descent."""
        return bool(state["by_admm"] == self._by_admm)

    def restore(self, state: State) -> None:
        """The model is there at once. The rows are read again only if a step follows."""
        self._path, self._saved = Path.restored(state["path"]), state["method"]
        self.warnings = [Notice(**warning) for warning in state["warnings"]]

    def model(self) -> LassoModel:
        path, scaling, solved = self._path, self._path.scaling, slice(self._path.solved)
        arrays = None
        if self._params.alpha is None:
            errors = None if path.cv_mse is None else path.cv_mse[solved]
            coefs = path.w[solved] * scaling.factor + 0.0  # adding zero turns -0.0 into 0.0
            arrays = PathArrays(path.alphas[solved], coefs, errors)
        coef, intercept = scaling.original(path.w[path.chosen])
        own = coef, intercept, self._names(), scaling.spread, float(path.alphas[path.chosen])
        return LassoModel(*own, arrays, offset=self._params.offset)

    def _names(self) -> Array:
        """Return the features' names, which leave out the offset."""
        return feature_names(self._task.data.encoder)[: len(self._path.scaling.factor)]


def warm_up() -> None:
    """Fit a tiny problem, so that the kernels are loaded before the first job."""
    X = np.array([[1.0, 0], [2, 1], [4, 1]])
    for _ in PathDescent(Regression(X, X[:, 0], [np.arange(3)]), Request(0.01), Threads(1)):
        continue
