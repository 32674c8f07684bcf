"""The metrics of a regressor, and those of the trivial one."""

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import BadInput, BadRow
from fityard.features.examples import Examples, TrainingSet
from fityard.schemas.base import Metrics

LARGEST_COUNT = 1e100  # so that no square overflows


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


def require_count_targets(examples: Examples) -> None:
    """Refuse a target that a Poisson model cannot have. It need not be a whole number."""
    actual = examples.targets
    if len(faults := np.nonzero((actual < 0) | (actual > LARGEST_COUNT))[0]):
        raise BadRow(
            "invalid_count",
            "target: The count of row",
            int(examples.rows[faults[0]]),
            f" is {actual[faults[0]]}, and poisson takes 0 to {LARGEST_COUNT:g}. Correct it, or "
            "use the family gaussian.",
        )


@np.errstate(all="ignore")
def poisson_deviance(log_means: Array | float, examples: Examples) -> float:
    """Return the mean Poisson deviance, given the logarithms of the predicted counts."""
    require_count_targets(examples)
    actual = examples.targets
    logs = np.log(np.where(actual > 0, actual, 1.0))
    halves = actual * (logs - log_means) - actual + np.exp(log_means)
    return 2 * float(np.average(np.maximum(halves, 0), weights=examples.weights))


def with_rmse(scores: Metrics) -> Metrics:
    """Add the RMSE for a plug-in that gives only the MSE, as one written for 0.2 may."""
    if "rmse" in scores or "mse" not in scores:
        return scores
    return scores | {"rmse": None if scores["mse"] is None else scores["mse"] ** 0.5}
