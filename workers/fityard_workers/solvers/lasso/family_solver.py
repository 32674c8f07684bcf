"""The solver of `lasso` for classes and counts."""

from dataclasses import replace

import numpy as np

from fityard.algorithms.lasso import Params
from fityard.algorithms.lasso_model import LassoClassifier, LassoModel, PathArrays
from fityard.algorithms.linear import linear_values
from fityard.data.arrays import Array, taken
from fityard.errors import quoted
from fityard.schemas.base import Notice
from fityard_workers.solvers.lasso.family_path import FamilyPath
from fityard_workers.solvers.lasso.path import Method
from fityard_workers.solvers.lasso.solver import LassoSolver
from fityard_workers.solvers.likelihood import likelihood_decision
from fityard_workers.solvers.linear.losses import loss_of
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.training.solver import Task

HUGE_COUNT = 1e9
HUGE_LOG_RATIO = 25  # exposures would differ by a factor of 7e10
SAMPLE_ROWS = 200  # most models get one of so many rows wrong, and the others need no look


class FamilySolver(LassoSolver):
    """Fits the path by proximal Newton, and gives a classifier its probabilities and threshold."""

    def _regression(self) -> Regression:
        regression, data = super()._regression(), self._task.data
        if data.class_weights is None:
            return regression
        weight = data.class_weights[data.train.y]
        if data.train.weight is not None:
            weight *= data.train.weight
        return replace(regression, weight=weight)

    def _new_method(self, data: Regression) -> Method:
        classes = len(self._task.data.classes)
        loss = loss_of(self._params.family, taken(data.y, data.rows), classes)
        offset = np.zeros(len(data.rows)) if self._offset is None else self._offset[data.rows]
        return FamilyPath(data, loss, offset, self._request(), self._task.threads)

    def _start(self, method: Method, init: LassoModel) -> None:
        assert isinstance(method, FamilyPath)
        scaling, coef = method.path.scaling, np.atleast_2d(init.coef)
        w = np.array([scaling.penalised(row) for row in coef])
        method.start_from(w, init.intercept + coef @ scaling.centre)

    def _closing_warnings(self) -> list[Notice]:
        warnings, train = super()._closing_warnings(), self._task.data.train
        if self._params.family == "poisson":
            return self._count_warnings() + warnings
        [coef], [intercept] = self._in_own_units(slice(self._path.chosen, self._path.chosen + 1))
        weights = coef.T if self._offset is None else np.append(coef, 1.0)

        def gets_right(rows: Array) -> bool:
            scores = linear_values(train.X, rows, weights, intercept)
            guesses = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
            return bool((guesses == train.y[rows]).all())

        if gets_right(train.rows[:SAMPLE_ROWS]) and gets_right(train.rows):
            detail = (
                "The model separates the classes of the training rows, so only the penalty bounds "
                "its coefficients, and its probabilities may be too sure. Check for a column that "
                "gives the class away, or take a larger alpha, as with rule 1se."
            )
            warnings.append(Notice(code="separable_classes", detail=detail))
        return warnings

    def _count_warnings(self) -> list[Notice]:
        warnings, train = [], self._task.data.train
        if self._offset is not None and (span := np.ptp(self._offset[train.rows])) > HUGE_LOG_RATIO:
            detail = (
                f"The offset {quoted(self._params.offset or '')} spans {span:.4g}, and it is added "
                "to the logarithm of the mean count. If it is an exposure, such as years or "
                "people, give a column with its logarithm."
            )
            warnings.append(Notice(code="offset_not_logarithm", detail=detail))
        if (largest := train.targets.max()) > HUGE_COUNT:
            detail = (
                f"The counts reach {largest:.3g}. The largest decide the fit, and rounding may "
                "keep it from `tol`. Count in larger units, or fit their logarithm as gaussian."
            )
            warnings.append(Notice(code="huge_counts", detail=detail))
        return warnings

    def _in_own_units(self, entries: slice) -> tuple[Array, Array]:
        """Return the coefficients and intercepts of some entries of the path, as users get them."""
        path = self._path
        assert path.intercepts is not None
        coefs = path.w[entries] * path.scaling.factor
        coefs += 0.0  # turns -0.0 into 0.0
        intercepts = path.intercepts[entries] - coefs @ path.scaling.centre
        if self._params.family == "multinomial":
            return coefs, intercepts - intercepts.mean(axis=1, keepdims=True)
        return coefs[:, 0], intercepts[:, 0]

    def _fitted(self) -> LassoModel:
        """Return the model in the user's units, as yet without a `Decision`."""
        path, family, at = self._path, self._params.family, self._path.chosen
        coefs, intercepts = self._in_own_units(slice(path.solved))
        arrays = None
        if self._params.alpha is None:
            errors = None if path.cv_mse is None else path.cv_mse[: path.solved]
            arrays = PathArrays(path.alphas[: path.solved], coefs, None, errors, intercepts)
        own = coefs[at], intercepts[at], self._names(), path.scaling.spread, float(path.alphas[at])
        if family == "poisson":
            return LassoModel(*own, arrays, family, self._params.offset)
        return LassoClassifier(*own, arrays, family, self._params.offset, self._task.data.classes)

    def model(self) -> LassoModel:
        model = self._fitted()
        if not isinstance(model, LassoClassifier):
            return model
        data = self._task.data

        def scored() -> tuple[Array, Array]:
            return data.train.rows, model.scores(data.train.X, data.train.rows)

        return replace(model, decision=likelihood_decision(data, model.family, scored))


def solver_for(params: Params, task: Task) -> LassoSolver:
    """Return the solver of the job's family."""
    kind = LassoSolver if params.family in ("auto", "gaussian") else FamilySolver
    return kind(params, task)
