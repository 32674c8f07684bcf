"""The metrics of a regressor, and those of the trivial one."""

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import BadInput
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics


@np.errstate(all="ignore")  # the Trainer reports a metric that is not finite
def metrics(predicted: Array, actual: Array) -> Metrics:
    """Return the MSE, MAE and R², each as its mean over the targets.

    Both arrays are (rows,) or (rows, targets). R² is undefined where a target is constant.
    """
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
    """Score, on the held-out rows, always answering with the mean of the training rows."""
    assert data.held_out is not None
    actual = data.held_out.targets
    return metrics(np.broadcast_to(data.train.targets.mean(axis=0), actual.shape), actual)
