"""trend_filter: a piecewise polynomial fit to one signal, with few knots.

For a signal y it finds the x that minimises ½‖y − x‖² + lam · ‖Dx‖₁, where D takes differences of
order `order` + 1. A knot is a place where Dx is not zero.

Source: Kim, Koh, Boyd and Gorinevsky, "l1 trend filtering" (2009).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NoReturn, Self

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms.base import Algorithm, Model, Submission
from fityard.data.arrays import Array
from fityard.data.matrix import Encoded
from fityard.errors import BadInput
from fityard.evaluation import regression
from fityard.features.examples import Examples, TrainingSet
from fityard.features.selection import rows_with_target
from fityard.schemas.base import Input, Metrics
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.models import Predictions
from fityard.schemas.spaces import Space

MOST_POINTS_SHOWN, MOST_KNOTS_SHOWN = 1000, 200


class Params(Input):
    """The parameters of trend_filter."""

    order: int = Field(
        0, ge=0, le=3, description="Of the pieces: 0 constant, 1 linear, 2 quadratic, 3 cubic."
    )
    lam: float | None = Field(
        None, ge=0, description="A larger one gives fewer knots; by default chosen from the data."
    )
    solver: Literal["auto", "admm"] = Field(
        "auto", description="auto is exact for order 0, and an interior-point method above it."
    )
    tol: float = Field(1e-6, gt=0, lt=1, description="Bounds the duality gap over the objective.")
    max_iter: int | None = Field(
        None, ge=1, le=10_000_000, description="Of the final fit; by default the solver's own."
    )
    dtype: Literal["float64", "float32"] = Field(
        "float64", description="Of ADMM's first iterations."
    )


class Knot(BaseModel):
    """A row at which one piece of the fit ends and the next begins."""

    row: int
    fitted: float
    change: float = Field(description="Of the level for order 0, the slope for order 1, and so on.")


class TrendFilterSummary(BaseModel):
    """A fitted trend: its knots, and enough points to draw it beside the signal."""

    kind: Literal["trend_filter"] = "trend_filter"
    order: int
    lam: float
    points: int
    missing: int
    rows: list[int] = Field(description="Those shown, counted from 0: at most 1,000.")
    signal: list[float | None] = Field(description="At `rows`; null in a gap.")
    fitted: list[float] = Field(description="At `rows`.")
    knot_count: int
    knots: list[Knot] = Field(description="The 200 largest, in the order of their rows.")


@dataclass(frozen=True)
class Trend(Model):
    """The fit to one signal. fitted: (points,). knots: (knots,) rows, counted from 0.

    For order 0 a knot is the first row of a new level, and for order 1 it is the corner. In
    general, entry j of Dx spans rows j to j + order + 1, and its knot is row j + order // 2 + 1.
    """

    grows_with_rows: ClassVar[bool] = True

    fitted: Array
    knots: Array
    order: int
    lam: float

    def arrays(self) -> dict[str, Array]:
        return {"fitted": self.fitted, "knots": self.knots, "lam": np.array(self.lam)}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        return cls(arrays["fitted"], arrays["knots"], params["order"], float(arrays["lam"]))

    def predict(self, X: Encoded) -> Predictions:
        self.require_predicts()

    def require_predicts(self) -> NoReturn:
        raise BadInput(
            "cannot_predict",
            "A trend_filter model is a fit to one signal, and has no rule for new rows. "
            "Read `fitted` from the model's export, or train on the new signal.",
        )

    def evaluate(self, examples: Examples) -> Metrics:
        """Score points that the fit took for gaps. Only a sweep's trials hold any out."""
        return regression.metrics(self.fitted[examples.rows], examples.targets)

    def baseline(self, data: TrainingSet) -> Metrics:
        return {}

    def summary(self, data: TrainingSet) -> TrendFilterSummary:
        y = data.train.y
        starts = self.knots - (self.order // 2 + 1)
        changes = np.diff(self.fitted, self.order + 1)[starts]
        shown = np.sort(np.argsort(-np.abs(changes), kind="stable")[:MOST_KNOTS_SHOWN])
        rows = _rows_to_draw(len(y), self.knots[shown])
        return TrendFilterSummary(
            order=self.order,
            lam=self.lam,
            points=len(y),
            missing=int(np.isnan(y).sum()),
            rows=rows.tolist(),
            signal=[None if np.isnan(value) else value for value in y[rows].tolist()],
            fitted=self.fitted[rows].tolist(),
            knot_count=len(self.knots),
            knots=[
                Knot(row=row, fitted=self.fitted[row], change=change)
                for row, change in zip(self.knots[shown].tolist(), changes[shown], strict=True)
            ],
        )


def _rows_to_draw(points: int, knots: Array) -> Array:
    """Return evenly spaced rows and both sides of each knot, so that corners stay sharp."""
    if points <= MOST_POINTS_SHOWN:
        return np.arange(points)
    even = np.linspace(0, points - 1, MOST_POINTS_SHOWN - 2 * len(knots)).round().astype(np.int64)
    return np.unique(np.concatenate([even, knots - 1, knots]))


def _require_admm_can(order: int, missing: int) -> None:
    if order > 1 or missing:
        cause = f"the order is {order}" if order > 1 else f"the signal has {missing} missing"
        raise BadInput(
            "invalid_field",
            f"params.solver: ADMM, which the cuda back end uses, takes orders 0 and 1 without "
            f"missing values, and {cause}. Use solver auto on backend cpu.",
        )


class TrendFilter(Algorithm[Params]):
    """Checks that a trend_filter job has a long enough signal, and a solver that suits it."""

    name = "trend_filter"
    description = "A piecewise constant, linear, quadratic or cubic fit to a signal, and its knots."
    task = "signal"
    backends = ("cpu", "cuda")
    model = Trend
    summary = TrendFilterSummary
    params = Params
    space: ClassVar[Space] = {"order": [0, 1, 2, 3]}
    trial_metrics = ("knots", "lam")
    example_params = frozenset[str]()
    own_metrics = ("objective", "duality_gap", "knots", "lam")

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        request, dataset, validation, selection = submission
        if validation is not None or request.validation:
            raise BadInput(
                "invalid_field",
                "validation: trend_filter fits every row of one signal and holds none out. "
                "Leave it out, or give 0.",
            )
        values = rows_with_target(dataset, selection)
        if values <= params.order:
            raise BadInput(
                "too_few_rows",
                f"params.order: A fit of order {params.order} needs {params.order + 1} values, and "
                f"the signal has {values}. Use a lower order, or a longer signal.",
            )
        if params.solver == "admm" or request.backend == "cuda":
            _require_admm_can(params.order, dataset.rows - values)
            return params.model_dump()
        if params.dtype != "float64":
            raise BadInput(
                "invalid_field",
                "params.dtype: Only ADMM uses float32. Leave it out, or use solver admm.",
            )
        return params.model_dump(exclude={"dtype"})

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        arrays = 3 if job.params["order"] == 0 or job.backend != "cpu" else 10
        return arrays * 8 * dataset.rows
