"""generalized_lasso: regression that penalises differences of coefficients, or any ‖Dw‖₁.

For n rows it minimises

    ‖y − Xw − b‖² / 2n + alpha · ‖Dw‖₁ + sparsity · ‖w‖₁

Source: Tibshirani and Taylor, "The solution path of the generalized lasso" (2011).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fityard.algorithms import linear
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.lasso_model import LassoModel, PathArrays, PathSummary
from fityard.algorithms.linear import Dtype, LinearRegressor, LinearSummary, MaxIter, Tolerance
from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design, Matrix, SparseRows
from fityard.errors import BadInput, quoted
from fityard.features.encoders import Encoder
from fityard.features.examples import TrainingSet
from fityard.features.ids import IdEncoder
from fityard.features.selection import Selection
from fityard.schemas.base import Input
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.spaces import Space, log_range
from fityard.schemas.splits import rule_of

PATH_ONLY = {"n_alphas", "alpha_min_ratio", "cv"}
MAX_PENALTY_CELLS = 2**27
Edge = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=2, max_length=2)]


def _invalid(message: str) -> BadInput:
    return BadInput("invalid_penalty", f"params.penalty: {message}")


class Penalty(Input):
    """The matrix D of the penalty ‖Dw‖₁. Give exactly one of the three fields."""

    order: int | None = Field(
        None, ge=0, le=20, description="Differences of order + 1 between neighbouring features."
    )
    edges: list[Edge] | None = Field(
        None,
        min_length=1,
        max_length=1_000_000,
        description="Pairs of features to fuse, by their position from 0.",
    )
    dataset: str | None = Field(None, description="A dataset whose rows are those of D.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.order, self.edges, self.dataset)) != 1:
            raise ValueError("Give exactly one of `order`, `edges` and `dataset`")
        return self

    def require_fits(self, width: int) -> None:
        """Refuse an order or an edge that needs more than `width` features."""
        if self.order is not None and width < self.order + 2:
            raise _invalid(
                f"Order {self.order} needs {self.order + 2} features, and there are {width}. "
                "Lower it, or use lasso."
            )
        for position, edge in enumerate(self.edges or ()):
            if max(edge) >= width or edge[0] == edge[1]:
                raise _invalid(
                    f"edges.{position} is {edge}. Join two different positions from 0 to "
                    f"{width - 1}, in the order of the features."
                )


class Params(Input):
    """The parameters of generalized_lasso."""

    alpha: float | None = Field(
        1.0, ge=0, description="The weight of ‖Dw‖₁. Null chooses it by cross-validation."
    )
    n_alphas: int = Field(50, ge=1, le=10_000, description="Points on the path, if alpha is null.")
    alpha_min_ratio: float = Field(
        1e-4, gt=0, lt=1, description="The path's last alpha over its first."
    )
    cv: int = Field(
        5, ge=0, le=100, description="The path's folds. 0 gives the path and keeps its last alpha."
    )
    sparsity: float = Field(0.0, ge=0, description="The weight of ‖w‖₁.")
    penalty: Penalty = Field(Penalty(order=0), description="D; by default the fused Lasso.")
    standardize: bool = Field(False, description="Penalise columns scaled to deviation 1.")
    fit_intercept: bool = True
    tol: Tolerance = Field(1e-6, description="For the relative primal and dual residuals.")
    max_iter: MaxIter = Field(50_000, description="ADMM iterations, for each alpha.")
    dtype: Dtype = "float64"


class GeneralizedLassoSummary(LinearSummary):
    """A generalized Lasso model: its coefficients, and how well it fits."""

    kind: Literal["generalized_lasso"] = "generalized_lasso"
    profile: list[float] = Field(description="Every coefficient, in the order of the features.")
    alpha: float | None = Field(None, description="The alpha that was chosen on the path.")
    path: PathSummary | None = None


@dataclass(frozen=True)
class GeneralizedLassoModel(LinearRegressor):
    """A linear regressor whose summary shows every coefficient, so that fused runs can be seen."""

    reads_blocks = True

    alpha: float | None = None  # if it was chosen, on the `path`
    path: PathArrays | None = None

    def arrays(self) -> dict[str, Array]:
        if self.path is None:
            return super().arrays()
        path = {name: array for name, array in self.path._asdict().items() if array is not None}
        return super().arrays() | {"alpha": np.array(self.alpha)} | path

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        model = super().restore(arrays, params)
        if "alphas" not in arrays:
            return model
        path = PathArrays(arrays["alphas"], arrays["coef_path"], arrays.get("cv_mse"))
        return replace(model, alpha=float(arrays["alpha"]), path=path)

    def summary(self, data: TrainingSet) -> GeneralizedLassoSummary:
        path = None
        if self.alpha is not None:  # it is shown as a Lasso's is
            fit = self.coef, self.intercept, self.names, self.spread
            path = LassoModel(*fit, alpha=self.alpha, path=self.path).summary(data).path
        return GeneralizedLassoSummary(
            profile=self.coef.tolist(), alpha=self.alpha, path=path, **self.linear_summary(data)
        )


def penalty_rows(D: Dataset, encoder: Encoder) -> Design:
    """Return an uploaded D as a (rows of D, features) matrix.

    Its columns are matched with the features by id, by name, or else by position.
    """
    if isinstance(D, Matrix) and isinstance(D.rows, SparseRows):
        assert isinstance(encoder, IdEncoder)  # checked at submission
        if len(unknown := np.setdiff1d(D.feature_ids, encoder.feature_ids)):
            raise _invalid(f"D has the id {unknown[0]}, which the dataset lacks. Take it out.")
        return encoder.transform(D)
    if isinstance(D, Matrix):
        rows = np.asarray(D.rows)
    else:
        columns = [name for name in D.types if name not in D.identifiers]
        names = linear.feature_names(encoder).tolist()
        order = names if sorted(columns) == sorted(names) else columns
        rows = np.column_stack([D.numbers(name) for name in order])
    _require_columns(rows.shape[1], encoder.width)
    return rows


def _require_columns(columns: int, width: int) -> None:
    if columns != width:
        raise _invalid(f"D has {columns} columns. Give it one for each of the {width} features.")


def _folds(params: Params, rows: int) -> int:
    """Return the path's folds for `rows` training rows. Only the default is cut to fit."""
    if "cv" not in params.model_fields_set:
        return min(params.cv, rows) if rows > 1 else 0
    if params.cv == 1 or params.cv > rows:
        message = f"params.cv: {rows} rows train, so give 2 to {rows} folds, or 0 for none."
        raise BadInput("invalid_field", message)
    return params.cv


