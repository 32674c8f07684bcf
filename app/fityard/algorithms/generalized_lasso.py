"""generalized_lasso: regression that penalises differences of coefficients, or any ‖Dw‖₁.

For n rows it minimises

    ‖y − Xw − b‖² / 2n + alpha · ‖Dw‖₁ + sparsity · ‖w‖₁

Source: Tibshirani and Taylor, "The solution path of the generalized lasso" (2011).
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fityard.algorithms import linear
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.linear import Dtype, LinearRegressor, LinearSummary, MaxIter, Tolerance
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

    alpha: float = Field(1.0, ge=0, description="The weight of ‖Dw‖₁.")
    sparsity: float = Field(0.0, ge=0, description="The weight of ‖w‖₁.")
    penalty: Penalty = Field(Penalty(order=0), description="D; by default the fused Lasso.")
    standardize: bool = Field(False, description="Penalise columns scaled to deviation 1.")
    fit_intercept: bool = True
    tol: Tolerance = Field(1e-6, description="For the relative primal and dual residuals.")
    max_iter: MaxIter = Field(50_000, description="ADMM iterations.")
    dtype: Dtype = "float64"


class GeneralizedLassoSummary(LinearSummary):
    """A generalized Lasso model: its coefficients, and how well it fits."""

    kind: Literal["generalized_lasso"] = "generalized_lasso"
    profile: list[float] = Field(description="Every coefficient, in the order of the features.")


class GeneralizedLassoModel(LinearRegressor):
    """A linear regressor whose summary shows every coefficient, so that fused runs can be seen."""

    reads_blocks = True

    def summary(self, data: TrainingSet) -> GeneralizedLassoSummary:
        return GeneralizedLassoSummary(profile=self.coef.tolist(), **self.linear_summary(data))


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


class GeneralizedLasso(Algorithm[Params]):
    """Checks a generalized_lasso job, and the dataset that holds its D if it names one."""

    name = "generalized_lasso"
    description = "Linear regression that fuses or smooths coefficients: a penalty on ‖Dw‖₁."
    task = "regression"
    backends = ("cpu", "cuda")
    model = GeneralizedLassoModel
    summary = GeneralizedLassoSummary
    params = Params
    takes_weights = True
    has_snapshots = True
    own_metrics = ("objective", "primal_residual", "dual_residual", "nonzeros")

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        width = submission.selection.width
        linear.require_admm_size(width, "Use fewer, or for a signal use trend_filter.")
        params.penalty.require_fits(width)
        if not params.alpha and not params.sparsity:
            raise BadInput("invalid_field", "params.alpha: Make it or `sparsity` positive.")
        return params.model_dump(exclude_none=True)

    def data_bytes(self, job: Job, submission: Submission) -> int:
        return linear.products_bytes(submission, 1, by_admm=True) if job.backend == "cpu" else 0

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
        return linear.gram_is_gpu_work(dataset, selection.width)
