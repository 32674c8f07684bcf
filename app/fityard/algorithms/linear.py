"""What the Lasso and the generalized Lasso share: their model, and some parameters and limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms import regression
from fityard.algorithms.base import Submission
from fityard.algorithms.coefficients import largest
from fityard.algorithms.outputs import ArrayModel, Outputs
from fityard.algorithms.regression import Sample
from fityard.algorithms.scores import linear_scores
from fityard.data import gram_sizes
from fityard.data.admm_sizes import MAX_ADMM_FEATURES, admm_keeps_rows
from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded
from fityard.errors import BadInput
from fityard.evaluation.splits import held_out_rows
from fityard.features.encoders import Encoder
from fityard.features.examples import Examples, TrainingSet
from fityard.features.names import name_array
from fityard.features.origin import Growth
from fityard.features.selection import feature_columns, rows_with_target
from fityard.schemas.base import Metrics
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.importance import SupervisedSummary

GPU_PRODUCTS, GPU_FEATURES = 2e11, 200
SHOWN_COEFFICIENTS = 200
PIECE_CELLS = 1 << 17

Tolerance = Annotated[float, Field(ge=1e-15, lt=1)]
MaxIter = Annotated[int, Field(ge=1, le=1_000_000_000)]
Dtype = Annotated[
    Literal["float64", "float32"],
    Field(description="float32 is faster, and rounds the data's products to about 7 digits."),
]


class Coefficient(BaseModel):
    """The coefficient of one feature."""

    feature: str
    coefficient: float = Field(description="In the original units.")
    effect: float = Field(description="The coefficient times the feature's standard deviation.")


class LinearSummary(SupervisedSummary):
    """A linear regression: its largest coefficients, and a sample of its predictions."""

    intercept: float
    features: int
    nonzeros: int
    coefficients: list[Coefficient] = Field(description="Largest effect first; at most 200.")
    sample: Sample


def feature_names(encoder: Encoder) -> Array:
    """Return the names of an encoder's features, as (features,) strings."""
    return name_array([encoder.name(column) for column in range(encoder.width)])


def require_admm_size(width: int, remedy: str) -> None:
    """Refuse more features than ADMM takes. The caller's `remedy` ends the message."""
    if width > MAX_ADMM_FEATURES:
        raise BadInput(
            "too_many_features",
            f"ADMM factorises the features' Gram matrix, so it takes at most {MAX_ADMM_FEATURES} "
            f"features, and the dataset has {width}. {remedy}",
        )


def training_rows(submission: Submission) -> int:
    """Count, before any row is read, the rows that a regression will train on."""
    rows = rows_with_target(submission.dataset, submission.selection)
    return max(rows - held_out_rows("regression", rows, submission.request.validation), 1)


def products_bytes(
    submission: Submission, folds: int, by_admm: bool, on_spark: bool = False
) -> int:
    """Return a lower bound of the form to which a solver on the CPU reduces the training rows."""
    _, dataset, _, selection = submission
    rows, width = training_rows(submission), selection.width
    types = [column.type for column in feature_columns(dataset, selection)]
    if "text" in types:  # its words are not yet known, and so neither is the form
        return 0
    if by_admm and admm_keeps_rows(rows, width) and not on_spark:
        return 8 * rows * width
    if by_admm:
        return gram_sizes.least_grams_bytes(width, folds)
    if dataset.nonzeros is not None and not on_spark:  # sparse rows take whichever form is faster
        as_columns = gram_sizes.columns_bytes(rows, 0, folds)
        return min(as_columns, gram_sizes.least_grams_bytes(width, folds))
    numbers = types.count("number") + types.count("date") if types else width
    weighted = selection.weight is not None
    if gram_sizes.counts_fit(rows, numbers, width - numbers, folds, weighted):
        return gram_sizes.counts_bytes(numbers, width - numbers, folds, weighted)
    if on_spark or gram_sizes.grams_fit(rows, width, folds):
        return gram_sizes.least_grams_bytes(width, folds)
    only_numbers = all(kind in ("number", "date") for kind in types)
    return gram_sizes.columns_bytes(rows, width if only_numbers else 0, folds)


def gram_is_gpu_work(dataset: DatasetInfo, width: int) -> bool:
    """Say whether a GPU would compute the Gram matrix XᵀX sooner than a CPU.

    It does if the data is dense and tall, so that the products take far longer than copying the
    rows.
    """
    dense = dataset.nonzeros is None or dataset.nonzeros > dataset.rows * width / 4
    tall = GPU_FEATURES <= width <= min(MAX_ADMM_FEATURES, dataset.rows)
    return dense and tall and dataset.rows * width**2 >= GPU_PRODUCTS


@np.errstate(over="ignore", invalid="ignore")
def linear_values(X: Encoded, rows: Array, coef: Array, intercept: Array | float) -> Array:
    """Return X[rows] @ coef + intercept. `coef` is (features,) or (features, outputs)."""
    if isinstance(X, Blocks) and X.only_numbers:
        X = X.numbers
    if not isinstance(X, np.ndarray):
        weights = np.ascontiguousarray(np.vstack([coef.reshape(len(coef), -1), intercept]))
        return linear_scores(X, rows, weights).reshape(len(rows), *coef.shape[1:])
    pieces = np.array_split(rows, 1 + len(rows) * len(coef) // PIECE_CELLS)
    return np.concatenate([X[piece] @ coef + intercept for piece in pieces])


@dataclass(frozen=True)
class LinearRegressor(ArrayModel):
    """A model that predicts X · coef + intercept. A subclass adds its `summary`."""

    coef: Array  # (features,), in the data's own units
    intercept: float
    names: Array  # (features,) strings
    spread: Array  # (features,), each feature's standard deviation over the training rows

    def arrays(self) -> dict[str, Array]:
        return {
            "coef": self.coef,
            "intercept": np.array(self.intercept),
            "feature_names": self.names,
            "feature_std": self.spread,
        }

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        names, spread = arrays["feature_names"], arrays["feature_std"]
        return cls(arrays["coef"], float(arrays["intercept"]), names, spread)

    def grown(self, growth: Growth) -> Self:
        coef, spread = growth.by_feature(self.coef), growth.by_feature(self.spread)
        return replace(self, coef=coef, spread=spread, names=feature_names(growth.encoder))

    def _values(self, X: Encoded, rows: Array) -> Array:
        """Return the (len(rows),) predictions for these rows of X."""
        return linear_values(X, rows, self.coef, self.intercept)

    def predict_arrays(self, X: Encoded) -> Outputs:
        return regression.outputs(self._values(X, np.arange(len(X))))

    def evaluate(self, examples: Examples) -> Metrics:
        predicted = self._values(examples.X, examples.rows)
        return regression.metrics(predicted, examples.targets, examples.weights)

    def baseline(self, data: TrainingSet) -> Metrics:
        return regression.baseline(data)

    def linear_summary(self, data: TrainingSet) -> dict[str, Any]:
        """Return the fields of a `LinearSummary`, from which a subclass builds its own."""
        effects = self.coef * self.spread
        shown = regression.sampled(data)
        coefficients = [
            Coefficient(feature=self.names[j], coefficient=self.coef[j], effect=effects[j])
            for j in largest(effects, SHOWN_COEFFICIENTS)
        ]
        sample = Sample(
            held_out=data.held_out is not None,
            actual=shown.targets.tolist(),
            predicted=self._values(shown.X, shown.rows).tolist(),
        )
        return {
            "intercept": self.intercept,
            "features": len(self.coef),
            "nonzeros": int(np.count_nonzero(self.coef)),
            "coefficients": coefficients,
            "sample": sample,
        }