class GeneralizedLasso(Algorithm[Params]):
    """Checks a generalized_lasso job, and the dataset that holds its D if it names one."""

    name = "generalized_lasso"
    description = "Linear regression that fuses or smooths coefficients: a penalty on ‖Dw‖₁."
    task = "regression"
    backends = ("cpu", "cuda")
    model = GeneralizedLassoModel
    summary = GeneralizedLassoSummary
    params = Params
    space: ClassVar[Space] = {"alpha": log_range(1e-4, 1e4), "sparsity": [0, 0.001, 0.01, 0.1, 1]}
    example_params = frozenset[str]()
    takes_weights = True
    has_snapshots = True
    own_metrics = ("objective", "primal_residual", "dual_residual", "nonzeros")

    def metrics(self, params: dict[str, Any]) -> list[str]:
        names = super().metrics(params)
        if params.get("alpha", 1.0) is None:
            names += ["alpha", "cv_mse"] if params.get("cv") else ["alpha"]
        return names

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        width = submission.selection.width
        linear.require_admm_size(width, "Use fewer, or for a signal use trend_filter.")
        params.penalty.require_fits(width)
        if params.alpha is None:
            cv = _folds(params, linear.training_rows(submission))
            return {"alpha": None} | params.model_dump(exclude_none=True) | {"cv": cv}
        if misplaced := PATH_ONLY & params.model_fields_set:
            message = "It shapes the path. Set `alpha` to null to have one, or leave this out."
            raise BadInput("invalid_field", f"params.{min(misplaced)}: {message}")
        if not params.alpha and not params.sparsity:
            raise BadInput("invalid_field", "params.alpha: Make it or `sparsity` positive.")
        return params.model_dump(exclude=PATH_ONLY, exclude_none=True)

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        return int(2 * 8 * job.params.get("n_alphas", 0) * width)

    def data_bytes(self, job: Job, submission: Submission) -> int:
        if job.backend != "cpu":
            return 0
        parts = job.params.get("cv", 0)
        if not parts or rule_of(job.validation).time is not None:
            parts += 1  # the first part, which no fold is tested on
        return linear.products_bytes(submission, parts, by_admm=True)

    def inputs(self, params: Params) -> dict[str, str]:
        name = params.penalty.dataset
        return {} if name is None else {"params.penalty.dataset": name}

    def check_input(self, info: DatasetInfo, dataset: DatasetInfo, selection: Selection) -> None:
        if info.rows * selection.width > MAX_PENALTY_CELLS:
            most = MAX_PENALTY_CELLS // selection.width
            raise _invalid(
                f"D has {info.rows} rows, and at most {most} fit. For a graph use `edges`."
            )
        if info.nonzeros is not None:
            if dataset.kind == "table":
                raise _invalid("D has feature ids, and a table has none. Give D as CSV or npz.")
            return
        columns = [column for column in info.columns or [] if not column.index]
        for column in columns:
            if column.type != "number" or column.missing:
                raise _invalid(f"D's column {quoted(column.name)} must hold a number in every row.")
        if all(column.type == "number" for column in dataset.columns or []):
            _require_columns(len(columns) or info.features, selection.width)

    def gpu_wins(self, params: Params, dataset: DatasetInfo, selection: Selection) -> bool:
        # A path is many small steps, each of which would wait for the GPU.
        return params.alpha is not None and linear.gram_is_gpu_work(dataset, selection.width)
