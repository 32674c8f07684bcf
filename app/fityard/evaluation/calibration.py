"""From a classifier's scores to probabilities: softmax(slope · scores + offsets).

With two classes that is Platt's scaling (1999), and without offsets it is temperature scaling (Guo
et al. 2017). The slope is above 0, so a higher score never gives a lower probability.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.compiled import kernel
from fityard.evaluation.ranking import Ranking

PIECE_CELLS = 1 << 16
# A fit measures scores in units of their median size. These three are in that unit.
LARGEST_SCORE = 10.0  # or one wild row would decide the slope
LEAST_SLOPE, USUAL_SLOPE = 1e-3, 1.0
PULL = 0.1  # towards the usual slope and no offsets. It matters only where rows are very few
MOST_STEPS, MOST_HALVINGS, TOLERANCE = 50, 30, 1e-6


class Calibration(NamedTuple):
    """The map from scores to probabilities. `offsets` is (classes,)."""

    slope: float
    offsets: Array

    @np.errstate(all="ignore")
    def probabilities(self, scores: Array) -> Array:
        """Turn finite (rows, classes) scores into probabilities, whose rows sum to 1."""
        result = scratch_array(scores.shape, np.float64)
        for span in row_spans(len(scores), max(PIECE_CELLS // scores.shape[1], 1)):
            piece = scores[span]
            if len(self.offsets) == 2:  # NumPy is slow along so short an axis
                odds = self.slope * (piece[:, 1] - piece[:, 0]) + self.offsets[1] - self.offsets[0]
                result[span, 0], result[span, 1] = expit(-odds), expit(odds)
            else:
                below_best = piece - piece.max(axis=1, keepdims=True)
                result[span] = softmax(self.slope * below_best + self.offsets, axis=1)
        return result


class _CrossEntropy:
    """The summed log loss of some rows, as a function of the point (slope, *offsets).

    The labels are smoothed as if one more row were spread over all classes. As in Platt's method,
    that keeps the slope finite where the scores separate the classes.
    """

    def __init__(self, scores: Array, actual: Array, weights: Array) -> None:
        """`scores` is (classes, rows), and sums to 0 over the classes."""
        classes, rows = scores.shape
        self._scores, self._weights = scores, weights
        doubt = 1 / (rows + 1)
        own_scores = np.sum(weights * scores[actual, np.arange(rows)])
        totals = np.bincount(actual, weights, classes)
        self._observed = (1 - doubt) * np.append(own_scores, totals)
        self._observed[1:] += doubt * rows / classes
        self.usual = np.append(USUAL_SLOPE, np.zeros(classes))

    def at(self, point: Array, free: int) -> tuple[float, Array, Array]:
        """Return the loss, and its gradient and Hessian in the first `free` coordinates."""
        shares = np.empty_like(self._scores)
        loss, expected, hessian = _sums(self._scores, self._weights, point, shares, free)
        if free > 1:
            hessian[1:, 1:] -= (shares * self._weights) @ shares.T
        away = point - self.usual
        loss += PULL / 2 * (away @ away) - point @ self._observed
        return loss, (expected - self._observed + PULL * away)[:free], hessian

    def minimum(self, point: Array, free: slice) -> Array:
        """Run Newton's method in the `free` coordinates. A step that gains nothing is halved."""
        loss, gradient, hessian = self.at(point, free.stop)
        for _ in range(MOST_STEPS):
            step = np.zeros(len(point))
            step[free] = -np.linalg.solve(hessian[free, free], gradient[free])
            if -step[free] @ gradient[free] < TOLERANCE * len(self._weights):
                return np.add(point, step)
            for _ in range(MOST_HALVINGS):
                lower, gradient, hessian = self.at(point + step, free.stop)
                if lower < loss:
                    break
                step /= 2
            point, loss = point + step, lower
        return point


@kernel
def _sums(
    scores: Array, weights: Array, point: Array, shares: Array, free: int
) -> tuple[float, Array, Array]:
    """Write the (classes, rows) probabilities to `shares`, and sum over the weighted rows.

    Returns the summed log of the softmax's divisor, its gradient, and its (free, free) Hessian with
    PULL on the diagonal. The products of two classes' probabilities are left to the caller.
    """
    classes, rows = scores.shape
    total, expected, moments = 0.0, np.zeros(classes + 1), np.zeros(classes + 1)
    for row in range(rows):
        best, divisor, mean = -np.inf, 0.0, 0.0
        for k in range(classes):
            shares[k, row] = point[0] * scores[k, row] + point[k + 1]
            best = max(best, shares[k, row])
        for k in range(classes):
            shares[k, row] = 1.0 if shares[k, row] == best else np.exp(shares[k, row] - best)
            divisor += shares[k, row]
        for k in range(classes):
            shares[k, row] /= divisor
            mean += shares[k, row] * scores[k, row]
        total += weights[row] * (np.log(divisor) + best)
        expected[0] += weights[row] * mean
        for k in range(classes):
            weighted, deviation = weights[row] * shares[k, row], scores[k, row] - mean
            expected[k + 1] += weighted
            moments[k + 1] += weighted * deviation
            moments[0] += weighted * deviation * deviation
    hessian = np.zeros((free, free))
    for k in range(free):
        hessian[0, k] = hessian[k, 0] = moments[k]
        hessian[k, k] += PULL + (expected[k] if k else 0.0)
    return total, expected, hessian


def fit_calibration(scores: Array, actual: Array, weights: Array, offsets: bool) -> Calibration:
    """Find the map under which rows that a model has not learnt are likeliest.

    scores: (rows, classes), finite. actual, weights: (rows,). Without `offsets`, a row's classes
    keep their order.
    """
    classes = scores.shape[1]
    centred = np.array(scores.T, np.float64, order="C")
    centred -= centred.mean(axis=0)
    sizes = np.abs(centred).max(axis=0)
    unit = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    centred /= np.maximum(sizes / LARGEST_SCORE, unit)
    loss = _CrossEntropy(centred, actual, weights / weights.mean())
    point = loss.minimum(loss.usual, slice(0, classes + 1 if offsets else 1))
    if point[0] < LEAST_SLOPE:  # the scores say nothing
        point[0] = LEAST_SLOPE
        if offsets:
            point = loss.minimum(point, slice(1, classes + 1))
    return Calibration(float(point[0] / unit), point[1:])


def best_f1_threshold(probabilities: Array, is_positive: Array, weights: Array) -> float:
    """Return the threshold with the best F1, halfway between two rows. All arrays are (rows,)."""
    ranking = Ranking(probabilities, is_positive, weights)
    if not len(cuts := ranking.positives.scores):
        return 0.5
    hits, false_alarms = ranking.counts(cuts)
    best = cuts[np.argmax(hits / (hits + false_alarms + ranking.positives.total))]
    return float(best + probabilities[probabilities < best].max(initial=0)) / 2
