"""A sample of the held-out rows, and the loss of predictions for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import kl_div

from fityard.algorithms.base import Model
from fityard.algorithms.outputs import Outputs, predicted
from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded
from fityard.features.examples import Examples

SAMPLE_CELLS, FEWEST_ROWS, MOST_ROWS = 50_000, 200, 2000
MOST_CELLS, FEWEST_WIDE_ROWS = 1_000_000, 30  # so that very wide rows take little memory
DRAWN_ROWS = 50_000  # among which the rows of rare classes are sought


@dataclass(frozen=True)
class HeldOut:
    """Some `rows` of X, in a random order.

    The loss is the squared error of the targets or of the classes' probabilities, or for counts the
    Poisson deviance.
    """

    X: Encoded
    rows: Array
    actual: Array  # (rows, targets), or (rows, classes) with a 1 for each row's class
    weights: Array  # (rows,), which sum to 1
    has_classes: bool
    has_counts: bool

    @classmethod
    def drawn(cls, held: Examples, classes: int, has_counts: bool) -> Self | None:
        """Draw the same rows each time. Rare classes get as many as common ones, at less weight."""
        random = np.random.default_rng(0)
        cells = max(cells_a_row(held.X), classes)
        size = min(max(SAMPLE_CELLS // cells, FEWEST_ROWS), MOST_ROWS)
        size = min(size, max(MOST_CELLS // cells, FEWEST_WIDE_ROWS))
        count = min(len(held.rows), min(DRAWN_ROWS, 25 * size) if classes else size)
        rows = held.rows[random.choice(len(held.rows), count, replace=False)]
        weights = np.ones(count) if held.weight is None else held.weight[rows].astype(np.float64)
        counted = (weights > 0) & (held.y[rows] >= 0) if classes else weights > 0
        rows, weights = rows[counted], weights[counted]
        if len(rows) < 2:
            return None
        if len(rows) > size:
            kept, stands_for = _balanced(held.y[rows], size)
            order = random.permutation(len(kept))
            rows, weights = rows[kept[order]], (weights[kept] * stands_for)[order]
        y, weights = held.y[rows], weights / weights.max()
        actual = indicators(y, classes) if classes else y.reshape(len(y), -1)
        parts = actual.astype(np.float64), weights / weights.sum(), classes > 0, has_counts
        return cls(held.X, rows, *parts)

    @cached_property
    def _factors(self) -> Array:
        """Weigh each output's errors so that predicting the sample's mean has a loss of 1."""
        trivial: Array = self.weights @ self._errors(self.weights @ self.actual, self.actual)
        varies = np.ptp(self.actual, axis=0) > 0
        if self.has_classes:
            return np.where(varies.any(), np.ones(len(trivial)) / trivial.sum(), np.nan)
        return np.where(varies, 1 / trivial, 0) / np.count_nonzero(varies)

    def _errors(self, predictions: Array, actual: Array) -> Array:
        errors: Array = kl_div(actual, predictions) if self.has_counts else predictions - actual
        return errors if self.has_counts else np.square(errors, out=errors)

    def losses(self, predictions: Array, places: Array) -> Array:
        """Score (..., len(places), outputs) predictions for the sample's rows at `places`."""
        errors = self._errors(predictions, self.actual[places])
        losses: Array = np.dot(errors.reshape(-1, errors.shape[-1]), self._factors)
        return losses.reshape(errors.shape[:-1])


def _balanced(classes: Array, size: int) -> tuple[Array, Array]:
    """Choose about `size` positions, evenly by class. Say how many rows each stands for."""
    order = np.argsort(classes.astype(np.int16), kind="stable")  # which NumPy sorts by radix
    sizes = np.bincount(classes)
    most = max(size // int(np.count_nonzero(sizes)), 1)
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[classes[order]]
    kept = order[ranks < most]
    return kept, np.maximum(sizes / most, 1)[classes[kept]]


def cells_a_row(X: Encoded) -> int:
    """Count the values that an average row stores."""
    if isinstance(X, np.ndarray):
        return max(int(X.shape[1]), 1)
    if isinstance(X, Blocks):
        return int(X.numbers.shape[1] + X.codes.shape[1] + X.words.entries // len(X)) or 1
    return X.entries // len(X) + 1


def predictions_of(model: Model, X: Encoded, has_classes: bool) -> Array:
    """Return (rows, outputs). A classifier without probabilities is sure of what it predicts."""
    answer = predicted(model, X)
    if answer.probabilities is not None:
        return np.asarray(answer.probabilities)
    if not has_classes:
        values = answer.values if isinstance(answer, Outputs) else answer.predictions
        return np.reshape(values, (len(X), -1))
    if isinstance(answer, Outputs):
        decided, classes = answer.predicted, answer.values.shape[1]
    else:
        places: dict[object, int] = {
            label: place for place, label in enumerate(answer.classes or ())
        }
        decided, classes = np.array(list(map(places.get, answer.predictions))), len(places)
    return indicators(decided, classes)


def indicators(positions: Array, classes: int) -> Array:
    """Return (rows, classes) with a 1 at each row's position."""
    return np.equal(positions[:, None], np.arange(classes)).astype(np.float64)
