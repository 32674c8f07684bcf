"""The solver of `generalized_lasso`. One step is one round of ADMM."""

import numpy as np
from scipy.sparse import csr_array

from fityard.algorithms.generalized_lasso import GeneralizedLassoModel, Params, penalty_rows
from fityard.algorithms.linear import feature_names
from fityard.data.matrix import as_sparse
from fityard.errors import BadInput
from fityard.features.rows import sparse_rows
from fityard_workers.solvers.admm.batch import ROUND
from fityard_workers.solvers.generalized_lasso import admm
from fityard_workers.solvers.linear import penalties
from fityard_workers.solvers.linear.regression import Regression, simplest_form
from fityard_workers.training.solver import Observation, Observations, ScriptedSolver, State, Task


class GeneralizedLassoSolver(ScriptedSolver):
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

    def _matrix(self) -> csr_array:
        """Build D from the order, the edges or the dataset in `penalty`."""
        penalty, encoder = self._params.penalty, self._task.data.encoder
        penalty.require_fits(encoder.width)  # exact only now that the categories are counted
        if penalty.edges is not None:
            return penalties.incidence(encoder.width, np.array(penalty.edges))
        if penalty.dataset is not None:
            rows = as_sparse(penalty_rows(self._task.inputs[penalty.dataset], encoder))
            return sparse_rows(rows, np.arange(len(rows)))
        return penalties.differences(encoder.width, penalty.order or 0)

    def script(self) -> Observations:
        params, train = self._params, self._task.data.train
        X = simplest_form(train.X)
        data = Regression(
            X,
            train.y,
            [train.rows],
            params.standardize,
            params.fit_intercept,
            params.dtype,
            train.weight,
        )
        D, weights = penalties.stacked(self._matrix(), params.alpha, params.sparsity)
        if not len(weights):
            raise BadInput("invalid_penalty", "params.penalty: D is all zeros. Give it an entry.")
        self._rounds = admm.Rounds(self._task.device, data, D, weights, params.tol, params.max_iter)
        if self._saved is not None:
            self._rounds.restore(self._saved)
        for latest in self._rounds:
            self._latest = latest
            metrics = {
                "objective": latest.objective,
                "primal_residual": latest.primal_residual,
                "dual_residual": latest.dual_residual,
                "nonzeros": int(np.count_nonzero(latest.w)),
            }
            if latest.final:
                break
            yield Observation(dict(metrics))
        converged = latest.within(params.tol)
        yield Observation(dict(metrics), "converged" if converged else "iteration_limit")

    def state(self) -> State:
        return {"latest": self._latest.state(), "rounds": self._rounds.state()}

    def restore(self, state: State) -> None:
        """The model is there at once. The rows are read again only if a round follows."""
        self._latest, self._saved = admm.Iterate.restored(state["latest"]), state["rounds"]

    def model(self) -> GeneralizedLassoModel:
        scaling, names = self._latest.scaling, feature_names(self._task.data.encoder)
        return GeneralizedLassoModel(*scaling.original(self._latest.w), names, scaling.spread)
