"""What all regressors share: metrics, the baseline, and a sample for a chart."""

import numpy as np
from pydantic import BaseModel, Field

from fityard.data.arrays import Array
from fityard.errors import BadInput, BadRow
from fityard.features.examples import Examples, TrainingSet
from fityard.schemas.base import Metrics
from fityard.schemas.models import Predictions

SAMPLE_ROWS = 500


class Sample(BaseModel):
    held_out: bool = Field(description="False if the rows trained, for want of others.")
    actual: list[float]
    predicted: list[float]


@np.errstate(all="ignore")  # the Trainer reports a metric that is not finite
def metrics(predicted: Array, actual: Array) -> Metrics:
    """Both arrays are (rows,) or (rows, targets). Each metric is the mean over the targets."""
    predicted, actual = predicted.reshape(len(actual), -1), actual.reshape(len(actual), -1)
    if predicted.shape != actual.shape:
        raise BadInput(
            "not_comparable",
            f"The number of targets is {predicted.shape[1]} in the model, "
            f"and {actual.shape[1]} in these rows.",
        )
    errors = predicted - actual
    squares, spread = np.mean(errors**2, axis=0), np.var(actual - actual[0], axis=0)
    r2 = float(np.mean(1 - squares / spread)) if spread.all() else None
    return {"mse": float(squares.mean()), "mae": float(np.abs(errors).mean()), "r2": r2}


def baseline(data: TrainingSet) -> Metrics:
    """Always answer with the mean of the training rows."""
    assert data.held_out is not None
    actual = data.held_out.targets
    return metrics(np.broadcast_to(data.train.targets.mean(axis=0), actual.shape), actual)


def sampled(data: TrainingSet) -> Examples:
    examples = data.held_out or data.train
    return Examples(examples.X, examples.y, examples.rows[:: -(-len(examples.rows) // SAMPLE_ROWS)])


def require_finite(values: Array) -> None:
    if len(overflows := np.nonzero(~np.isfinite(values))[0]):
        raise BadRow(
            "invalid_row", "The prediction of row", overflows[0], " overflows. Check its values."
        )


def predictions(values: Array) -> Predictions:
    require_finite(values)
    return Predictions.model_construct(predictions=values.tolist())
