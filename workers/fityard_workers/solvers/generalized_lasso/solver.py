"""The solvers of `generalized_lasso`: one for a given alpha, and one that chooses it on a path."""

import numpy as np
from scipy.sparse import csr_array

from fityard.algorithms.generalized_lasso import GeneralizedLassoModel, Params, penalty_rows
from fityard.algorithms.lasso_model import PathArrays
from fityard.algorithms.linear import feature_names
from fityard.data.matrix import as_sparse
from fityard.errors import BadInput
from fityard.features.rows import sparse_rows
from fityard.schemas.base import Metrics, Notice
from fityard_workers.solvers.admm.batch import ROUND
from fityard_workers.solvers.generalized_lasso import admm
from fityard_workers.solvers.generalized_lasso.path import Path, PathFits
from fityard_workers.solvers.lasso.solver import folds_of
from fityard_workers.solvers.linear import penalties
from fityard_workers.solvers.linear.regression import Regression, simplest_form
from fityard_workers.training.solver import Observation, Observations, ScriptedSolver, State, Task


def _matrix(params: Params, task: Task) -> csr_array:
    """Build D from the order, the edges or the dataset in `penalty`."""
    penalty, encoder = params.penalty, task.data.encoder
    penalty.require_fits(encoder.width)  # exact only now that the categories are counted
    if penalty.edges is not None:
        return penalties.incidence(encoder.width, np.array(penalty.edges))
    if penalty.dataset is not None:
        rows = as_sparse(penalty_rows(task.inputs[penalty.dataset], encoder))
        return sparse_rows(rows, np.arange(len(rows)))
    return penalties.differences(encoder.width, penalty.order or 0)


def _require_entries(D: csr_array) -> None:
    if not D.nnz:
        raise BadInput("invalid_penalty", "params.penalty: D is all zeros. Give it an entry.")


def _regression(params: Params, task: Task, cv: int) -> Regression:
    train = task.data.train
    return Regression(
        simplest_form(train.X),
        train.y,
        folds_of(task.data, cv, task.seed),
        params.standardize,
        params.fit_intercept,
        params.dtype,
        train.weight,
        forward=cv > 0 and task.data.dependence.times is not None,
    )


class GeneralizedLassoSolver(ScriptedSolver):
    """Solves for a given alpha. One step is one round of ADMM."""

    unit = "round"
    open_ended = True
    scorable = False
    _rounds: admm.Rounds
    _latest: admm.Iterate

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__()
        self._params, self._task = params, task
        self.total = params.max_iter // ROUND + 2
        self._saved: State | None = None

    def script(self) -> Observations:
        params, task = self._params, self._task
        assert params.alpha is not None
        D, weights = penalties.stacked(_matrix(params, task), params.alpha, params.sparsity)
        _require_entries(D)
        data = _regression(params, task, cv=0)
        self._rounds = admm.Rounds.of(
            task.device, data, D, weights, params.tol, params.max_iter, task.threads
        )
        if self._saved is not None:
            self._rounds.restore(self._saved)
        for latest in self._rounds:
            self._latest = latest
            if not latest.final:
                yield Observation(dict(latest.metrics()))
        converged = latest.within(params.tol)
        yield Observation(dict(latest.metrics()), "converged" if converged else "iteration_limit")

    def state(self) -> State:
        return {"latest": self._latest.state(), "rounds": self._rounds.state()}

    def restore(self, state: State) -> None:
        """The model is there at once. The rows are read again only if a round follows."""
        self._latest, self._saved = admm.Iterate.restored(state["latest"]), state["rounds"]

    def model(self) -> GeneralizedLassoModel:
        scaling, names = self._latest.scaling, feature_names(self._task.data.encoder)
        return GeneralizedLassoModel(*scaling.original(self._latest.w), names, scaling.spread)


class PathSolver(ScriptedSolver):
    """Chooses alpha by cross-validation. One step is one alpha, and a last reports the choice."""

    unit = "alpha"
    scorable = False
    _fits: PathFits
    _path: Path

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__()
        self._params, self._task = params, task
        self.total = params.n_alphas + 1
        self._saved: list[State] | None = None

    def script(self) -> Observations:
        params, task = self._params, self._task
        D, _ = penalties.stacked(_matrix(params, task), 1.0, 0.0)
        _require_entries(D)
        data = _regression(params, task, params.cv)
        self.warnings = []
        if params.cv and not data.tested:
            detail = (
                "The training rows have only one group, key or time, or there is only one row. So "
                "nothing is cross-validated, and the path's smallest alpha is kept. Give `alpha`."
            )
            self.warnings.append(Notice(code="no_cross_validation", detail=detail))
        self._fits = PathFits(task.device, data, D, params, task.threads)
        if self._saved is not None:
            self._fits.restore(self._path, self._saved)
        path = self._path = self._fits.path
        while not self._fits.finished:
            self._fits.step(task.check)
            yield Observation(dict(path.metrics(len(path.fits) - 1)))

        if len(path.cv_mse) > 1 and path.chosen == len(path.alphas) - 1:
            detail = "The last alpha had the least error. A lower alpha_min_ratio may do better."
            self.warnings.append(Notice(code="alpha_at_edge", detail=detail))
        metrics = self.closing_metrics()
        yield Observation(metrics, "converged" if path.converged else "iteration_limit")

    def closing_metrics(self) -> Metrics:
        return dict(self._path.metrics(self._path.chosen))

    def state(self) -> State:
        warnings = [warning.model_dump() for warning in self.warnings]
        return {"path": self._path.state(), "fits": self._fits.state(), "warnings": warnings}

    def restore(self, state: State) -> None:
        """The model is there at once. The rows are read again only if a step follows."""
        self._path, self._saved = Path.restored(state["path"]), state["fits"]
        self.warnings = [Notice(**warning) for warning in state["warnings"]]

    def model(self) -> GeneralizedLassoModel:
        path, names = self._path, feature_names(self._task.data.encoder)
        scaling, alpha = path.fits[0].scaling, float(path.alphas[path.chosen])
        coefs = np.array([scaling.original(fit.w)[0] for fit in path.fits])
        errors = np.array(path.cv_mse) if path.cv_mse else None
        arrays = PathArrays(path.alphas[: len(coefs)], coefs, errors)
        coef, intercept = scaling.original(path.fits[path.chosen].w)
        return GeneralizedLassoModel(coef, intercept, names, scaling.spread, alpha, arrays)


def solver_for(params: Params, task: Task) -> ScriptedSolver:
    """Return the solver that a job's `alpha` asks for."""
    if params.alpha is None:
        return PathSolver(params, task)
    return GeneralizedLassoSolver(params, task)
