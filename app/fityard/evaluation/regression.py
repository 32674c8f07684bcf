"""The metrics of a regressor, and those of the trivial one."""

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import BadInput
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics


@np.errstate(all="ignore")  # the Trainer reports a metric that is not finite
def metrics(predicted: Array, actual: Array, weights: Array | None = None) -> Metrics:
    """Return the MSE, RMSE, MAE and R², each as its mean over the targets.

    The first two arrays are (rows,) or (rows, targets), and `weights` is (rows,). R² is undefined
    where a target is constant.
    """
    predicted, actual = predicted.reshape(len(actual), -1), actual.reshape(len(actual), -1)
    if predicted.shape != actual.shape:
        raise BadInput(
            "not_comparable",
            f"The number of targets is {predicted.shape[1]} in the model, "
            f"and {actual.shape[1]} in these rows.",
        )
    errors = predicted - actual
    shares = None if weights is None else weights / weights.max()

    def mean(values: Array) -> Array:
        return np.asarray(np.average(values, axis=0, weights=shares))

    shifted = actual - actual[0]  # a constant target then has a spread of exactly 0
    squares, spread = mean(errors**2), mean((shifted - mean(shifted)) ** 2)
    return {
        "mse": float(squares.mean()),
        "rmse": float(np.sqrt(squares).mean()),
        "mae": float(mean(np.abs(errors)).mean()),
        "r2": float(np.mean(1 - squares / spread)) if spread.all() else None,
    }


def baseline(data: TrainingSet) -> Metrics:
    """Score, on the held-out rows, always answering with the mean of the training rows."""
    assert data.held_out is not None
    actual = data.held_out.targets
    mean = np.average(data.train.targets, axis=0, weights=data.train.weights)
    return metrics(np.broadcast_to(mean, actual.shape), actual, data.held_out.weights)


def with_rmse(scores: Metrics) -> Metrics:
    """Add the RMSE for a plug-in that gives only the MSE, as one written for 0.2 may."""
    if "rmse" in scores or "mse" not in scores:
        return scores
    return scores | {"rmse": None if scores["mse"] is None else scores["mse"] ** 0.5}
