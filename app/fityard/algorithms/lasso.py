"""lasso: sparse linear regression and the elastic net, with their path and cross-validation.

For n rows it minimises

    ‖y − Xw − b‖² / 2n + alpha · (l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ‖w‖² / 2)

Sources: Tibshirani, "Regression shrinkage and selection via the lasso" (1996); Zou and Hastie,
"Regularization and variable selection via the elastic net" (2005).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms import linear
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.coefficients import largest
from fityard.algorithms.linear import Dtype, LinearRegressor, LinearSummary, MaxIter, Tolerance
from fityard.data.arrays import Array
from fityard.errors import BadInput
from fityard.features.examples import TrainingSet
from fityard.features.origin import Growth
from fityard.features.selection import Selection
from fityard.schemas.base import Input
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.splits import rule_of

PATH_ONLY = {"n_alphas", "alpha_min_ratio", "cv"}
DEFAULT_PATH_CELLS, MAX_PATH_CELLS, MAX_BATCH_CELLS = 2**25, 2**28, 2**27
SHOWN_LINES, SHOWN_ALPHAS = 20, 200


class Params(Input):
    """The parameters of lasso. Without `alpha`, it fits a path of penalties and chooses one."""

    alpha: float | None = Field(
        None, gt=0, description="The penalty. Null takes that of least cross-validation error."
    )
    n_alphas: int = Field(100, ge=1, le=10_000, description="Points on the path.")
    alpha_min_ratio: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The path's last alpha over its first; by default 0.001, or 0.01 with more "
        "features than rows.",
    )
    cv: int = Field(
        5, ge=0, le=100, description="Folds. 0 gives the path and keeps its last alpha."
    )
    l1_ratio: float = Field(1.0, gt=0, le=1, description="Below 1, the elastic net.")
    standardize: bool = Field(True, description="Penalise columns scaled to deviation 1.")
    fit_intercept: bool = True
    solver: Literal["auto", "cd", "admm"] = Field(
        "auto", description="auto is coordinate descent on a CPU, and ADMM on a GPU."
    )
    tol: Tolerance = Field(1e-6, description="For the duality gap over the objective at w = 0.")
    max_iter: MaxIter = Field(20_000, description="Passes, or ADMM iterations, for each alpha.")
    dtype: Dtype = "float64"


class PathArrays(NamedTuple):
    """The fits along a path of penalties, under the names that the export gives them."""

    alphas: Array  # (alphas,), falling
    coef_path: Array  # (alphas, features)
    cv_mse: Array | None  # (alphas,), or None without cross-validation


class PathLine(BaseModel):
    """One feature's effect at each of the path's `alphas`."""

    feature: str
    effects: list[float] = Field(description="The coefficient times the feature's deviation.")


class PathSummary(BaseModel):
    """How the fit changes as the penalty falls. Each list has a value for each of `alphas`."""

    alphas: list[float]
    nonzeros: list[int]
    cv_mse: list[float] | None
    lines: list[PathLine] = Field(description="The features whose effect grows largest.")


class LassoSummary(LinearSummary):
    """A Lasso model: its coefficients, its penalty, and the path if one was fitted."""

    kind: Literal["lasso"] = "lasso"
    alpha: float
    path: PathSummary | None


@dataclass(frozen=True)
class LassoModel(LinearRegressor):
    """A linear regressor with its penalty, and the path from which that was chosen, if any."""

    reads_blocks = True

    alpha: float = 0.0
    path: PathArrays | None = None

    def arrays(self) -> dict[str, Array]:
        path = self.path._asdict() if self.path else {}
        own = {name: array for name, array in path.items() if array is not None}
        return super().arrays() | {"alpha": np.array(self.alpha)} | own

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        path = None
        if "alphas" in arrays:
            path = PathArrays(arrays["alphas"], arrays["coef_path"], arrays.get("cv_mse"))
        return replace(super().restore(arrays, params), alpha=float(arrays["alpha"]), path=path)

    def grown(self, growth: Growth) -> Self:
        return replace(super().grown(growth), path=None)

    def summary(self, data: TrainingSet) -> LassoSummary:
        path = self._path_summary(self.path) if self.path else None
        return LassoSummary(alpha=self.alpha, path=path, **self.linear_summary(data))

    def _path_summary(self, path: PathArrays) -> PathSummary:
        """Thin the path to SHOWN_ALPHAS even steps and the chosen alpha, for a chart."""
        spaced = np.linspace(0, len(path.alphas) - 1, SHOWN_ALPHAS).round().astype(int)
        shown = np.union1d(spaced, np.flatnonzero(path.alphas == self.alpha))
        effects = path.coef_path[shown] * self.spread
        return PathSummary(
            alphas=path.alphas[shown].tolist(),
            nonzeros=np.count_nonzero(path.coef_path, axis=1)[shown].tolist(),
            cv_mse=None if path.cv_mse is None else path.cv_mse[shown].tolist(),
            lines=[
                PathLine(feature=self.names[j], effects=effects[:, j].tolist())
                for j in largest(np.abs(effects).max(axis=0), SHOWN_LINES)
            ],
        )


def _invalid(field: str, message: str) -> BadInput:
    return BadInput("invalid_field", f"params.{field}: {message}")


def _path_params(params: Params, rows: int, width: int, by_admm: bool) -> dict[str, Any]:
    """Return the path's parameters for `rows` training rows, with defaults cut to what fits."""
    given = params.model_fields_set
    cv = params.cv
    n_alphas = params.n_alphas
    if "cv" not in given:
        cv = min(cv, rows) if rows > 1 else 0
    if cv == 1 or cv > rows:
        raise _invalid("cv", f"{rows} rows train, so give 2 to {rows} folds, or 0 for none.")
    if "n_alphas" not in given:
        n_alphas = max(10, min(n_alphas, DEFAULT_PATH_CELLS // width))
    most = MAX_BATCH_CELLS // (cv + 1) if by_admm else MAX_PATH_CELLS
    if n_alphas * width > most:
        message = f"With {width} features at most {most // width} fit. Lower it, or give `alpha`."
        raise _invalid("n_alphas", message)
    ratio = params.alpha_min_ratio or (1e-3 if rows > width else 1e-2)
    return {"cv": cv, "n_alphas": n_alphas, "alpha_min_ratio": ratio}


class Lasso(Algorithm[Params]):
    """Checks a lasso job, and sizes its path and its folds to the data."""

    name = "lasso"
    description = "Sparse linear regression: the Lasso or elastic net, with path and validation."
    task = "regression"
    backends = ("cpu", "cuda")
    model = LassoModel
    summary = LassoSummary
    params = Params
    warm_starts = True
    takes_weights = True
    has_snapshots = True
    own_metrics = ("objective", "duality_gap", "alpha", "nonzeros")

    def metrics(self, params: dict[str, Any]) -> list[str]:
        names = super().metrics(params)
        if params.get("cv"):
            names.append("cv_mse")
        return names

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        request, width = submission.request, submission.selection.width
        if params.solver == "cd" and request.backend == "cuda":
            raise _invalid("solver", "cd runs on a CPU only. Use auto or admm, or backend cpu.")
        by_admm = params.solver == "admm" or request.backend == "cuda"
        if by_admm:
            linear.require_admm_size(width, "Use solver cd on backend cpu.")
        if params.alpha is not None:
            if misplaced := PATH_ONLY & params.model_fields_set:
                message = "It shapes the path, and `alpha` asks for none. Drop one."
                raise _invalid(min(misplaced), message)
            return params.model_dump(exclude=PATH_ONLY)
        rows = linear.training_rows(submission)
        return params.model_dump() | _path_params(params, rows, width, by_admm)

    def most_features(self, params: dict[str, Any]) -> int | None:
        return linear.MAX_ADMM_FEATURES if params["solver"] == "admm" else None

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        return int(2 * 8 * job.params.get("n_alphas", 1) * width)

    def data_bytes(self, job: Job, submission: Submission) -> int:
        if job.backend != "cpu":
            return 0
        folds = job.params.get("cv", 0)
        if not folds or rule_of(job.validation).time is not None:
            folds += 1  # the first part, which no fold is tested on
        return linear.products_bytes(submission, folds, by_admm=job.params["solver"] == "admm")

    def gpu_wins(self, params: Params, dataset: DatasetInfo, selection: Selection) -> bool:
        batch = (params.cv + 1) * max(params.n_alphas, selection.width) * selection.width
        modest = batch <= MAX_BATCH_CELLS  # a card that is too small would fail the job
        return (
            params.solver != "cd" and modest and linear.gram_is_gpu_work(dataset, selection.width)
        )
